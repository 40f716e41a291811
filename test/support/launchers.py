"""Finding other people's launchers. Run as a program, it fetches those that Debian lacks."""

import fcntl
import shutil
from pathlib import Path

from support.staged import BUILD, MPIRUN, SOURCE, conda_package

HAS_PMIX = "#define HAVE_PMIX" in (BUILD / "config.h").read_text()
# For each: its directory in downloads/, its program, and what micromamba is asked for.
FETCHED = {
    "prterun": ("prrte", "bin/prterun", "openmpi=5"),
    "hydra-4.3": ("hydra-4.3.2", "bin/mpiexec.hydra", "--no-deps", "mpich=4.3.2"),
    "hydra-5": ("hydra-5.0.2", "bin/mpiexec.hydra", "--no-deps", "mpich=5.0.2"),
}
HYDRAS = ["mpiexec.hydra", "hydra-4.3", "hydra-5"]


def fetch(name: str) -> None:
    """Takes a lock, as tests that run at once may want the same launcher."""
    if name in FETCHED:
        (SOURCE / "downloads").mkdir(exist_ok=True)
        with (SOURCE / f"downloads/{FETCHED[name][0]}.lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            conda_package(*FETCHED[name])


def path_of(name: str) -> str | Path:
    return SOURCE.joinpath("downloads", *FETCHED[name][:2]) if name in FETCHED else name


def why_unusable(name: str) -> str | None:
    if not shutil.which(path_of(name)):
        return f"{name} is {'fetched by micromamba' if name in FETCHED else 'not installed'}"
    return None if HAS_PMIX or name in HYDRAS else "built without PMIx"


def handing_over_to(launcher: Path) -> list[str | Path]:
    """Tern's mpirun with that launcher, on the two hosts of test/support/twohost."""
    allocation = ["salloc", "--quiet", "-N2"] if launcher.name == "srun" else []
    return [*allocation, MPIRUN, "--launcher", launcher]


if __name__ == "__main__":
    for launcher in FETCHED:
        fetch(launcher)
