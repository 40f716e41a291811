"""test/tools/programs/rank.c, built for MPI libraries other than Tern."""

import os
import pwd
import shutil
from pathlib import Path

import pytest

from support.staged import SOURCE, run

OPEN_MPIS = ["openmpi-4", "openmpi-5"]
MPICHS = ["mpich-4", "mpich-5", "mvapich", "intel"]

_DOWNLOADS = SOURCE / "downloads"
# Where contrib/bench/yardstick installs them. $HOME is another one on the test's hosts.
_PEERS = Path(os.environ.get("MPI_PEERS", f"{pwd.getpwuid(os.getuid()).pw_dir}/.cache/mpi-peers"))
_CONDA = {
    "openmpi-5": _DOWNLOADS / "prrte",
    "mpich-4": _DOWNLOADS / "hydra-4.3.2",
    "mpich-5": _PEERS / "mpich5",
    "mvapich": _PEERS / "mvapich",
    "intel": _PEERS / "impi",
}


def _compiler(name: str) -> list[object]:
    """A compiler and its flags."""
    if name == "openmpi-4":
        if not shutil.which("mpicc.openmpi"):
            pytest.skip("Debian's Open MPI is not installed")
        return list(run("mpicc.openmpi", "--showme").stdout.split())
    # MPICH's relatives share its ABI, and not all come with a header.
    headers = _CONDA["openmpi-5" if name == "openmpi-5" else "mpich-4"] / "include"
    if name == "mpich-4":
        library = Path(run("cc", "-print-file-name=libmpich.so.12").stdout.strip())
    else:
        library = _CONDA[name] / "lib/libmpi.so"
    if not (headers / "mpi.h").exists() or not library.exists():
        pytest.skip(f"{name} is not installed")
    return ["cc", f"-I{headers}", f"-Wl,-rpath,{library.parent}", library]


def built_for(name: str, directory: Path, *, as_module: bool = False) -> Path:
    """Skips the test without that MPI. A module's `main` can be called from Python."""
    program = directory / name
    compiler, *flags = _compiler(name)
    shape = ["-shared", "-fPIC"] if as_module else []
    run(compiler, *shape, SOURCE / "test/tools/programs/rank.c", "-o", program, *flags)
    return program
