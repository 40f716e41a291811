"""How often long messages register memory, over a transport that counts."""

# variants: default asan
# timeout: 600

import os
import re

import pytest
from support.staged import BUILD, PREFIX, run

HERE = BUILD / "test/transport/pinning"
MIB = 1 << 20


def variables_for(**settings):
    own = {f"TERN_MCA_btl_pinning_{name}": str(value) for name, value in settings.items()}
    return own | {"TERN_MCA_btl": "pinning", "TERN_MCA_btl_base_module_path": str(HERE / ".libs")}


def to_self(*steps, size=4 * MIB, variables=None, **settings):
    """The transport's counts, the `watched` lines, and what was noted."""
    variables = variables_for(**settings) | {"TERN_MCA_btl_base_verbose": "1"} | (variables or {})
    done = run(HERE / "programs/to_self", size, *steps, variables=variables)
    counts = {name: int(n) for name, n in re.findall(r"(pins|kept|accessed) (\d+)", done.stdout)}
    return counts | {"watched": re.findall(r"watched (\d)", done.stdout), "notes": done.stderr}


@pytest.fixture(scope="module")
def watching():
    text = run(PREFIX / "bin/tern_info", "--transports", variables=variables_for()).stdout
    if re.search("not cached, as .*(userfaultfd|Linux|HMM)", text):
        pytest.skip("memory cannot be watched here")


@pytest.fixture(scope="module")
def stand_in():
    if not re.search("^NVCC = .", (BUILD / "Makefile").read_text(), re.MULTILINE):
        pytest.skip("the stand-in needs the CUDA toolkit's cuda.h")
    driver = "test/transport/cuda/driver"
    run("flock", BUILD / "Makefile", "make", "-sC", BUILD, f"{driver}/libcuda.so.1", seconds=500)
    return {"LD_LIBRARY_PATH": f"{BUILD / driver}:{os.environ.get('LD_LIBRARY_PATH', '')}"}


@pytest.mark.parametrize("gets", [True, False])
def test_a_buffer_of_more_pieces_than_the_cache_has_regions_is_registered_once(watching, gets):
    found = to_self(5, gets=gets)
    assert (found["pins"], found["accessed"]) == (2, 5 * 4 * MIB)
    assert "registration: cached by Tern" in found["notes"]


@pytest.mark.parametrize("protocol", ["get", "put"])
def test_without_a_cache_each_end_registers_once_a_message(protocol):
    found = to_self(3, regions=0, variables={"TERN_MCA_pml_ob1_protocol": protocol})
    assert (found["pins"], found["accessed"]) == (2 * 3, 3 * 4 * MIB)


def test_a_buffer_too_long_to_register_goes_in_pieces_and_a_refused_get_keeps_its_own():
    found = to_self(1, regions=0, longest=MIB)
    assert (found["pins"], found["accessed"]) == (1 + 4 * MIB // (512 << 10), 4 * MIB)


def test_where_registering_is_slow_messages_are_copied_and_neither_end_registers():
    found = to_self(60, size=MIB // 4, regions=0, pin_delay=30000)
    assert 0 < found["pins"] <= 2 * 10
    assert found["accessed"] == found["pins"] // 2 * MIB // 4
    assert "not cached, as the cache's limit is 0" in found["notes"]
    assert "finds it faster to copy" in found["notes"]


def test_where_copying_is_slow_messages_are_registered():
    found = to_self(60, size=MIB // 4, regions=0, packet_delay=3000)
    assert 50 <= found["accessed"] // (MIB // 4) < 60


def test_freed_buffers_are_unpinned_with_no_further_message(watching):
    assert to_self(1, "free", "poll")["kept"] == 0


@pytest.mark.parametrize("hmm", ["0", "1"])
def test_the_watch_ends_only_for_a_driver_with_hmm(watching, stand_in, hmm):
    variables = stand_in | {"CUDA_STANDIN_HMM": hmm}
    found = to_self(1, "watched", "cuda", 1, "watched", variables=variables)
    assert found["watched"] == ["1", "0" if hmm == "1" else "1"]


@pytest.mark.parametrize("hmm", ["0", "1"])
def test_the_programs_pinned_buffers_are_registered_once_each(stand_in, hmm):
    variables = stand_in | {"CUDA_STANDIN_HMM": hmm, "TERN_MCA_pml_ob1_protocol": "get"}
    assert to_self("cuda", "pinned", 4, "pinned", 4, variables=variables)["pins"] == 4


@pytest.mark.parametrize(
    ("regions", "text"), [(4, "cached by Tern"), (0, "for each message, unless a pipelined copy")]
)
def test_tern_info_shows_the_choice(watching, regions, text):
    variables = variables_for(regions=regions)
    shown = run(PREFIX / "bin/tern_info", "--transports", variables=variables).stdout
    assert re.search(rf"pinning +available\n +registration: {text}", shown)
