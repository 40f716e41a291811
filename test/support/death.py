"""Runs the jobs of a test case that calls death_sweep; see death.h."""

import os
import subprocess
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from .staged import MPIRUN

# mpirun would end the job at a rank's death, so each rank runs under a shell.
SHIELD = ["sh", "-c", '"$@"; echo "ended $?"; exec sleep 600', "sh"]
KILLED = "ended 137\n"
# Over TCP a death is seen at once. Over shared memory, each takes a liveness check.
TCP = ["--mca", "btl", "self,tcp"]
IS_FULL = bool(os.environ.get("TERN_TEST_FULL"))


@contextmanager
def shielded_job(
    ranks: int,
    options: Sequence[str],
    command: Sequence[object],
    variables: dict[str, str] | None = None,
    directory: Path | None = None,
) -> Iterator[Iterator[str]]:
    """Gives the lines of a job's output, where each rank's end is "ended STATUS"."""
    words = [MPIRUN, "--timeout", 100, "-n", ranks, *options, *SHIELD, *command]
    with subprocess.Popen(
        [str(word) for word in words],
        env=os.environ | (variables or {}),
        cwd=directory,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        encoding="latin-1",
    ) as job:
        assert job.stdout
        try:
            yield job.stdout
        finally:
            job.terminate()
            job.stdout.read()


def sweep(
    program: Path,
    case: str,
    options: Sequence[str] = TCP,
    *,
    processes: int = 48,
    first_scene: int = 0,
    scene_stride: int = 1,
    rank_stride: int = 1,
    directory: Path | None = None,
) -> int:
    """Starts jobs until every trial has passed, and returns the number of trials.

    Strides above 1 leave out scenes, or victims: each scene then begins with another rank."""
    trial, trials = f"{first_scene} 0 0", 0
    while True:
        plan = {"TERN_TEST_SWEEP": f"{trial} {scene_stride} {rank_stride}"}
        lines = []
        with shielded_job(processes, options, [program, case], plan, directory) as output:
            for line in output:
                lines.append(line)
                if line.startswith(("next ", "swept", "ended ")) and line != KILLED:
                    break
        trials += sum(line.startswith("trial ") for line in lines)
        if lines[-1:] == ["swept\n"]:
            return trials
        last = max((i for i, line in enumerate(lines) if line.startswith("trial ")), default=0)
        assert lines and lines[-1].startswith("next "), "".join(lines[last:])
        trial = lines[-1].removeprefix("next ").strip()
