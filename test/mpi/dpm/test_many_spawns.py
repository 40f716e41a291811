"""Spawning job after job leaves nothing behind in the parent."""

import os

import pytest
from support.staged import BUILD, MPIRUN, run

MANY_SPAWNS = BUILD / "test/mpi/dpm/programs/many_spawns"
FULL = 1000 if os.environ.get("TERN_TEST_FULL") else 100
TCP = ["--mca", "btl", "self,tcp", "--mca", "btl_tcp_if_include", "lo"]
# The table of processes, and pools, grow to what the ended jobs that were not yet freed needed.
MOST_BYTES_KEPT = 16 << 10


@pytest.mark.parametrize(
    ("launch", "count", "ending"),
    [
        ([MPIRUN, "-n", 1], 1000, "disconnect"),
        ([], FULL, "free"),
        ([MPIRUN, "-n", 1, *TCP], FULL, "disconnect"),
    ],
    ids=["mpirun", "alone", "tcp"],
)
def test_descriptors_threads_mappings_and_memory_do_not_grow(launch, count, ending):
    done = run(*launch, MANY_SPAWNS, count, ending, seconds=100)
    early, late = ([int(word) for word in line.split()] for line in done.stdout.splitlines())
    assert min(early) >= 0 and late[:3] == early[:3]
    assert late[3] - early[3] < MOST_BYTES_KEPT
    assert done.stderr == ""
