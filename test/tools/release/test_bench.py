"""tern_bench and contrib/bench/compare. Nothing here depends on a speed."""

import re
import sys
from xml.etree import ElementTree

import pytest
from support.staged import MPICC, MPIRUN, PREFIX, SOURCE, run

sys.path.append(str(SOURCE / "contrib/bench"))
import curves  # noqa: E402

INSTALLED_SOURCE = PREFIX / "share/tern/tern_bench.c"
QUICK = "-i 2 -x 0"
TESTS = """latency latency_dt multi_lat bw bibw mbw_mr
    match_posted match_unexpected match_any_source""".split()

# A profiling layer between the benchmark and MPI. The variable SPY chooses what it does.
SPY = r"""
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
static char mode(void) { return *getenv("SPY"); }
static double ticks;
double MPI_Wtime(void) { return ticks += 1e-3; }
int MPI_Recv(void *in, int n, MPI_Datatype type, int peer, int tag, MPI_Comm comm, MPI_Status *s)
{
    unsigned char *bytes = in;
    if (mode() == 'f' && n) {
        printf("buffer %d %d\n", (int)((size_t)in % 64), bytes[0] == 0xee);
        fflush(stdout);
    }
    int result = PMPI_Recv(in, n, type, peer, tag, comm, s);
    if (mode() == 'f' && n) bytes[0] = 0xee;
    if (mode() == 'p' && n) bytes[0] ^= 1;
    if (mode() == 'g' && n) bytes[8] = 7;
    return result;
}
"""


def bench(arguments, ranks=2, program=PREFIX / "bin/tern_bench", **options):
    return run(MPIRUN, "--timeout", 50, "-n", ranks, program, *arguments.split(), **options)


def rows(done):
    return [line.split() for line in done.stdout.splitlines() if not line.startswith("#")]


@pytest.fixture(scope="module")
def spied(tmp_path_factory):
    program = tmp_path_factory.mktemp("spy") / "bench"
    run(MPICC, INSTALLED_SOURCE, "-x", "c", "-", "-o", program, text=SPY)
    return lambda mode, arguments, **options: bench(
        arguments, program=program, variables={"SPY": mode}, **options
    )


@pytest.mark.parametrize(
    "options", ["", "-b multiple -D mesh", "-b fresh --offset 3 -D vct:40:24", "-b fresh -M 64K"]
)
def test_every_test_delivers_its_data_with_a_rank_to_spare(options):
    done = bench(" ".join(f"{name} -m 100:200 -c -W 3 -i 150 {options}" for name in TESTS), ranks=5)
    assert [(row[0], row[-1]) for row in rows(done)] == [("100", "Pass"), ("200", "Pass")] * 9


@pytest.mark.parametrize("window", ["allocate", "create", "dynamic"])
def test_every_one_sided_test_delivers_its_data(window):
    names = "put_latency get_latency acc_latency put_bw get_bw fop_latency".split()
    ways = ["-s flush -D mesh", "-s lock -b multiple", "-s fence -D vct:40:24", "-s pscw -b fresh"]
    tests = [
        f"{name} -m 5000:5000 -c -W 3 {QUICK} -w {window} {way}" for name in names for way in ways
    ]
    assert [row[-1] for row in rows(bench(" ".join(tests), ranks=3))] == ["Pass"] * len(tests)


def test_the_output_is_osus_with_figures_by_its_definitions(spied):
    # The spy's clock makes every batch last a millisecond.
    tests = "latency", "bw -W 4", "bibw -W 4", "mbw_mr -W 4", "multi_lat", "match_posted"
    done = spied("-", " ".join(f"{test} -m 1000:1000 -i 10" for test in tests), ranks=4)
    assert done.stdout.splitlines()[1:3] == [
        "# Size          Latency (us)",
        "1000                   50.00",
    ]
    figures = [row[1:] for row in rows(done)[1:]]
    assert figures == [["40.00"], ["80.00"], ["80.00", "80000.00"], ["50.00"], ["0.10"]]


@pytest.mark.parametrize(
    "options, sizes",
    [
        ("-m 4", "1 2 4"),
        ("-m 0:2", "0 1 2"),
        ("-m 1M:", "1048576 2097152 4194304"),
        ("-m 3:20", "3 6 12"),
        ("-m 16:33 --neighbours", "16 17 31 32 33"),
        ("-m 1K:2K --steps 4", "1024 1280 1536 1792 2048"),
    ],
)
def test_the_options_choose_the_sizes(options, sizes):
    assert [row[0] for row in rows(bench(f"latency {QUICK} {options}"))] == sizes.split()


