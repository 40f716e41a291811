"""The sessions' tests on two hosts."""

# wrapper: test/support/twohost

import pytest
from support.launchers import path_of, why_unusable
from support.staged import BUILD, run

HERE = BUILD / "test/mpi/session"
CASES = [
    (HERE / name, case, int(ranks))
    for name in ("calls", "lifetime")
    for case, ranks, *_ in map(str.split, run(HERE / name, "--list").stdout.splitlines())
    if ranks != "1"
]
OPTIONS = {
    "mpiexec.hydra": "-hosts hostA,hostB",
    "prterun": "--bind-to none --host hostA:2,hostB:2 --map-by node",
}


def launch(launcher, ranks, *command, **options):
    if reason := why_unusable(launcher):
        pytest.skip(reason)
    return run(path_of(launcher), *OPTIONS[launcher].split(), "-n", ranks, *command, **options)


@pytest.mark.parametrize(("program", "case", "ranks"), CASES, ids=[case for _, case, _ in CASES])
def test_it_passes_and_no_peer_is_lost(program, case, ranks):
    assert "tern:" not in launch("mpiexec.hydra", ranks, program, case).stderr


def test_ranks_that_exit_far_apart_end_cleanly():
    done = launch("prterun", 3, HERE / "programs/endings", "staggered")
    assert done.stdout == "done\n" and "tern:" not in done.stderr


@pytest.mark.parametrize("ending", ["fails_while_awaited", "exits_while_wanted"])
def test_a_rank_that_is_still_needed_ends_the_job_by_exiting(ending):
    assert launch("mpiexec.hydra", 2, HERE / "programs/endings", ending, status=None).returncode > 0
