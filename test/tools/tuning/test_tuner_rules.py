"""tern_tune --collectives. No test judges a real time: a preloaded library supplies the times."""

import re

import pytest
from support.placed import run_placed
from support.staged import BUILD, MPICC, MPIRUN, PREFIX, run

TERN_TUNE = PREFIX / "bin/tern_tune"
SHAPE = "ranks=2:hosts=1"

# A broadcast of doubles takes 100 s, unless the variable ALGORITHM_BYTES has a time for each round.
# That list repeats, and a time of 0 spoils the result. The tuner makes two calls in a round.
CLOCK = r"""
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static double now;
static char forced[64];

double MPI_Wtime(void) { return now; }

int MPI_T_cvar_write(MPI_T_cvar_handle handle, const void *text)
{
    snprintf(forced, sizeof forced, "%.*s", (int)strcspn(text, ":"), (const char *)text);
    return PMPI_T_cvar_write(handle, text);
}

int MPI_Bcast(void *data, int count, MPI_Datatype type, int root, MPI_Comm comm)
{
    char name[96], counter[100], number[16];
    int error = PMPI_Bcast(data, count, type, root, comm);
    snprintf(name, sizeof name, "%s_%d", forced, 8 * count);
    snprintf(counter, sizeof counter, "N_%s", name);
    if (type == MPI_DOUBLE && getenv("SLOW"))
        usleep(100000);
    char *times = getenv(name), *next = times;
    if (type != MPI_DOUBLE || !times) {
        now += 100;
        return error;
    }
    int calls = getenv(counter) ? atoi(getenv(counter)) : 0;
    snprintf(number, sizeof number, "%d", calls + 1);
    setenv(counter, number, 1);
    double time = 0;
    for (int round = 0; round <= calls / 2; round++)
        time = strtod(*next ? next : times, &next);
    now += time;
    ((double *)data)[count - 1] += time == 0;
    return error;
}
"""


@pytest.fixture(scope="module")
def clock(tmp_path_factory):
    library = tmp_path_factory.mktemp("clock") / "clock.so"
    run(MPICC, "-shared", "-fPIC", "-o", library, "-xc", "-", text=CLOCK)
    return library


@pytest.fixture
def file(tmp_path):
    return tmp_path / "rules.tune"


@pytest.fixture
def tune(clock, file):
    def tune_given(most_bytes=8, seconds=50, status=0, **variables):
        job = [MPIRUN, "-n", 2, "--timeout", 50, "env", f"LD_PRELOAD={clock}", TERN_TUNE]
        options = ["--collectives", "--only", "bcast", "--max-bytes", most_bytes, file]
        return run(*job, *options, "--seconds", seconds, variables=variables, status=status)

    return tune_given


def rules_in(file):
    return re.findall(r"^coll_bcast_algorithm = (.*)", file.read_text(), re.M)


def test_a_rule_is_written_only_for_a_clear_and_repeated_gain(tune, file):
    done = tune(
        "32k",
        chain_8="80",
        chain_32="70 70 70 70 70 70 70 70 70 9000",  # despite a hiccup
        binomial_32="85",
        chain_128="95",  # too small a gain
        chain_512="50 50 110",  # too unsteady
        chain_2048=" ".join(["50"] * 21 + ["100"] * 21),  # only the first time
        chain_8192="60",
        scatter_allgather_32768="60",
    )
    assert rules_in(file) == [
        f"chain:{SHAPE}:bytes=0-63,chain:{SHAPE}:bytes=4096-16383,"
        f"scatter_allgather:{SHAPE}:bytes=16384-65535"
    ]
    assert "chain:bytes=0-63 took 20% less time" in done.stdout
    job = [MPIRUN, "--tune", file, "--mca", "coll_verbose", 1, "-n", 2, TERN_TUNE]
    said = run(*job, "--collectives", "--only", "scan", "--max-bytes", 8, file).stderr
    assert re.search(r"bcast: (\w+), for ranks=2 hosts=1", said)[1] == "chain"


def test_only_the_rules_for_this_shape_are_replaced(tune, file):
    others = "binomial:ranks=2:hosts=2,shared:ranks=20:hosts=1,shared:ranks=2-4:hosts=1"
    rest = ["# mine", "btl_sm_eager_limit = 8k", f"coll_scan_algorithm = chain:{SHAPE}"]
    line = f"coll_bcast_algorithm='shared : hosts = 1 : ranks = 2,{others}'"
    file.write_text("\ufeff" + "\r\n".join([line, *rest]), encoding="utf-8")
    for _ in range(2):
        tune(chain_8="50")
        assert rules_in(file) == [f"chain:{SHAPE}:bytes=0-15,{others}"]
        assert file.read_text().splitlines()[:-2] == rest
    assert "no other algorithm" in tune().stdout
    assert rules_in(file) == [others] and "less time" not in file.read_text()


def test_a_rule_that_no_longer_wins_is_withdrawn_even_from_an_option_line(tune, file):
    file.write_text(f"--mca coll_bcast_algorithm chain:{SHAPE} -x A=1\n")
    tune()
    value = run(PREFIX / "bin/tern_info", "--tune", file, "--value", "coll_bcast_algorithm")
    assert value.stdout.strip() == "" and "-x A=1" in file.read_text()


def test_a_new_line_keeps_the_rules_that_it_hides(tune, file):
    in_force = {"TERN_MCA_coll_bcast_algorithm": "binomial:ranks=8-"}
    tune(**in_force)
    assert rules_in(file) == []
    tune(chain_8="50", **in_force)
    assert rules_in(file) == [f"chain:{SHAPE}:bytes=0-15,binomial:ranks=8-"]


def test_a_wrong_result_leaves_the_file_alone(tune, file):
    file.write_text("# earlier")
    assert "bcast of 8 bytes by chain gave rank" in tune(chain_8="0", status=1).stderr
    assert file.read_text() == "# earlier"


@pytest.mark.parametrize(
    "text, words", [("nonsense", "rules.tune:1"), ("coll_scan_algorithm = ring", "bad rules")]
)
def test_a_bad_file_is_reported_before_anything_is_measured(tune, file, text, words):
    file.write_text(text)
    said = tune(status=1).stderr
    assert words in said and "timing" not in said and file.read_text() == text


def test_a_run_that_is_out_of_time_stops_and_changes_no_rule(tune, file):
    file.write_text(f"coll_bcast_algorithm = chain:{SHAPE}\n")
    assert "the time ran out at 8 bytes" in tune(seconds=1, SLOW="1").stderr
    assert rules_in(file) == [f"chain:{SHAPE}"]


def test_a_real_run_on_two_hosts_takes_each_algorithm(file):
    command = [TERN_TUNE, "--collectives", "--seconds", 3, "--max-bytes", 32, file]
    said = run_placed("aab", command, {"TERN_MCA_coll_verbose": "1"}, 60)
    for algorithm in ("linear_doubling", "recursive_doubling", "hierarchical"):
        assert f"barrier: {algorithm}, for ranks=3 hosts=2" in said
    assert run(MPIRUN, "--tune", file, "-n", 2, BUILD / "test/tools/programs/rank").stderr == ""


@pytest.mark.parametrize(
    "arguments, words",
    [
        ("--collectives", "mpirun -n N"),
        ("--only bcast", "need --collectives"),
        ("--collectives --only bcast,allgatherv", "'allgatherv' is not one of barrier,"),
        ("--collectives --max-bytes lots", "such as"),
    ],
)
def test_a_mistake_in_the_command_is_reported(arguments, words):
    (line,) = run(TERN_TUNE, *arguments.split(), status=2).stderr.splitlines()
    assert words in line