@pytest.mark.parametrize("mode, shape", [("payload", "cont"), ("gap", "cont"), ("gap", "vct:16:4")])
def test_validation_fails_on_a_wrong_byte(spied, mode, shape):
    done = spied(mode, f"latency -m 8:8 -c {QUICK} -D {shape}", status=1)
    assert rows(done)[0][-1] == "Fail"


@pytest.mark.parametrize("kind, reuses", [("single", 38), ("fresh", 0)])
def test_buffers_are_as_unaligned_and_as_fresh_as_asked(spied, kind, reuses):
    done = spied("fresh", f"latency -m 8:8 -i 20 -x 0 -M 1K --offset 5 -b {kind}")
    uses = re.findall(r"buffer (\d+) (\d)", done.stdout)
    assert [offset for offset, _ in uses] == ["5"] * 40
    assert sum(int(used) for _, used in uses) == reuses


@pytest.mark.parametrize(
    "arguments, complaint",
    [
        ("", "name a test"),
        ("latency moon", "no test 'moon'"),
        ("latency --moon", "'--moon' is unknown"),
        ("latency -m", "'-m' is unknown or lacks"),
        ("latency -m 8x", "'8x' is not a number"),
        ("latency -m 2G", "'2G' is not a number"),
        ("latency -m 9:8", "least size"),
        ("latency -i 0", "'0' is not a number"),
        ("latency -D vct:4:8", "not a number from 8"),
        ("latency -D moon", "no datatype"),
        ("bw -b moon", "no kind of buffer"),
        ("mbw_mr -p 2", "from 1 to 1"),
        ("bw -b multiple -m 1M:1M -M 8M", "-M allows"),
    ],
)
def test_a_mistake_is_reported_once_and_nothing_is_measured(arguments, complaint):
    done = bench(arguments, status=2)
    assert done.stderr.count(complaint) == 1 and not rows(done)


def test_one_rank_is_too_few():
    assert "at least 2 ranks" in bench("latency", ranks=1, status=2).stderr


def test_a_cliff_is_a_step_that_size_does_not_explain_in_every_launch():
    smooth = {size: float(size) for size in (64, 128, 129, 256, 257)}
    rise, fall = smooth | {129: 192.0}, smooth | {257: 128.0}
    assert curves.cliffs([smooth]) == curves.cliffs([rise, smooth, rise]) == []
    assert curves.cliffs([rise, rise]) == [(128, 129, 1.5)]
    assert curves.cliffs([fall, fall]) == [(256, 257, 0.5)]


def test_the_distance_is_the_time_of_one_crossing(spied):
    # By the spy's clock, 100 round trips last a millisecond.
    assert rows(spied("-", f"latency -m 8:8 {QUICK} --distance"))[0][2:] == ["5.0000"] * 2
    assert "just 2 ranks" in bench("latency --distance", ranks=3, status=2).stderr


def test_only_figures_taken_at_the_common_distance_count():
    near, far, moved = (0.06, 0.07), (0.25, 0.26), (0.25, 0.06)
    launches = [
        {8: curves.Sample(figure, *where), 16: curves.Sample(figure, *near)}
        for figure, where in [(1.0, near), (2.0, moved), (7.0, far)]
    ]
    assert curves.counts_at(launches, 0.25) == {8: 1, 16: 0}
    assert curves.medians(curves.sift(launches, 0.25)) == {8: 7.0, 16: 2.0}


def test_compare_prints_a_table_and_draws_each_library(tmp_path):
    options = "--only posted --launches 1 --milliseconds 1".split()
    compare = SOURCE / "contrib/bench/compare"
    done = run(compare, PREFIX, "--against", PREFIX, "--output", tmp_path, *options)
    cells = re.search(r"^\| posted.* 2K \|(.*)\|(.*)\|(.*)\|$", done.stdout, re.M).groups()
    ours, theirs, gain = (float(cell.replace(",", "")) for cell in cells)
    assert gain == pytest.approx(theirs / ours, rel=0.02, abs=0.01)
    assert {"Tern", "Other"} <= set(ElementTree.parse(tmp_path / "posted.svg").getroot().itertext())
