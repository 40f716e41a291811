"""The messages that constructors send, and constructors on two hosts that run out of memory."""

# Only the default variant: the program replaces malloc.

import re

import pytest
from support.staged import BUILD, MPIRUN, SOURCE, run

PROGRAM = BUILD / "test/mpi/comm/programs/constructors"
LIMIT = ["--mca", "mpi_comm_allgather_limit"]


def messages(case, *options):
    done = run(MPIRUN, "--timeout", 50, "-n", 5, "--summary", *options, PROGRAM, case)
    return int(re.search(r"(\d+) messages \(", done.stderr)[1])


@pytest.mark.parametrize("case", ["duplicate", "duplicate_later", "split"])
def test_a_parent_within_the_limit_takes_one_allgather(case):
    by_messages = ["--mca", "coll_allgather_algorithm", "bruck"]  # as constructors use
    assert messages("allgather", *by_messages) == messages(case) == messages(case, *LIMIT, 5)
    assert messages(case, *LIMIT, 4) > messages(case)


def run_on_two_hosts(case, *options):
    launch = [MPIRUN, "--timeout", 50, "--launcher", "mpiexec.hydra", "-H", "hostA:4,hostB:1"]
    job = [*launch, "-n", 5, *options, PROGRAM, case]
    done = run(SOURCE / "test/support/twohost", *job, status=None)
    if done.returncode == 77:
        pytest.skip(done.stderr)
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize("options", [[], [*LIMIT, 0]], ids=["small", "large"])
def test_all_return_wherever_one_runs_out_of_memory(options):
    run_on_two_hosts("all_return_wherever_one_runs_out_of_memory", *options)


def test_a_part_splits_by_host_in_its_own_order():
    run_on_two_hosts("a_part_splits_by_host_in_its_own_order")
