"""A program of another MPI joins the job that mpirun has handed over, or stops it."""

# run by: check-hosts

import pytest
from support.launchers import handing_over_to
from support.other_mpis import MPICHS, OPEN_MPIS, built_for
from support.staged import run


@pytest.mark.parametrize("mpi", OPEN_MPIS + MPICHS)
def test_a_program_of_another_mpi_never_runs_as_jobs_of_one(launcher, mpi, shared_directory):
    job = [*handing_over_to(launcher), "--timeout", 50, "-H", "hostB:2"]
    done = run(*job, built_for(mpi, shared_directory), status=None)
    if done.returncode == 0:
        assert done.stdout == "size 2, sum 1\n"
    elif mpi in OPEN_MPIS:
        assert done.stdout == "" and done.stderr.count("Open MPI's own mpirun") == 1
    else:
        assert launcher.name != "mpiexec.hydra" and "size" not in done.stdout
        assert "--launcher mpiexec.hydra" in done.stdout + done.stderr
