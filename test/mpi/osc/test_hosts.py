"""The windows' tests on two hosts, where one window has both mapped and remote targets."""

import pytest
from support.placed import run_placed
from support.staged import BUILD, run

CASES = [
    (BUILD / "test/mpi/osc" / name, case, int(ranks))
    for name in ("calls", "cases", "errors", "passive")
    for case, ranks, *_ in map(
        str.split, run(BUILD / "test/mpi/osc" / name, "--list").stdout.splitlines()
    )
    if ranks != "1" and "shared_window" not in case
]


@pytest.mark.parametrize(("program", "case", "ranks"), CASES, ids=[case for _, case, _ in CASES])
def test_it_passes(program, case, ranks):
    run_placed("ABAB"[:ranks], [program, case], {}, 60)
