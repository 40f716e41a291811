"""Guards the fast paths by counting their instructions, which no other load can disturb."""

# timeout: 400

import platform
import re

import pytest
from support.staged import BUILD, MPICC, MPIRUN, SOURCE, run

# For each 8-byte message, the caller's loop included; the nonblocking ones include MPI_Waitall.
# They are about 5% above what gcc 12 gives. Lower a budget when its path gets shorter.
BUDGETS = {"send": 178, "recv": 450, "isend": 267, "irecv": 355}


@pytest.fixture(scope="module")
def count(tmp_path_factory):
    program = tmp_path_factory.mktemp("program") / "counted"
    run(MPICC, "-O2", SOURCE / "test/stress/speed/counted.c", "-o", program)

    def count(ranks, scene="", preload=None):
        directory = tmp_path_factory.mktemp("counts")
        counter = ["valgrind", "-q", "--tool=callgrind", f"--callgrind-out-file={directory}/out"]
        others = [":", "-n", ranks - 1, program, scene] if ranks > 1 else []
        mpirun = ["env", f"LD_PRELOAD={preload}", MPIRUN] if preload else [MPIRUN]
        run(*mpirun, "--timeout", 200, "-n", 1, *counter, program, scene, *others, seconds=210)
        least = {}
        for dump in directory.glob("out.*"):
            text = dump.read_text()
            name, calls = re.search(r"Client Request: (\S+) (\d+)", text).groups()
            each = int(re.search(r"^summary: (\d+)", text, re.MULTILINE)[1]) / int(calls)
            least[name] = min(each, least.get(name, each))
        print(ranks, scene, least)
        return least

    return count


@pytest.fixture(scope="module")
def plain(count):
    return count(2)


@pytest.mark.parametrize("call", BUDGETS)
def test_a_short_message_stays_within_its_budget(plain, call):
    compiler = run(MPICC, "-dumpversion").stdout.strip()
    if (platform.machine(), compiler) != ("x86_64", "12"):
        pytest.skip("the budgets are for gcc 12 on x86-64")
    assert "-flto" in (BUILD / "Makefile").read_text()
    assert plain[call] <= BUDGETS[call]


@pytest.mark.parametrize("ranks, scene", [(64, "sleepers"), (2, "communicators")])
def test_what_is_idle_adds_at_most_a_tenth(count, plain, ranks, scene):
    crowded = count(ranks, scene)
    for call in BUDGETS:
        assert crowded[call] <= 1.1 * plain[call], call


def test_host_messages_stay_inlined_once_cuda_is_loaded(count, plain, tmp_path):
    source, driver = tmp_path / "driver.c", tmp_path / "libcuda.so.1"
    source.write_text("int cuPointerGetAttributes(void) { return 0; }\n")
    run("cc", "-shared", "-fPIC", source, "-o", driver)
    loaded = count(2, preload=driver)
    for call in BUDGETS:
        assert plain[call] < loaded[call] <= plain[call] + 40, call


def test_matching_at_depth_100000_costs_at_most_twice_that_at_100(count):
    counts = count(1, "depths")
    for queue in "posted", "unexpected":
        assert counts[f"{queue}:100000"] <= 2 * counts[f"{queue}:100"], queue
