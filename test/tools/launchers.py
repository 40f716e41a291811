"""Finding other people's launchers. Run as a program, it fetches the one that Debian lacks."""

import fcntl
import shutil
from pathlib import Path

from support.staged import BUILD, SOURCE, conda_package

HAS_PMIX = "#define HAVE_PMIX" in (BUILD / "config.h").read_text()
PRTERUN = SOURCE / "downloads/prrte/bin/prterun"


def fetch_prterun() -> None:
    """Scripts that run at once may both want it."""
    (SOURCE / "downloads").mkdir(exist_ok=True)
    with (SOURCE / "downloads/prrte.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        conda_package("prrte", "bin/prterun", "openmpi=5")


def path_of(name: str) -> str | Path:
    return PRTERUN if name == "prterun" else name


def why_unusable(name: str) -> str | None:
    if not shutil.which(path_of(name)):
        return f"{name} is {'fetched by micromamba' if name == 'prterun' else 'not installed'}"
    return None if HAS_PMIX or name == "mpiexec.hydra" else "built without PMIx"


if __name__ == "__main__":
    fetch_prterun()
