"""A program of another MPI joins mpirun's job on one host, or stops it. See also hosts/."""

import shutil
import sys

import pytest
from support.launchers import fetch, path_of
from support.other_mpis import MPICHS, OPEN_MPIS, built_for
from support.staged import BUILD, MPIRUN, run

RANK = BUILD / "test/tools/programs/rank"
JOB = [MPIRUN, "--timeout", 50]
LOAD_LATE = "import ctypes, sys; ctypes.CDLL(sys.argv[1]).main(0, None)"
WAYS = {
    "directly": [],
    "in a script that hides the status": ["sh", "-c", '"$0"; true'],
    "loaded by Python": [sys.executable, "-c", LOAD_LATE],
}


@pytest.fixture(scope="module", autouse=True)
def _libraries():
    for name in ("prterun", "hydra-4.3"):
        fetch(name)


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("mpi", OPEN_MPIS)
def test_a_program_of_open_mpi_stops_the_job_with_one_message(mpi, way, tmp_path):
    program = built_for(mpi, tmp_path, as_module="Python" in way)
    done = run(*JOB, "-n", 3, *WAYS[way], program, status=1)
    assert done.stdout == "" and done.stderr.count("Open MPI's own mpirun") == 1


def test_it_does_so_as_a_later_rank_and_with_the_users_own_component_path(tmp_path):
    program = built_for("openmpi-4", tmp_path)
    path = {"OMPI_MCA_mca_base_component_path": f"{tmp_path}:SYSTEM_DEFAULT"}
    done = run(*JOB, "-n", 1, RANK, ":", "-n", 1, program, status=1, variables=path)
    assert done.stdout == "" and "uses Open MPI" in done.stderr
    show = "ompi_info --param mca all --level 9 --parsable | grep component_path:value"
    assert str(tmp_path) in run(*JOB, "-n", 2, "sh", "-c", show, variables=path).stdout


@pytest.mark.parametrize("mpi", MPICHS)
def test_a_program_of_mpichs_family_joins_the_job(mpi, tmp_path):
    assert run(*JOB, "-n", 2, built_for(mpi, tmp_path)).stdout == "size 2, sum 1\n"


def test_a_program_of_open_mpi_may_be_a_job_of_one_where_that_is_meant(tmp_path):
    program = built_for("openmpi-4", tmp_path)
    assert run(*JOB, "-n", 1, program).stdout == "size 1, sum 0\n"
    assert run(*JOB, "-n", 2, RANK, "system", program).stdout.count("size 1, sum 0") == 2


def test_a_job_that_a_rank_starts_is_guarded_too(tmp_path):
    inner = f"{MPIRUN} -n 2 {built_for('openmpi-4', tmp_path)}"
    done = run(*JOB, "-n", 1, RANK, "system", inner, status=1)
    assert done.stdout == "" and "uses Open MPI" in done.stderr


@pytest.mark.parametrize("ranks, output", [(1, "size 1, sum 0\n"), (2, "size 2, sum 1\n")])
@pytest.mark.parametrize("mpi", OPEN_MPIS)
def test_a_rank_can_run_open_mpis_launcher(mpi, ranks, output, tmp_path):
    program = built_for(mpi, tmp_path)
    launcher = path_of("prterun").with_name("mpirun") if mpi == "openmpi-5" else "mpirun.openmpi"
    inner = [
        shutil.which(launcher),
        "--allow-run-as-root",
        "--oversubscribe",
        "--mca",
        "pml",
        "ob1",
    ]
    inner += ["--mca", "btl", "self,vader", "-n", ranks, program]
    done = run(*JOB, "-n", 1, *inner, ":", "-n", 1, "true")
    assert (done.stdout, done.stderr) == (output, "")


@pytest.mark.parametrize("way", ["directly", "loaded by Python"])
def test_open_mpi_is_stopped_where_it_passes_over_a_pmix_server(way, tmp_path):
    program = built_for("openmpi-4", tmp_path, as_module="Python" in way)
    done = run(*JOB, "-n", 2, "-x", "PMIX_NAMESPACE=other", *WAYS[way], program, status=1)
    assert done.stdout == "" and done.stderr.count("Open MPI's own mpirun") == 1
