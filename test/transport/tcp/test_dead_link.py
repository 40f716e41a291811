"""The one link between two hosts dies under a job and its launcher."""

# timeout: 300

import os
import shlex
import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest
from support.launchers import fetch, path_of, why_unusable
from support.staged import BUILD, MPIRUN, SOURCE, run

OPEN_MPI = "--bind-to none -x TERN_MCA_btl_base_timeout -x TERN_TEST_CUT -H hostA,hostB"
OPTIONS = {
    "prterun": OPEN_MPI,
    "mpirun.openmpi": OPEN_MPI,
    "mpiexec.hydra": "-hosts hostA,hostB",
    "srun": "--mpi=pmix -N2",
}
# Where no rank aborts, Open MPI's launchers are ended only by what Tern's mpirun leaves behind.
JOBS = [(launcher, "directly", "a_dead_link_is_fatal") for launcher in OPTIONS] + [
    ("prterun", "handed over", "a_dead_link_makes_the_ranks_exit"),
    ("mpirun.openmpi", "handed over", "a_dead_link_makes_the_ranks_exit"),
    ("mpiexec.hydra", "handed over", "a_dead_link_is_fatal"),
]


def why_skipped(launcher):
    if launcher == "srun" and (os.getuid() != 0 or not shutil.which("slurmd", path="/usr/sbin")):
        return "the test's Slurm cluster needs slurmd, and root"
    fetch(launcher)
    return why_unusable(launcher)


def launch(launcher, way, case):
    """Each rank holds a shared lock for as long as it lives."""
    path = shlex.quote(str(path_of(launcher)))
    start = f"{path} {OPTIONS[launcher]}"
    if way == "handed over":
        start = f"{shlex.quote(str(MPIRUN))} --launcher {path} -x TERN_TEST_CUT -H hostA,hostB"
    script = f"""
        timeout --verbose -s KILL 100 {start} -n 2 flock -Fs $HOME/lock "$@"
        echo "status $?"
        flock -w 100 $HOME/lock echo "no rank is left"
    """
    cluster = [SOURCE / "test/support/slurm"] if launcher == "srun" else []
    return run(
        *(SOURCE / "test/support/twohost", *cluster, "sh", "-c", script, "sh"),
        *(BUILD / "test/transport/tcp/programs/manners", case),
        variables={
            "TERN_MCA_btl_base_timeout": "2",
            "TERN_TEST_CUT": "sleep 1; ip address flush eth0",
        },
        status=None,
        seconds=250,
    )


@pytest.fixture(scope="module")
def jobs():
    """They mostly sleep, so all run at once."""
    with ThreadPoolExecutor(len(JOBS)) as pool:
        yield {job: pool.submit(launch, *job) for job in JOBS if not why_skipped(job[0])}


@pytest.mark.parametrize(("launcher", "way", "case"), JOBS)
def test_the_launcher_and_all_ranks_end(jobs, launcher, way, case):
    if reason := why_skipped(launcher):
        pytest.skip(reason)
    done = jobs[launcher, way, case].result()
    if done.returncode == 77:
        pytest.skip(done.stderr.strip())
    assert "lost rank 1 on hostB" in done.stderr
    assert "Segmentation" not in done.stderr and "status 139" not in done.stdout, done.stderr
    assert "status 137" not in done.stdout or "tern: ending the launcher" in done.stderr
    assert "timeout: sending signal" not in done.stderr, done.stderr
    assert "status 0" not in done.stdout and "no rank is left" in done.stdout, done.stdout
