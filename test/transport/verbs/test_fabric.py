"""Jobs between two guests, which have two verbs devices each and a third link for the launcher.

Each test names the paths of its sample, and takes them all when `run` asks for everything."""

# run by: check-verbs

import os
import re
import shutil
from contextlib import closing, contextmanager, suppress

import pytest
from paths import EVERYTHING, VERBS, logged, parameters, transport_of, unless_skipped, variables_for
from support.guest.session import Session
from support.staged import BUILD, MPIRUN

FABRIC = BUILD / "test/transport/verbs/programs/fabric"
SECONDS = 75
# Hydra is the quickest to start.
HYDRA = "mpiexec.hydra -hosts hostA,hostB -n 2".split()
IMPATIENT = parameters(btl_base_timeout=10)
ALL_PATHS = [*VERBS, *(f"{path}+new" for path in VERBS)]
CUTS = [f"{rank},{device}" for rank in (0, 1) for device in (0, 1)]
# Root may pin any amount, unless it gives that right up.
UNPRIVILEGED = "setpriv --bounding-set -ipc_lock --inh-caps -ipc_lock".split()

NOT_IN_SAMPLE = pytest.mark.skip(reason="test/transport/verbs/run has it")

pytestmark = pytest.mark.skipif(not shutil.which(HYDRA[0]), reason="Hydra is not installed")


def on_paths(*sample):
    paths = ALL_PATHS if EVERYTHING else sample or [pytest.param("rc", marks=NOT_IN_SAMPLE)]
    return pytest.mark.parametrize("path", paths, ids="[{}]".format)


def on_paths_with(name, values, *sample):
    """Debian's libraries take every value, and the newest only the first."""
    pairs = [(path, value) for path in VERBS for value in values]
    pairs += [(f"{path}+new", values[0]) for path in VERBS]
    chosen = [pytest.param(*pair, id="[{}]{}".format(*pair)) for pair in pairs]
    assert set(sample) <= set(pairs)
    chosen = [each for each in chosen if EVERYTHING or each.values in sample]
    return pytest.mark.parametrize(
        ("path", name), chosen or [pytest.param(*pairs[0], marks=NOT_IN_SAMPLE)]
    )


class Hosts(Session):
    def shell(self, host, script):
        outcome = unless_skipped(self.run(["/run/soft-roce/agent", host, script], {}, SECONDS))
        assert outcome.status == 0, outcome.output

    def job(self, case, variables, wrapper=(), launcher=HYDRA):
        outcome = self.run([*launcher, *wrapper, FABRIC, case], variables, SECONDS)
        unless_skipped(logged(os.environ["PYTEST_CURRENT_TEST"].partition("::")[2], outcome))
        assert outcome.status == 0, outcome.output
        return outcome.output

    @contextmanager
    def restoring(self, host):
        try:
            yield
        finally:
            links = "link set eth{0} up\nneighbour flush dev eth{0} nud all\n"
            self.shell(host, f"echo '{links.format(0)}{links.format(1)}' | ip -batch -")


@pytest.fixture(scope="module")
def hosts(request):
    for item in request.session.items:
        if item.module is request.module:
            with suppress(pytest.skip.Exception):
                variables_for(item.callspec.params["path"])
    with closing(Hosts("--hosts=2", "--devices=2")) as session:
        yield session


def by_default(path):
    """The variables of a job that names no transport, but rules out what it would prefer."""
    variables = variables_for(path)
    del variables["TERN_MCA_btl"]
    return variables | parameters(btl={"uct": "^ofi", "ofi": "^uct"}[transport_of(path)])


def warnings(output):
    return re.findall(r"^tern:.*", output, re.M)


def check_tcp_is_announced_once(output):
    assert "by tcp" in output.splitlines()
    assert len(warnings(output)) == 1 and "in place of RDMA" in warnings(output)[0], output


# ---- Choosing ----


@pytest.mark.parametrize(
    ("path", "variables"), [("rc", {}), ("rxm", parameters(btl="^uct"))], ids=["[rc]", "[rxm]"]
)
def test_verbs_are_used_with_nothing_set(hosts, path, variables):
    variables_for(path)
    launcher = [MPIRUN, "-H", "hostA,hostB", "-n", 2] if path == "rc" else HYDRA
    assert hosts.job("messages_arrive", variables, launcher=launcher) == "by verbs\n"


@on_paths()
def test_a_path_is_what_its_name_says(hosts, path):
    output = hosts.job("messages_arrive", variables_for(path) | parameters(btl_base_verbose=1))
    used = {
        "rc": r"uses rc_verbs on rxe.*for messages",
        "ud": r"uses ud_verbs on rxe.*for messages",
        "rxm": r"uses provider verbs;ofi_rxm",
    }
    assert re.search(used[path.removesuffix("+new")], output), output
    assert "by verbs" in output.splitlines()


