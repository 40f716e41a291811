"""Runs one command after another in the guests of test/support/soft-roce, which stay up between.

The test itself stays outside, as Python is slow under emulation."""

import os
import re
import select
import shlex
import subprocess
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

RIG = Path(__file__).resolve().parents[1] / "soft-roce"
BOOT_SECONDS = 300  # the first boot fetches the kernel
GRACE_SECONDS = 10
KEPT_BYTES = 8000  # at each end of the output
END = re.compile(rb"\n@status (\d+)\n")
SKIPPED, TIMED_OUT, DIED = 77, 124, 125


@dataclass(frozen=True)
class Outcome:
    status: int
    output: str  # both streams
    seconds: float


class Session:
    """Boots at the first command, and again after one that hung or crashed a guest. Where guests
    cannot run, every command has status 77, and its output is the reason."""

    def __init__(self, *options: str) -> None:
        self._command = [str(RIG), *options, "--seconds=86400", "--input", "bash", "-s"]
        self._rig: subprocess.Popen[bytes] | None = None

    def run(
        self,
        command: Sequence[object],
        variables: Mapping[str, str],
        seconds: int,
        directory: Path = Path("/"),
    ) -> Outcome:
        if not self._rig:
            pipe = subprocess.PIPE
            self._rig = subprocess.Popen(
                ["setpriv", "--pdeathsig", "TERM", *self._command],
                bufsize=0,
                stdin=pipe,
                stdout=pipe,
                stderr=subprocess.STDOUT,
            )
            if (boot := self._ask("true", BOOT_SECONDS)).status != 0:
                return boot
        settings = " ".join(f"{name}={shlex.quote(value)}" for name, value in variables.items())
        words = shlex.join(map(str, command))
        line = f"cd {shlex.quote(str(directory))} && {settings} timeout {seconds} {words}"
        return self._ask(f"{line} </dev/null 2>&1", seconds + GRACE_SECONDS)

    def close(self) -> bytes:
        """Returns the output that was left."""
        rig, self._rig = self._rig, None
        if not rig:
            return b""
        rig.terminate()
        return rig.communicate()[0]

    def _ask(self, line: str, seconds: int) -> Outcome:
        assert self._rig and self._rig.stdin and self._rig.stdout
        start, output = time.monotonic(), b""
        self._rig.stdin.write(f"{line}; printf '\\n@status %d\\n' $?\n".encode())
        while not (end := END.search(output)):
            left = max(0, start + seconds - time.monotonic())
            if not select.select([self._rig.stdout], [], [], left)[0]:
                status = TIMED_OUT
                break
            if not (more := os.read(self._rig.stdout.fileno(), 1 << 16)):
                status = self._rig.wait() or DIED
                break
            output += more
            if len(output) > 3 * KEPT_BYTES:
                output = output[:KEPT_BYTES] + b"\n[...]\n" + output[-KEPT_BYTES:]
        else:
            status, output = int(end[1]), output[: end.start()]
        elapsed = time.monotonic() - start
        if not end or status == TIMED_OUT:
            output += self.close()
        return Outcome(status, output.decode(errors="replace"), elapsed)
