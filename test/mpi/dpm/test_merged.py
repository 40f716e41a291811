"""The tests of other chapters pass on a communicator of several jobs in place of MPI_COMM_WORLD."""

import os

import pytest
from support.staged import MPICC, MPIRUN, SOURCE, run

SUPPORT = ["support/harness", "support/message"]
COLLECTIVES = ["mpi/coll/moves", "mpi/coll/reductions", "mpi/coll/trial"]
PROGRAMS = {
    "coll/moving": COLLECTIVES,
    "coll/reducing": COLLECTIVES,
    "comm/topologies": [],
    "io/calls": [],
    "osc/cases": [],
    "p2p/cancel": [],
}
if os.environ.get("TERN_TEST_FULL"):
    PROGRAMS |= dict.fromkeys(["osc/calls", "osc/model", "osc/passive", "p2p/partitioned"], [])


@pytest.mark.parametrize("name", PROGRAMS)
def test_every_case_of_several_ranks_passes(name, tmp_path):
    program = tmp_path / "program"
    sources = [SOURCE / f"test/{part}.c" for part in (f"mpi/{name}", *SUPPORT, *PROGRAMS[name])]
    header = ["-include", SOURCE / "test/mpi/dpm/merged_world.h"]
    run(MPICC, "-O1", "-D_GNU_SOURCE", "-I", SOURCE, *header, *sources, "-lm", "-o", program)
    cases = [line.split()[:2] for line in run(program, "--list").stdout.splitlines()]
    cases = [(case, int(ranks)) for case, ranks in cases if ranks != "1"]
    assert cases
    for case, ranks in cases:
        spawned = [2, 1] if ranks > 3 else [ranks - 1]
        variables = {"TERN_TEST_JOBS": " ".join(map(str, spawned))}
        launch = [MPIRUN, "--timeout", 50, "-n", ranks - sum(spawned)]
        done = run(*launch, program, case, variables=variables, directory=tmp_path, status=None)
        assert done.returncode in (0, 77), f"{case} on {ranks}:\n{done.stdout}{done.stderr}"
