"""Collectives through shared memory and by host, with a rank that is late, refuses or dies."""

# timeout: 600

from concurrent.futures import ThreadPoolExecutor

import pytest
from support.death import IS_FULL
from support.placed import run_placed
from support.staged import BUILD

PROGRAM = BUILD / "test/mpi/coll/programs/mishaps"
ONE_HOST, TWO_HOSTS = "AAAAA", "ABABAB"
GROUPS = {"coll_group_size": 3} | {
    f"coll_{name}_algorithm": "hierarchical"
    for name in ("bcast", "reduce", "allreduce", "allgather", "alltoall")
}
SHAPES = {
    "shared": (ONE_HOST, {}),
    "groups": ("AAAAAA", GROUPS),
    "hosts": (TWO_HOSTS, {"coll_segment_size": "64k"}),
}


def run_case(case, placement=ONE_HOST, settings=None, scene=0):
    variables = {f"TERN_MCA_{name}": str(value) for name, value in (settings or {}).items()}
    variables["TERN_TEST_SCENE"] = str(scene)
    run_placed(placement, [PROGRAM, case], variables, 60)


def run_scenes(case, shape, scenes):
    """Several at a time, since the jobs mostly sleep."""
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda scene: run_case(case, *SHAPES[shape], scene), scenes))


def test_ranks_sleep_until_a_late_one_comes():
    run_case("ranks_sleep_until_a_late_one_comes")


def test_every_sleeper_is_woken():
    never_spin = {"mpi_spin_microseconds": 0, "mpi_yield_microseconds": 0}
    run_case("every_sleeper_is_woken", settings=never_spin)


def test_a_root_may_run_ahead_with_short_broadcasts():
    run_case("a_root_may_run_ahead_with_short_broadcasts")


def test_shared_collectives_need_no_further_address_space():
    run_case("shared_collectives_need_no_further_address_space")


def test_they_fit_a_limit_that_is_less_than_a_mebibyte_for_each_rank():
    limited = ["sh", "-c", 'ulimit -v 60000; exec "$@"', "sh", PROGRAM]
    run_placed("A" * 64, [*limited, "a_root_may_run_ahead_with_short_broadcasts"], {}, 120)


@pytest.mark.parametrize("shape", ["shared", "groups"])
def test_a_refused_call_hangs_nobody_and_reaches_no_later_one(shape):
    scenes = range(30 if IS_FULL else 5)
    run_scenes("a_refused_call_hangs_nobody_and_reaches_no_later_one", shape, scenes)


@pytest.mark.parametrize("shape", SHAPES)
def test_all_calls_return_whenever_a_rank_dies(shape):
    scenes = range(120) if IS_FULL else [0, 2, 5, 7, 8, 11, 14, 29]
    run_scenes("all_calls_return_whenever_a_rank_dies", shape, scenes)
