"""Running out of memory, and deaths that are easy to miss."""

# Only the default variant: a sanitizer cannot run with its address space limited.
# timeout: 300

import itertools
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest
from support.death import KILLED, SHIELD, shielded_job
from support.launchers import why_unusable
from support.staged import BUILD, MPIRUN, SOURCE, run

DEATHS, MEMORY = (BUILD / "test/mpi/failure/programs" / name for name in ("deaths", "memory"))
ANY_SOURCE = "any_source_notices_a_death_in_a_large_job"


def read_until_survival(output, survivors, deaths=0):
    """Fails if a rank ends in any other way."""
    lines = []
    for line in output:
        lines.append(line)
        ended = sum(line.startswith("ended") for line in lines)
        if lines.count("survived\n") == survivors or ended > min(deaths, lines.count(KILLED)):
            break
    assert lines.count("survived\n") == survivors, "".join(lines)
    return "".join(lines)


def exhaust(case, transport, protocol, **settings):
    settings |= {"btl": f"self,{transport}", "pml_ob1_protocol": protocol}
    variables = {f"TERN_MCA_{name}": value for name, value in settings.items()}
    with shielded_job(2, [], [MEMORY, case], variables) as output:
        return read_until_survival(output, 2)


GIVING_UP = [
    (case, transport, protocol)
    for case in (
        "a_receive_buffer_is_not_written_once_given_back",
        "a_send_buffer_is_not_read_once_given_back",
    )
    for transport in ("sm", "tcp")
    for protocol in ("auto", "get", "put", "copy")
] + [(f"a_{call}_fails_without_buffers", "tcp", "auto") for call in ("send", "receive")]


@pytest.fixture(scope="module")
def given_up():
    """The jobs mostly sleep, so all run at once."""
    with ThreadPoolExecutor(len(GIVING_UP)) as pool:
        yield {job: pool.submit(exhaust, *job) for job in GIVING_UP}


@pytest.mark.parametrize("job", GIVING_UP, ids="-".join)
def test_without_memory_a_rank_says_so_and_keeps_its_peer_out(given_up, job):
    assert "gave up on rank 1 on " in given_up[job].result()


@pytest.mark.parametrize("transport", ["sm", "tcp"])
def test_senders_are_slowed_when_memory_is_short(transport):
    """What is in flight must fit the engine's reserve."""
    buffers = {"btl_tcp_sndbuf": "256k", "btl_tcp_rcvbuf": "256k"}
    output = exhaust("senders_are_slowed_when_memory_is_short", transport, "auto", **buffers)
    assert output == 2 * "survived\n"


def test_a_forked_child_does_not_hide_a_death():
    with shielded_job(2, [], [DEATHS, "a_forked_child_does_not_hide_a_death"]) as output:
        read_until_survival(output, 1, deaths=1)


def test_any_source_notices_a_death_among_many_ranks_of_one_host():
    with shielded_job(70, [], [DEATHS, ANY_SOURCE]) as output:
        read_until_survival(output, 1, deaths=1)


def test_any_source_notices_a_death_among_many_ranks_of_another_host():
    twohost = SOURCE / "test/support/twohost"
    if reason := why_unusable("mpiexec.hydra") or run(twohost, "true", status=None).stderr:
        pytest.skip(reason)
    hydra = ["timeout", "100", "mpiexec.hydra", "-hosts", "hostA:1,hostB:69", "-n", "70"]
    with subprocess.Popen(
        [twohost, *hydra, *SHIELD, DEATHS, ANY_SOURCE],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    ) as job:
        try:
            read_until_survival(job.stdout, 1, deaths=1)
        finally:
            job.terminate()


@pytest.mark.parametrize("transport", ["sm", "tcp"])
def test_a_rank_that_finalized_first_is_not_lost(transport):
    options = ["--timeout", 50, "-n", 2, "--mca", "btl", f"self,{transport}"]
    assert run(MPIRUN, *options, DEATHS, "a_rank_that_finalized_first_is_not_lost").stderr == ""


@pytest.mark.parametrize("mechanism", ["cma", "none"])
def test_a_rank_that_copies_its_descriptors_is_not_lost(mechanism):
    options = ["--timeout", 50, "-n", 2, "--mca", "btl_sm_single_copy_mechanism", mechanism]
    run(MPIRUN, *options, DEATHS, "a_rank_that_copies_its_descriptors_is_not_lost")


def stop_early(who, transport):
    case = f"{who}_do_not_wait_for_those_who_stopped"
    with shielded_job(5, ["--mca", "btl", f"self,{transport}"], [DEATHS, case]) as output:
        return read_until_survival(output, 4, deaths=1)


WAITERS = [
    "receivers",
    "senders",
    "constructors",
    "senders_on_a_freed_communicator",
    "broadcast_receivers",
    "closers_of_a_file",
]
STOPPING = list(itertools.product(WAITERS, ["sm", "tcp"]))


@pytest.fixture(scope="module")
def stopped():
    with ThreadPoolExecutor(len(STOPPING)) as pool:
        yield {job: pool.submit(stop_early, *job) for job in STOPPING}


@pytest.mark.parametrize("job", STOPPING, ids="-".join)
def test_survivors_may_stop_at_their_first_error(stopped, job):
    assert "deadlock" not in stopped[job].result()


def test_survivors_that_have_finalized_may_finish_their_work(tmp_path):
    """The victim's shell exits once the survivor has finalized. The survivor's keeps working."""
    survivor = "touch finalized; sleep 2; echo done"
    victim = "until [ -e finalized ]; do sleep 0.1; done"
    shell = ["sh", "-c", f'if "$@"; then {survivor}; else {victim}; fi', "sh"]
    case = [BUILD / "test/transport/tcp/programs/faults", "a_receive_fails"]
    assert (
        "done\n" in run(MPIRUN, "--timeout", 50, "-n", 2, *shell, *case, directory=tmp_path).stdout
    )


def test_init_fails_when_the_first_rank_dies_in_it():
    with shielded_job(2, [], [DEATHS, "the_first_rank_dies_in_init"]) as output:
        assert any("first rank sent no shared memory" in line for line in output)
