"""MPI-IO on two hosts."""

import pytest
from support.staged import BUILD, MPIRUN, SOURCE, run

HOSTS, CALLS = BUILD / "test/mpi/io/programs/hosts", BUILD / "test/mpi/io/calls"
BACKGROUND = BUILD / "test/mpi/io/background"
CASES = [
    *((HOSTS, line.split()[0]) for line in run(HOSTS, "--list").stdout.splitlines()),
    (CALLS, "the_shared_pointer_gives_each_access_a_place_of_its_own"),
    (CALLS, "rank_0_takes_turns_at_the_shared_pointer"),
    (CALLS, "rank_0s_neighbour_takes_turns_too"),
    (BACKGROUND, "the_shared_pointer_moves_while_rank_0_computes"),
    (BACKGROUND, "a_collective_write_ends_while_all_ranks_compute"),
]


@pytest.mark.parametrize(("program", "case"), CASES, ids=[case for _, case in CASES])
def test_two_hosts(program, case, tmp_path):
    launch = [MPIRUN, "--timeout", 50, "--launcher", "mpiexec.hydra", "-H", "hostA:2,hostB:1"]
    job = [*launch, "-n", 3, program, case]
    done = run(SOURCE / "test/support/twohost", *job, directory=tmp_path, status=None)
    if done.returncode == 77:
        pytest.skip(done.stderr)
    assert done.returncode == 0, done.stderr
