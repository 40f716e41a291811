"""Reads what Tern prints about a job: deadlock reports, pending operations and the summary."""

import re
from subprocess import CompletedProcess

DEADLOCKED = 16


def masked(text: str) -> str:
    text = re.sub(r" \(pid \d+( on \S+)?\)", "", text)
    return re.sub(r", called from \w+\+0x\w+", "", text)


def report_of(done: CompletedProcess[str]) -> str:
    assert done.returncode == DEADLOCKED, done.stderr
    assert done.stderr.count("tern: deadlock") == 1
    return masked(done.stderr)


def views_in(text: str) -> dict[int, str]:
    """Each rank's lines, by rank."""
    views = re.findall(r"^rank (\d+) (is .*\n(?:  .*\n)*)", masked(text), re.MULTILINE)
    return {int(rank): view for rank, view in views}


def rows_of(summary: str) -> dict[str, list[str]]:
    cells = (re.split(r"\s{2,}", line.strip()) for line in summary.splitlines())
    return {row[0]: row[1:] for row in cells}
