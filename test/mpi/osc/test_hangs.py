"""Epochs that wait for each other are reported as a deadlock, and slow ones never are."""

# variants: default asan+

from concurrent.futures import ThreadPoolExecutor

import pytest
from support.reports import report_of, views_in
from support.staged import BUILD, MPIRUN, run

WAITS = BUILD / "test/mpi/osc/programs/waits"
CYCLE = "cycle: rank 0 -> rank 1 -> rank 0\n"
SETUPS = {
    "allocated": "",
    "created": "",
    "tcp": "--mca btl self,tcp --mca btl_tcp_if_include lo",
    "no-progress-thread": "--mca mpi_background_progress false",
}


def play(ranks, case, setup):
    flavor = {"TERN_TEST_FLAVOR": "allocated" if setup == "allocated" else "created"}
    options = ["--timeout", 50, "-n", ranks, *SETUPS[setup].split()]
    return run(MPIRUN, *options, WAITS, case, variables=flavor, status=None)


def job(ranks, case, *setups):
    """Marks a test with its jobs. They mostly sleep, so `done` runs them all at once."""
    commands = [(ranks, case, setup) for setup in setups]
    return pytest.mark.parametrize("done", commands, indirect=True, ids=setups)


@pytest.fixture(scope="module")
def jobs(request):
    commands = [item.callspec.params["done"] for item in request.session.items]
    with ThreadPoolExecutor(len(commands)) as pool:
        yield {command: pool.submit(play, *command) for command in commands}


@pytest.fixture
def done(request, jobs):
    return jobs[request.param].result()


def check_each_waits_for_the_other(done, call, awaited):
    report = report_of(done)
    assert views_in(report) == {
        rank: f"is in {call}\n  waiting: {awaited.format(other=1 - rank)}, on halo\n"
        for rank in range(2)
    }
    assert CYCLE in report


@job(2, "crossed_locks", "allocated", "created")
def test_two_ranks_that_want_each_others_lock(done):
    awaited = "an exclusive lock of rank {other}, which rank {other} took last"
    check_each_waits_for_the_other(done, "MPI_Win_lock", awaited)


@job(3, "holder_waits_for_a_message", "allocated")
def test_the_cycle_goes_through_a_locks_holder_and_not_its_owner(done):
    report = report_of(done)
    assert "a shared lock of rank 2, which rank 1 took last, on halo\n" in views_in(report)[0]
    assert CYCLE in report


@job(2, "start_without_post", "allocated", "created")
def test_a_start_without_a_post(done):
    check_each_waits_for_the_other(done, "MPI_Win_start", "MPI_Win_post by rank {other}")


@job(2, "wait_without_complete", "allocated", "created")
def test_a_wait_without_a_complete(done):
    check_each_waits_for_the_other(done, "MPI_Win_wait", "MPI_Win_complete by rank {other}")


@job(2, "skipped_fence", "allocated")
def test_a_fence_that_a_rank_skips(done):
    report = report_of(done)
    assert views_in(report)[0].startswith("is in MPI_Win_fence\n  waiting: ")
    assert "rank 1, for a collective, on an unnamed window" in views_in(report)[0]
    assert CYCLE in report


@job(4, "one_rank_computes", *SETUPS)
def test_a_holder_origin_or_target_that_computes_is_never_reported(done):
    assert (done.returncode, done.stderr) == (0, "")
