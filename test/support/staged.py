"""For tests written with pytest: the Tern under test, and running commands on it."""

import os
import shutil
import subprocess
from pathlib import Path

SOURCE = Path(os.environ["TERN_SOURCE"])
BUILD = Path(os.environ["TERN_BUILD"])
PREFIX = Path(os.environ["TERN_PREFIX"])
MPIRUN = PREFIX / "bin/mpirun"
MPICC = PREFIX / "bin/mpicc"
LIBRARY = PREFIX / "lib/libmpi_abi.so.1"


def run(
    *command: object,
    status: int | None = 0,
    variables: dict[str, str] | None = None,
    text: str = "",
    directory: Path | None = None,
    seconds: int = 60,
) -> subprocess.CompletedProcess[str]:
    """Runs a command with `text` as its input, and checks its status unless that is None."""
    done = subprocess.run(
        [str(word) for word in command],
        env=os.environ | (variables or {}),
        input=text,
        cwd=directory,
        capture_output=True,
        encoding="latin-1",
        timeout=seconds,
    )
    assert status in (None, done.returncode), (
        f"{done.args} gave {done.returncode}, not {status}:\n{done.stdout}{done.stderr}"
    )
    return done


def conda_package(name: str, wanted_file: str, *arguments: str) -> Path | None:
    """A file of a conda-forge package, kept in downloads/. None if there is no micromamba."""
    prefix = SOURCE / "downloads" / name
    if not (prefix / wanted_file).exists():
        if not shutil.which("micromamba"):
            return None
        run(
            "micromamba",
            "create",
            "-qy",
            "-p",
            prefix,
            "-c",
            "conda-forge",
            *arguments,
            seconds=300,
        )
    return prefix / wanted_file


def source_files() -> list[Path] | None:
    """The project's files, relative to SOURCE. None outside a git checkout."""
    if not (SOURCE / ".git").exists():
        return None
    return [Path(name) for name in run("git", "ls-files", directory=SOURCE).stdout.splitlines()]
