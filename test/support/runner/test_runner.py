"""The runner must never count a failure as anything else."""

import os
import select

import pytest

from support.runner import process
from support.runner.results import judge


@pytest.mark.parametrize(
    "script, verdicts",
    [
        ("true", "passed"),
        ("false", "failed"),
        ("kill -9 $$", "failed"),
        ("echo because; exit 77", "skipped"),
        ("exit 77", "failed"),
        ("echo ok a; echo 'ok 2 - b # SKIP why'; echo not ok c", "passed skipped failed"),
        ("echo ok a; echo not ok b; false", "passed failed"),
        ("echo ok a; false", "passed failed"),
    ],
    ids=range(8),
)
def test_an_ending_gets_its_verdicts(script, verdicts, tmp_path):
    ending = process.run(["sh", "-c", script], tmp_path, 60)
    assert [result.verdict for result in judge("test", ending)] == verdicts.split()


def test_a_test_that_hangs_fails_and_leaves_nothing_running(tmp_path):
    os.mkfifo(tmp_path / "held")
    held = os.open(tmp_path / "held", os.O_RDONLY | os.O_NONBLOCK)
    ending = process.run(["sh", "-c", "sleep 100 >held & wait"], tmp_path, 1)
    assert [result.verdict for result in judge("test", ending)] == ["failed"]
    assert select.select([held], [], [], 20)[0], "the descendant still holds the pipe open"
    os.close(held)
