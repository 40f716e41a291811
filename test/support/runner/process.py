"""Runs commands so that nothing they start outlasts them, their time limit or the runner."""

import os
import re
import select
import signal
import subprocess
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

# Variables that tests must not inherit: the user's own settings, and those of a launcher.
_HIDDEN = re.compile(
    r"(TERN|OMPI|PRTE|PMIX)_MCA_|OMPI_COMM_WORLD_|PMIX?_|SLURM_|MPIEXEC_(TIMEOUT|UNIVERSE_SIZE)$"
    r"|PBS_|LSB_|PE_HOSTFILE$|FLUX_|(I_MPI_)?HYDRA_|MPI_LOCAL|G?OMP_|KMP_"
    r"|TERN_(GIVEN_.*|TUNE|SYSCONFDIR|LAUNCHER|CC|CXX|JOINED|APPNUM|LIFELINE_FD|MPIRUN_PID)$"
)

# Becomes readable, for every thread, once the run is interrupted.
_interrupted = os.eventfd(0)


@dataclass(frozen=True)
class Ending:
    status: int | None  # None if it ran out of time
    output: str


def interrupt() -> None:
    os.eventfd_write(_interrupted, 1)


def _inherited() -> dict[str, str]:
    """Package clients need HOME, so TERN_USERCONFDIR hides the user's parameter file instead."""
    kept = {name: value for name, value in os.environ.items() if not _HIDDEN.match(name)}
    return kept | {"TERN_USERCONFDIR": os.devnull}


def run(
    command: Sequence[str | Path],
    directory: Path,
    seconds: float,
    variables: Mapping[str, str] | None = None,
) -> Ending:
    # A file rather than a pipe, which a stray descendant could hold open.
    with tempfile.TemporaryFile("w+", errors="replace") as output:
        try:
            child = subprocess.Popen(
                command,
                cwd=directory,
                env={**_inherited(), **(variables or {})},
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=subprocess.STDOUT,
                start_new_session=True,
            )
        except OSError as error:
            return Ending(127, f"{error}\n")
        exit_notice = os.pidfd_open(child.pid)
        try:
            ready = select.select([exit_notice, _interrupted], [], [], seconds)[0]
        finally:
            # The leader is not yet reaped, so the group's id cannot have been reused.
            os.killpg(child.pid, signal.SIGKILL)
            child.wait()
            os.close(exit_notice)
        output.seek(0)
        return Ending(child.returncode if exit_notice in ready else None, output.read())
