"""What windows take of a process, and what happens when there is no more of it."""

# Only the default variant: a sanitizer has its own malloc, and needs its address space.

import os

import pytest
from support.death import TCP
from support.staged import BUILD, MPIRUN, run

LIMITS = BUILD / "test/mpi/osc/programs/limits"
RANKS = dict(line.split() for line in run(LIMITS, "--list").stdout.splitlines())
OPERATION = "an_operation_is_done_wholly_or_not_at_all_whichever_allocation_fails"
NO_THREAD = ["--mca", "mpi_background_progress", "false"]

pytestmark = pytest.mark.skipif(
    "TERN_MCA_mpi_shared_heap" in os.environ, reason="the cases measure the C library's heap"
)


def play(case, *options, flavor="allocated"):
    command = [MPIRUN, "--timeout", 50, "-n", RANKS[case], *options, LIMITS, case]
    assert run(*command, variables={"TERN_TEST_FLAVOR": flavor}).stderr == ""


@pytest.mark.parametrize("case", RANKS)
def test_on_shared_memory(case):
    play(case, *(NO_THREAD if case.startswith("without_descriptors") else []))


@pytest.mark.parametrize("case", ["absurd_sizes_fail_on_every_rank", OPERATION])
def test_over_tcp(case):
    play(case, *TCP)


def test_on_memory_that_is_not_mapped():
    play(OPERATION, flavor="created")
