"""One-sided calls in the summary and the trace, and windows that MPI_Finalize finds."""

# variants: default asan

import json
from collections import Counter
from decimal import Decimal
from itertools import pairwise

import pytest
from support.death import TCP
from support.reports import rows_of
from support.staged import BUILD, MPIRUN, run

OBSERVED = BUILD / "test/mpi/osc/programs/observed"
each_path = pytest.mark.parametrize(
    ("flavor", "options"),
    [("allocated", []), ("created", []), ("dynamic", TCP)],
    ids=["mapped", "sm", "tcp"],
)

# One rank's calls in `every_call`, by name, bytes, and whether the other rank is their one target.
CALLS = {
    ("fence", 0, False): 2,
    ("put", 8, True): 3,
    ("put", 0, False): 1,
    ("post", 0, False): 1,
    ("start", 0, False): 1,
    ("get", 128 << 10, True): 1,
    ("complete", 0, False): 1,
    ("wait", 0, False): 1,
    ("lock", 0, True): 1,
    ("accumulate", 40, True): 1,
    ("get-accumulate", 8, True): 2,
    ("flush", 0, True): 2,
    ("unlock", 0, True): 1,
    ("lock", 0, False): 1,
    ("compare-and-swap", 4, True): 1,
    ("flush", 0, False): 1,
    ("unlock", 0, False): 1,
}


def play(case, flavor, *options):
    command = [MPIRUN, "--timeout", 50, "-n", 2, *options, OBSERVED, case]
    return run(*command, variables={"TERN_TEST_FLAVOR": flavor}).stderr


@each_path
def test_the_summary_counts_each_call_and_its_bytes(flavor, options):
    rows = rows_of(play("every_call", flavor, "--summary", *options))
    assert rows["One-sided call"] == ["calls", "bytes", "time"]
    calls, sizes = Counter[str](), Counter[str]()
    for (name, size, _), count in CALLS.items():
        calls[name] += 2 * count
        sizes[name] += 2 * count * size
    assert {name: rows[name][:2] for name in calls} == {
        name: [str(count), "256 KiB" if name == "get" else f"{sizes[name]} B"]
        for name, count in calls.items()
    }


@each_path
def test_the_trace_has_a_slice_for_each_call(flavor, options, tmp_path):
    assert play("every_call", flavor, "--trace", tmp_path / "trace", *options) == ""
    events = json.loads((tmp_path / "trace").read_text(), parse_float=Decimal)["traceEvents"]
    for rank in range(2):
        slices = [event for event in events if event.get("cat") == "rma" and event["pid"] == rank]
        assert CALLS == Counter(
            (event["name"], event["args"]["bytes"], "target" in event["args"]) for event in slices
        )
        assert {event["args"].get("target") for event in slices} == {None, 1 - rank}
        assert all(one["ts"] + one["dur"] <= after["ts"] for one, after in pairwise(slices))


def test_an_unfreed_window_is_listed_but_not_its_communicator():
    report = play("leaves_a_window", "allocated", "--mca", "mpi_show_handle_leaks", 1)
    leaks = [line.strip() for line in report.splitlines() if line.startswith(" ")]
    assert leaks == 2 * ["not freed: 1 window"], report


@each_path
def test_windows_that_were_freed_leave_nothing_to_list(flavor, options):
    assert play("every_call", flavor, "--mca", "mpi_show_handle_leaks", 1, *options) == ""


@each_path
def test_finalize_is_silent_about_open_epochs_and_operations_under_way(flavor, options):
    assert play("leaves_epochs_open", flavor, *options) == ""
