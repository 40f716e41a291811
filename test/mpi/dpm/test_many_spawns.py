"""Spawning job after job leaves nothing behind in the parent, and its reports stay true."""

import json
import os

import pytest
from support.reports import rows_of
from support.staged import BUILD, MPIRUN, run

MANY_SPAWNS = BUILD / "test/mpi/dpm/programs/many_spawns"
FULL = 1000 if os.environ.get("TERN_TEST_FULL") else 100
TCP = ["--mca", "btl", "self,tcp", "--mca", "btl_tcp_if_include", "lo"]
# The table of processes, and pools, grow to what the ended jobs that were not yet freed needed.
MOST_BYTES_KEPT = 16 << 10
# glibc counts the freed blocks that a thread caches as in use, and they can reach 200 KB.
NO_MALLOC_CACHE = {"GLIBC_TUNABLES": "glibc.malloc.tcache_count=0"}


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
    done = run(*launch, MANY_SPAWNS, count, ending, seconds=100, variables=NO_MALLOC_CACHE)
    early, late = ([int(word) for word in line.split()] for line in done.stdout.splitlines())
    assert min(early) >= 0 and late[:3] == early[:3]
    assert late[3] - early[3] < MOST_BYTES_KEPT
    assert done.stderr == ""


def test_the_summary_and_the_trace_take_no_other_job_for_a_rank(tmp_path):
    trace = tmp_path / "trace.json"
    done = run(MPIRUN, "--summary", "--trace", trace, "-n", 1, MANY_SPAWNS, 1, "disconnect")
    assert [name for name in rows_of(done.stderr) if "-> 0" in name] == ["other jobs -> 0"]
    names = {event["name"] for event in json.loads(trace.read_text())["traceEvents"]}
    assert {"send to another job", "receive from another job"} <= names
    assert not names & {"send to 1", "receive from 1", "message"}
