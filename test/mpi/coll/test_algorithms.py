"""Every algorithm, forced, against a serial model, on one host and on uneven hosts.

TERN_TEST_FULL=1 adds more placements, sizes and settings, and jobs of up to 72 ranks."""

# variants: default asan
# select asan: test_on_one_host or several_leaders or (hundreds and 64k)
# timeout: 900

import itertools
import os
import random
import re

import pytest
from support.placed import run_placed
from support.staged import BUILD

PROGRAMS = BUILD / "test/mpi/coll/programs"
IS_ASAN = os.environ["TERN_VARIANT"] == "asan"
IS_FULL = bool(os.environ.get("TERN_TEST_FULL")) and not IS_ASAN

# Each collective also has "hierarchical".
FLAT = {
    "barrier": "recursive_doubling linear_doubling shared_linear shared_direct",
    "allreduce": "recursive_doubling linear_doubling shared_linear shared_direct shared_scatter "
    "rabenseifner",
    "reduce": "binomial chain shared_linear rabenseifner shared_scatter",
    "bcast": "binomial chain shared scatter_allgather",
    "reduce_scatter": "recursive_halving pairwise",
    "scan": "recursive_doubling chain shared",
    "gather": "linear binomial",
    "scatter": "linear binomial",
    "allgather": "bruck ring shared",
    "alltoall": "linear bruck shared",
}
# A job forces one algorithm of each collective: job N the Nth, where there are that many.
JOBS = [
    {collective: names.split()[n] for collective, names in FLAT.items() if n < len(names.split())}
    for n in range(max(len(names.split()) for names in FLAT.values()))
]
STAGED = [{collective: f"hierarchical,{name}" for collective, name in job.items()} for job in JOBS]
HIERARCHICAL = dict.fromkeys(FLAT, "hierarchical")
SHARED = [
    {collective: name for collective, name in job.items() if name.startswith("shared")}
    for job in JOBS[2:5]
]
RULES = {}


def by_slot(*counts):
    return "".join(chr(ord("A") + host) * count for host, count in enumerate(counts))


def round_robin(*counts):
    turns = (by_slot(*(count > turn for count in counts)) for turn in range(max(counts)))
    return "".join(turns)


def scattered(*counts):
    return "".join(random.Random(1).sample(by_slot(*counts), sum(counts)))


# A host has no more leaders than the smallest host has ranks.
UNEVEN, UNEVEN_WITH_LEADERS = (1, 4, 2, 3), (3, 5, 4)
KIB = 1024
# Every form and every root runs at the first size.
SIZES = [40, 0, 48, 16 * KIB - 8, 16 * KIB, 256 * KIB + 8]
SHORT_SEGMENTS = {"coll_segment_size": "4k"}
FEW_SLOTS = {"btl_sm_slots_size": "64k"}
NO_SLOTS = {"btl_sm_slots_size": 0}
SMALL_GROUPS = {"coll_group_size": 3}
REPRODUCIBLE = {"coll_reproducible": "true"}


def run_case(program, case, placement, settings, **variables):
    variables |= {f"TERN_MCA_{name}": str(value) for name, value in settings.items()}
    return run_placed(placement, [PROGRAMS / program, case], variables, 60 + 3 * len(placement))


def forcing(job):
    return {f"coll_{collective}_algorithm": names for collective, names in job.items()}


def forced_choices(placement, job):
    """What coll_verbose must report."""
    hosts, runs = len(set(placement)), len(list(itertools.groupby(placement)))
    for collective, names in job.items():
        first, _, stage = names.partition(",")
        if (collective, first) == ("scan", "hierarchical") and runs > hosts:
            continue  # It needs each host's ranks to be consecutive.
        yield collective, first
        # The stages of an all-to-all are not all-to-alls, and hosts share no memory.
        if stage and collective != "alltoall" and (hosts == 1 or not stage.startswith("shared")):
            yield f"{collective} stage", stage


def check_against_the_model(placement, job, settings, sizes=SIZES):
    output = run_case(
        "forced",
        "results_match_the_model",
        placement,
        forcing(job) | settings | {"coll_verbose": "true"},
        TERN_TEST_COLLECTIVES=",".join(job or FLAT),
        TERN_TEST_BYTES=",".join(map(str, sizes)),
    )
    choices = set(re.findall(r"(\w+(?: stage)?): (\w+), for ranks=", output))
    missing = [choice for choice in forced_choices(placement, job) if choice not in choices]
    assert not missing, f"these were never chosen: {missing}"


def each(jobs):
    return pytest.mark.parametrize("job", jobs, ids=lambda job: job.get("allreduce", "rules"))


def each_of(name, values):
    def title(value):
        if isinstance(value, dict):
            return ",".join(f"{key}={setting}" for key, setting in value.items()) or "defaults"
        return value if len(value) < 20 else f"{value[:16]}...{len(value)}"

    return pytest.mark.parametrize(name, values, ids=title)


