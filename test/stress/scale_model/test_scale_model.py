"""The collectives' real schedules on 1,024 hosts of 128 ranks, against lower bounds."""

import pytest
from support.staged import BUILD
from table import CASES, LAYOUTS, MIB, PAGE, excesses, measure, page_with, run_model, table

PROGRAM = BUILD / "test/stress/scale_model/measure"


@pytest.fixture(scope="module")
def costs():
    return measure(PROGRAM, CASES)


def test_every_cost_is_within_its_factor_of_the_bound(costs):
    assert excesses(costs) == []


def test_the_manual_has_the_current_table(costs):
    hint = "`test/stress/scale_model/table.py --update` rewrites it"
    assert PAGE.read_text(encoding="utf-8") == page_with(table(costs)), hint


def test_flat_algorithms_are_beyond_the_limits(monkeypatch):
    flat = {
        ("bcast", 16 * MIB): ("binomial", "link"),
        ("reduce", 16 * MIB): ("binomial", "link"),
        ("allreduce", 16 * MIB): ("rabenseifner", "link"),
        ("reduce_scatter", 8): ("recursive_halving", "link"),
        ("allgather", 8): ("bruck", "link"),
        ("gather", 8): ("linear", "network"),
        ("scatter", 8): ("linear", "network"),
    }
    for (collective, _), (algorithm, _) in flat.items():
        monkeypatch.setenv(f"TERN_MCA_coll_{collective}_algorithm", algorithm)
    for case, by_layout in measure(PROGRAM, [case for case in CASES if case[:2] in flat]).items():
        assert f": {flat[case[:2]][1]} is" in "".join(excesses({case: by_layout})), case


@pytest.mark.parametrize("layout", LAYOUTS)
def test_the_sampled_ranks_cost_what_all_ranks_do(layout):
    cases = [case for case in CASES if layout in case.layouts]
    if layout == "node":  # so few ranks would take a longer scan along a chain of them all
        cases = [c._replace(size=min(c.size, MIB)) if c.collective == "scan" else c for c in cases]
    everybody = [case._replace(sample="all") for case in cases]
    found = [cost[:-1] for cost in run_model(PROGRAM, layout, cases + everybody, 24, 32)]
    assert found[: len(cases)] == found[len(cases) :]
