"""Collectives, constructors and MPI_Finalize return on every survivor when a rank dies."""

# timeout: 900

from concurrent.futures import ThreadPoolExecutor

import pytest
from support.death import IS_FULL, KILLED, TCP, shielded_job, sweep
from support.staged import BUILD

DEATHS = BUILD / "test/mpi/coll/programs/deaths"
FORMS = 3
# Unbuffered, a sender sees its receiver's death, and a skipped receive hangs its sender.
UNBUFFERED = [*TCP, "--no-buffering"]


def sweep_sample(case, options, **strides):
    """The full run has every form of every call, and every rank as the victim.

    A scene is a form of a call, so a stride of FORMS still leaves out no call."""
    assert sweep(DEATHS, case, options, **({} if IS_FULL else strides)) > 0


def test_short_collectives():
    sweep_sample("short_collectives", TCP, rank_stride=4)


def test_long_collectives():
    sweep_sample("long_collectives", TCP, rank_stride=4, scene_stride=FORMS)


def test_collectives_of_many_ranks():
    sweep_sample("collectives_of_many_ranks", TCP, rank_stride=16, scene_stride=FORMS + 1)


def test_short_collectives_between_groups():
    sweep_sample("short_collectives_between_groups", UNBUFFERED, rank_stride=4, scene_stride=FORMS)


def test_long_collectives_between_groups():
    sweep_sample(
        "long_collectives_between_groups", TCP, rank_stride=4, scene_stride=FORMS, first_scene=1
    )


def test_constructors():
    sweep_sample("constructors", UNBUFFERED, rank_stride=3)


def test_constructors_as_on_a_large_parent():
    options = [*UNBUFFERED, "--mca", "mpi_comm_allgather_limit", "0"]
    sweep_sample("constructors", options, rank_stride=3)


def finalize(case, deaths, **variables):
    """Checks that each of 5 ranks leaves MPI_Finalize or is killed. Gives how many are."""
    lines = []
    with shielded_job(5, TCP, [DEATHS, case], variables) as output:
        for line in output:
            lines.append(line)
            assert line == KILLED or not line.startswith("ended "), "".join(lines)
            if lines.count("finalized\n") + lines.count(KILLED) == 5:
                break
    assert lines.count("finalized\n") + lines.count(KILLED) == 5, "".join(lines)
    assert lines.count(KILLED) <= deaths
    return lines.count(KILLED)


@pytest.mark.parametrize("victim", range(5) if IS_FULL else [0, 3])
def test_finalize_returns_whenever_a_rank_dies(victim):
    def dies_after(steps):
        return finalize("finalize", 1, TERN_TEST_VICTIM=str(victim), TERN_TEST_STEPS=str(steps))

    # Several at a time, since the jobs mostly wait for a liveness check.
    deaths = []
    with ThreadPoolExecutor(6) as pool:
        while all(deaths):
            deaths += pool.map(dies_after, range(len(deaths), len(deaths) + 6))
    assert sum(deaths) > 4


def test_finalize_waits_for_a_slow_rank_whoever_is_lost():
    assert finalize("finalize_without_first_middle_and_last", 3) == 3