@each([*JOBS, RULES])
def test_on_one_host(job):
    check_against_the_model(by_slot(5), job, {})


@each([*JOBS, RULES])
def test_on_uneven_hosts(job):
    check_against_the_model(scattered(*UNEVEN), job, SHORT_SEGMENTS)


@each(STAGED)
def test_as_a_stage_with_one_leader(job):
    check_against_the_model(by_slot(*UNEVEN), job, {})


@each(STAGED)
def test_as_a_stage_with_several_leaders(job):
    check_against_the_model(round_robin(*UNEVEN_WITH_LEADERS), job, SHORT_SEGMENTS)


@each(STAGED)
def test_as_a_stage_between_the_groups_of_one_host(job):
    check_against_the_model(by_slot(8), job, SMALL_GROUPS)


@each([HIERARCHICAL])
@each_of("placement", [by_slot(7, 4), scattered(7, 4)])
def test_on_hosts_of_several_groups(job, placement):
    check_against_the_model(placement, job, SMALL_GROUPS)


@each(SHARED)
@each_of("settings", [FEW_SLOTS, NO_SLOTS])
def test_short_of_shared_memory(job, settings):
    check_against_the_model(by_slot(4), job, settings)


@each([RULES])
def test_reproducible_reductions(job):
    check_against_the_model(round_robin(*UNEVEN), job, REPRODUCIBLE)


def digests(placement, settings):
    output = run_case("sums", "sums_have_the_same_bits", placement, settings)
    found = dict(re.findall(r"^digest (\S+) (\w+)$", output, re.M))
    assert found
    return found


@each([*JOBS, HIERARCHICAL, RULES])
def test_sums_have_the_same_bits_in_a_second_run(job):
    placement = by_slot(5) if job in JOBS else scattered(*UNEVEN)
    assert digests(placement, forcing(job)) == digests(placement, forcing(job))


def test_reproducible_sums_have_the_same_bits_in_any_placement():
    first = digests(by_slot(10), REPRODUCIBLE)
    for placement in by_slot(*UNEVEN), round_robin(5, 5), scattered(*UNEVEN), "ABCDEFGHIJ":
        assert digests(placement, REPRODUCIBLE) == first, placement
    assert digests(by_slot(10), REPRODUCIBLE | SMALL_GROUPS) == first


def test_other_sums_show_the_order_of_their_additions():
    assert digests(by_slot(6), {}) != digests(round_robin(3, 3), {})


@each_of("placement", [by_slot(4), round_robin(1, 3, 2)])
@each_of("settings", [{}, FEW_SLOTS])
def test_hundreds_of_collectives_end_in_whatever_order_they_start(placement, settings):
    run_case("outstanding", "collectives_end_in_whatever_order_they_start", placement, settings)


@each_of("placement", [by_slot(4), round_robin(1, 3, 2)])
def test_shared_memory_does_not_grow_with_the_communicators(placement):
    run_case(
        "outstanding", "shared_memory_does_not_grow_with_the_communicators", placement, FEW_SLOTS
    )


if IS_FULL:
    ALL = [*JOBS, *STAGED, HIERARCHICAL, RULES]
    PLACEMENTS = [
        round_robin(*UNEVEN),
        scattered(*UNEVEN),
        by_slot(*UNEVEN_WITH_LEADERS),
        scattered(*UNEVEN_WITH_LEADERS),
    ]
    SCARCITY = {"coll_segment_size": "1k", "coll_leaders": 2} | FEW_SLOTS

    @each(ALL)
    @each_of("placement", PLACEMENTS)
    @each_of("settings", [SMALL_GROUPS | {"pml_no_buffering": "true"}, SCARCITY])
    def test_with_other_placements_and_settings(job, placement, settings):
        check_against_the_model(placement, job, settings)

    @each([*JOBS, RULES])
    @each_of("placement", [by_slot(ranks) for ranks in (2, 3, 8, 16)])
    def test_on_hosts_of_other_sizes(job, placement):
        check_against_the_model(placement, job, {})

    @each(ALL)
    def test_with_several_segments_of_the_default_size(job):
        check_against_the_model(round_robin(2, 3), job, {}, [40, 2500 * KIB + 8])

    @each([*JOBS, HIERARCHICAL])
    def test_on_one_host_of_72_ranks(job):
        check_against_the_model(by_slot(72), job, {}, [40, 16 * KIB, 64 * KIB + 8])

    @each([*STAGED, RULES])
    def test_on_uneven_hosts_of_72_ranks(job):
        longest, settings = (64 * KIB, {"coll_segment_size": "16k"}) if job else (256 * KIB, {})
        check_against_the_model(scattered(9, 33, 17, 13), job, settings, [40, longest + 8])

    @each([HIERARCHICAL])
    def test_with_eight_leaders(job):
        check_against_the_model(scattered(8, 9), job, {}, [40, 1024 * KIB + 8])
