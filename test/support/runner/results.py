"""Turns a test's exit status and output into counted results."""

import re
from dataclasses import dataclass
from typing import Literal

from .process import Ending

EXIT_SKIPPED = 77
TAP_LINE = re.compile(r"^(ok|not ok) (?:\d+ )?(?:- )?(.*?) ?(?:# SKIP ?(.*))?$", re.MULTILINE)


@dataclass(frozen=True)
class Result:
    name: str
    verdict: Literal["passed", "failed", "skipped"]
    remark: str = ""


def _part(test: str, line: re.Match[str]) -> Result:
    word, name, reason = line.groups()
    name = f"{test} {name}".strip()
    if reason is not None:
        return Result(name, "skipped", reason)
    return Result(name, "passed" if word == "ok" else "failed")


def judge(name: str, ending: Ending) -> list[Result]:
    """One result for each line of TAP in the output, or else one for the exit status."""
    parts = [_part(name, line) for line in TAP_LINE.finditer(ending.output)]
    if ending.status is None:
        return [*parts, Result(name, "failed", "ran out of time")]
    if ending.status == EXIT_SKIPPED:
        lines = ending.output.strip().splitlines()
        labelled = [line for line in lines if line.startswith("skipped: ")]
        if not lines:
            return [Result(name, "failed", "skipped without a reason")]
        return [*parts, Result(name, "skipped", (labelled or lines)[-1].removeprefix("skipped: "))]
    if ending.status != 0 and all(part.verdict != "failed" for part in parts):
        return [*parts, Result(name, "failed", f"exit status {ending.status}")]
    return parts or [Result(name, "passed")]
