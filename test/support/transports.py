"""For tests that run many jobs over the network transports at once, since they mostly sleep."""

import subprocess
import time
from collections.abc import Callable, Iterable, Iterator

from support.staged import PREFIX

# A job's parameters. The first begins with the transport's name, as `ofi` or `ofi-tcp` does.
Job = tuple[str, ...]


def is_built(network: str) -> bool:
    transport = network.partition("-")[0]
    return transport == "tcp" or (PREFIX / f"lib/tern/tern_btl_{transport}.so").exists()


def run_together(
    jobs: Iterable[Job], command_of: Callable[..., list[str]]
) -> Iterator[dict[Job, subprocess.Popen[str]]]:
    """The body of a fixture: starts each job whose transport is built, and ends them afterwards."""
    started = {}
    for job in jobs:
        if not is_built(job[0]):
            continue
        started[job] = subprocess.Popen(
            command_of(*job),
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
        # Dozens of ranks that load network libraries at once can starve one past a short timeout.
        time.sleep(0.25)
    yield started
    for process in started.values():
        process.terminate()
        if process.stdout and not process.stdout.closed:
            process.communicate()
