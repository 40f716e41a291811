"""Jobs on libfabric's software providers. Loading libfabric is slow, so only a sample of the
black-box suite runs, unless TERN_OFI_EVERYTHING is set."""

# variants: default asan
# timeout: 300
# The net provider leaks memory of its own.
# select asan: (layouts and not net) or traffic or (silent and tcp)

import os
import shutil

import pytest
from support.staged import BUILD, MPIRUN, PREFIX, SOURCE, run

PROVIDERS = ("tcp", "shm")
# The transport makes no gets on the tcp provider of libfabric 1.17, where net is its successor.
VERSION = run("pkg-config", "--modversion", "libfabric", status=None).stdout
SOCKETS_WITH_GETS = "net" if VERSION.startswith("1.17.") else "tcp"
PROTOCOLS = ("auto", "eager", "copy", "get", "put")
PROGRAMS = "buffered cancel matching partitioned requests sendrecv threads traffic transfer"
CONDUCT = BUILD / "test/transport/ofi/programs/conduct"
ONE_MESSAGE = (BUILD / "test/transport/protocols/programs/one_message", 4 << 20, 4 << 20, 1 << 16)
SECONDS = 120
SKIPPED = 77
IMPATIENT = {"btl_base_timeout": 3}
STRICT = {"btl_ofi_force_registration": 1}
LEAST = {
    "btl_ofi_max_send_size": 512,
    "btl_ofi_receive_queue_size": 1,
    "btl_ofi_send_queue_size": 1,
    "btl_ofi_rcache_max_regions": 0,
}

pytestmark = pytest.mark.skipif(
    not (PREFIX / "lib/tern/tern_btl_ofi.so").exists(), reason="built without libfabric"
)


def job(settings, *program, ranks=2, status=0):
    options = [word for name, value in settings.items() for word in ("--mca", name, value)]
    command = [MPIRUN, "-n", ranks, "--mca", "btl", "self,ofi", *options, *program]
    limit = {"MPIEXEC_TIMEOUT": str(SECONDS)}
    return run(*command, status=status, variables=limit, seconds=SECONDS + 10)


def job_on_two_hosts(settings, *program):
    if not shutil.which("mpiexec.hydra"):
        pytest.skip("Hydra is not installed")
    variables = {f"TERN_MCA_{name}": str(value) for name, value in settings.items()}
    variables |= {"TERN_MCA_btl": "self,ofi", "MPIEXEC_TIMEOUT": str(SECONDS)}
    command = [SOURCE / "test/support/twohost", "mpiexec.hydra", "-hosts", "hostA,hostB", "-n", 2]
    done = run(*command, *program, status=None, variables=variables, seconds=SECONDS + 10)
    if done.returncode == SKIPPED:
        pytest.skip(done.stderr.strip())
    return done


def on(provider, protocol="auto"):
    return {"btl_ofi_provider_include": provider, "pml_ob1_protocol": protocol}


# ---- The black-box suite ----


def every_case():
    """Over a network, a peer outside MPI still reads, so no send need be queued for it."""
    for program in PROGRAMS.split():
        for line in run(BUILD / "test/mpi/p2p" / program, "--list").stdout.splitlines():
            case, ranks = line.split()[:2]
            if ranks != "1" and not case.startswith("sends_queued_for"):
                yield program, case, int(ranks)


def everything():
    for provider in dict.fromkeys((*PROVIDERS, SOCKETS_WITH_GETS)):
        variations = [on(provider, protocol) for protocol in PROTOCOLS]
        variations += [on(provider, protocol) | STRICT for protocol in ("get", "put")]
        for settings in (*variations, on(provider) | LEAST):
            for case in every_case():
                yield settings, *case


def sample():
    layouts = "transfer", "layouts_may_differ_at_the_two_ends", 2
    yield on("tcp", "put") | STRICT, *layouts
    yield on("shm") | STRICT, *layouts
    yield on(SOCKETS_WITH_GETS), "threads", "threads_converse_independently", 2
    yield on(SOCKETS_WITH_GETS, "get") | STRICT, *layouts
    yield on("tcp"), "traffic", "random_traffic_matches_as_the_model_says", 5
    yield on("tcp", "copy") | LEAST, "requests", "finalize_delivers_freed_sends", 2
    yield on("shm", "eager"), "matching", "any_source_starves_no_sender", 3
    yield on("shm"), "transfer", "reads_then_writes_may_be_denied_in_mid_run", 2


def name_of(value):
    return "-".join(map(str, value.values())) if isinstance(value, dict) else None


@pytest.mark.parametrize(
    ("settings", "program", "case", "ranks"),
    list(everything() if os.environ.get("TERN_OFI_EVERYTHING") else sample()),
    ids=name_of,
)
def test_the_suite_passes(settings, program, case, ranks):
    done = job(settings, BUILD / "test/mpi/p2p" / program, case, ranks=ranks)
    assert "tern:" not in done.stderr


# ---- Choosing a provider ----


def test_one_host_gets_loopback_by_default():
    report = job({"btl_base_verbose": 1}, *ONE_MESSAGE).stderr
    assert "ofi uses provider tcp" in report
    assert "domain lo " in report
    assert "makes no more" not in report


def test_two_hosts_get_their_network_by_default():
    done = job_on_two_hosts({"btl_base_verbose": 1}, *ONE_MESSAGE)
    assert done.returncode == 0, done.stderr
    assert "domain eth0 " in done.stderr


def test_the_lack_of_a_provider_is_explained():
    done = job(on("nonesuch"), *ONE_MESSAGE, status=None)
    assert done.returncode != 0
    assert "btl_ofi_provider_include" in done.stderr


def test_the_module_does_not_link_libfabric():
    assert "libfabric" not in run("ldd", PREFIX / "lib/tern/tern_btl_ofi.so").stdout


# ---- Conduct ----


@pytest.mark.parametrize("provider", PROVIDERS)
def test_the_process_is_left_as_it_was(provider):
    job(on(provider), CONDUCT, "the_process_is_left_as_it_was")


@pytest.mark.parametrize("provider", PROVIDERS)
def test_a_rank_outside_mpi_is_awaited_asleep_and_never_lost(provider):
    job(on(provider) | IMPATIENT, CONDUCT, "an_absent_rank_is_awaited_asleep")


@pytest.mark.parametrize("provider", PROVIDERS)
def test_a_silent_rank_is_lost_in_time_and_finds_out(provider):
    """With no port for the witness, nothing shows that the rank is only stopped."""
    no_witness = {"btl_tcp_if_include": "absent0"}
    done = job(on(provider) | IMPATIENT | no_witness, CONDUCT, "a_silent_rank_is_lost", status=None)
    assert done.stdout.count("as expected") == 2, done.stderr
    assert "lost rank 1 on " in done.stderr


@pytest.mark.parametrize("provider", sorted({"tcp", SOCKETS_WITH_GETS}))
def test_a_lost_link_fails_a_transfer_for_good(provider):
    done = job_on_two_hosts(on(provider) | IMPATIENT, CONDUCT, "a_lost_link_ends_a_transfer")
    assert done.stdout.count("as expected") == 2, done.stderr
    assert "lost rank 1 on hostB" in done.stderr
