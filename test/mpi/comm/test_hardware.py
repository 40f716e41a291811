"""Splitting by hardware, with real bindings and on pretended hosts."""

# variants: default asan

import os
import shutil

import pytest
from support.staged import BUILD, MPIRUN, SOURCE, run

PROGRAM = BUILD / "test/mpi/comm/programs/hardware"
LAUNCH = [MPIRUN, "--timeout", 50, "--bind-to", "none"]
CASES = dict(line.split() for line in run(PROGRAM, "--list").stdout.splitlines())
REAL, *PRETENDED, ON_SEVERAL_HOSTS = CASES


def run_case(case, *launch):
    done = run(*launch, "-n", CASES[case], PROGRAM, case, status=None)
    if done.returncode == 77:
        pytest.skip(done.stdout + done.stderr)
    assert done.returncode == 0, done.stderr


def test_the_real_binding_counts():
    run_case(REAL, *LAUNCH)


@pytest.mark.parametrize("limit", [128, 0], ids=["small", "large"])
@pytest.mark.parametrize("case", PRETENDED)
def test_on_a_pretended_host(case, limit):
    isolate = ["unshare", "--mount", *(["--map-root-user"] if os.getuid() else [])]
    if run(*isolate, "true", status=None).returncode:
        pytest.skip("mount namespaces cannot be created")
    run_case(case, *isolate, *LAUNCH, "--mca", "mpi_comm_allgather_limit", limit)


@pytest.mark.skipif(not shutil.which("mpiexec.hydra"), reason="mpiexec.hydra is not installed")
def test_hosts_have_resources_of_their_own():
    # Hydra takes hostB's address for a third host.
    hydra = ["mpiexec.hydra", "-hosts", "hostA:5,hostB:2,10.77.0.2:1"]
    run_case(ON_SEVERAL_HOSTS, SOURCE / "test/support/twohost", "timeout", 50, *hydra)
