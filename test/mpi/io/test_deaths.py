"""Calls on a file return on every survivor when a rank dies."""

from itertools import islice

import pytest
from support.death import IS_FULL, KILLED, TCP, shielded_job, sweep
from support.staged import BUILD

DEATHS = BUILD / "test/mpi/io/programs/deaths"


# The strides leave out some victims, but no scene. The full run has every rank as the victim.
@pytest.mark.parametrize(
    ("case", "options", "stride"),
    [("four_ranks", TCP, 3), ("three_ranks", [*TCP, "--no-buffering"], 2)],
    ids=["buffered", "unbuffered"],
)
def test_every_call_returns_whichever_step_a_rank_dies_at(case, options, stride, tmp_path):
    assert (
        sweep(DEATHS, case, options, directory=tmp_path, rank_stride=1 if IS_FULL else stride) > 100
    )


@pytest.mark.parametrize("options", [[], TCP], ids=["sm", "tcp"])
def test_the_survivors_can_finalize(options, tmp_path):
    with shielded_job(3, options, [DEATHS, "finalize_after_a_death"], directory=tmp_path) as output:
        endings = sorted(islice((line for line in output if line.startswith("ended ")), 3))
    assert endings == ["ended 0\n", "ended 0\n", KILLED]


def test_a_close_returns_although_another_survivor_left_its_vote(tmp_path):
    command = [DEATHS, "close_after_one_has_left_the_vote"]
    with shielded_job(4, [], command, directory=tmp_path) as output:
        endings = sorted(islice((line for line in output if line.startswith("ended ")), 4))
    assert endings == [*["ended 0\n"] * 3, KILLED]