@on_paths_with("fault", ["silent", "down"], ("rc", "silent"))
def test_a_fabric_that_does_not_work_gives_tcp_and_one_warning(hosts, path, fault):
    """Either hostB's ports are down, or they are up and its packets reach nobody."""
    command = {
        "silent": "ip neighbour replace 10.9.$n.1 dev eth$n lladdr 2:0:0:0:0:ff nud permanent",
        "down": "ip link set eth$n down",
    }
    variables = by_default(path) | IMPATIENT
    with hosts.restoring("hostB"):
        hosts.shell("hostB", f"for n in 0 1; do {command[fault]}; done")
        check_tcp_is_announced_once(hosts.job("messages_arrive", variables))


# ---- Locked memory ----


@on_paths_with("kib", [64, 8192], ("rc", 64))
def test_a_low_limit_on_locked_memory_costs_at_most_one_warning(hosts, path, kib):
    wrapper = [*UNPRIVILEGED, "prlimit", f"--memlock={kib * 1024}"]
    output = hosts.job("messages_arrive", by_default(path) | IMPATIENT, wrapper)
    if kib == 64 or "by verbs" not in output.splitlines():
        check_tcp_is_announced_once(output)
    assert len(warnings(output)) <= 1, output


@on_paths()
def test_a_buffer_that_cannot_be_pinned_is_still_sent(hosts, path):
    """The limit leaves room for one adapter's own buffers."""
    wrapper = [*UNPRIVILEGED, "prlimit", f"--memlock={48 << 20}"]
    variables = variables_for(path) | parameters(btl_base_max_adapters=1)
    output = hosts.job("a_message_longer_than_may_be_pinned_arrives", variables, wrapper)
    assert "by verbs" in output.splitlines() and len(warnings(output)) <= 1, output


@on_paths()
def test_locked_memory_that_runs_out_later_hangs_nothing(hosts, path):
    command = [*HYDRA, *UNPRIVILEGED, FABRIC, "locked_memory_runs_out"]
    outcome = hosts.run(command, by_default(path) | IMPATIENT, SECONDS)
    unless_skipped(logged(f"[{path}] locked memory runs out", outcome))
    error = {"uct": "UCX has had no memory.*ulimit -l", "ofi": "MPI_.* failed: lost"}
    assert outcome.status == 0 or re.search(error[transport_of(path)], outcome.output), outcome


# ---- Processes ----


@on_paths("rc", "rxm")
def test_a_child_reads_every_buffer(hosts, path):
    assert hosts.job("a_child_reads_every_buffer", variables_for(path)) == ""


@on_paths()
def test_a_child_reads_every_buffer_though_the_site_sets_rdmav_fork_safe(hosts, path):
    variables = variables_for(path) | {"RDMAV_FORK_SAFE": "1"}
    assert hosts.job("a_child_reads_every_buffer", variables) == ""


@on_paths("rxm")
def test_a_child_reads_every_buffer_after_ibv_fork_init(hosts, path):
    assert hosts.job("a_child_reads_every_buffer_after_ibv_fork_init", variables_for(path)) == ""


@on_paths("rxm")
def test_finalize_follows_thousands_of_synchronous_sends(hosts, path):
    assert hosts.job("finalize_follows_thousands_of_synchronous_sends", variables_for(path)) == ""


@on_paths()
def test_a_send_is_cancelled_while_its_destination_is_outside_mpi(hosts, path):
    case = "a_send_is_cancelled_while_its_destination_is_outside_mpi"
    assert hosts.job(case, variables_for(path)) == ""


@on_paths("rc")
def test_a_dead_peer_fails_what_waits_for_it(hosts, path):
    """Hydra would end the job at the death, so a shell takes the dead rank's place."""
    shield = ["sh", "-c", '"$@"; s=$?; echo "ended $s"; [ $s != 137 ] || exec sleep 600', "sh"]
    # The job is ended once both ranks have.
    script = """
        exec < <(exec "$@" 2>&1)
        while ((ended < 2)) && read -r line; do
            echo "$line"
            [[ $line != ended* ]] || ((++ended))
        done
        kill $! && wait $! || true
    """
    launcher, variables = ["bash", "-c", script, "bash", *HYDRA], by_default(path) | IMPATIENT
    output = hosts.job("a_dead_peer_fails_what_waits_for_it", variables, shield, launcher)
    assert re.findall(r"^ended (\d+)", output, re.M) == ["137", "0"], output
    assert "lost rank 1 on hostB" in output


# ---- Two devices ----


@on_paths("rc")
def test_each_device_carries_a_fair_share(hosts, path):
    assert not warnings(hosts.job("each_device_carries_a_fair_share", variables_for(path)))


def outlives_a_device(hosts, case, path, cut):
    """With no tcp to fall back on, only the other device can finish the job."""
    variables = variables_for(path) | IMPATIENT | {"TERN_TEST_CUT": cut}
    with closing(hosts):  # the next test boots new guests
        assert "lost rank" not in hosts.job(case, variables)


@on_paths_with("cut", CUTS, ("rxm", "1,1"))
def test_a_message_outlives_a_device(hosts, path, cut):
    outlives_a_device(hosts, "a_message_outlives_a_device", path, cut)


@on_paths_with("cut", CUTS[2:])
def test_a_stream_outlives_a_device(hosts, path, cut):
    outlives_a_device(hosts, "a_stream_outlives_a_device", path, cut)
