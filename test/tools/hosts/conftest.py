"""These tests run on hostA of test/support/twohost."""

import os
import tempfile
from pathlib import Path

import pytest
from support.launchers import path_of, why_unusable


@pytest.fixture(params=["prterun", "mpirun.openmpi", "mpiexec.hydra", "srun"])
def launcher(request):
    if reason := why_unusable(request.param):
        pytest.skip(reason)
    if request.param == "srun" and not os.environ.get("SLURM_CONF", "").startswith("/run/twohost"):
        pytest.skip("the test's Slurm cluster needs slurmd, and root")
    return Path(path_of(request.param))


@pytest.fixture
def shared_directory():
    """Unlike tmp_path, both hosts see it."""
    with tempfile.TemporaryDirectory(prefix="it's shared ", dir=Path.home()) as directory:
        yield Path(directory)
