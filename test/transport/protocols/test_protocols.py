"""Which protocol moves the bytes, as counted by the chaos transport with its faults off."""

# variants: default asan
# timeout: 400

from pathlib import Path

import pytest
from support.staged import BUILD, MPIRUN, run

MIB = 1 << 20
BYTES = 4 * MIB
CHAOS = {"btl": "self,chaos", "btl_base_module_path": BUILD / "test/transport/chaos/.libs"}
CALM = CHAOS | {"btl_chaos_percent": 0, "btl_chaos_failures": 0, "btl_chaos_reports": 1}
NETWORK = {"btl_chaos_shares_words": 0}


def options(settings):
    return [word for name, value in settings.items() for word in ("--mca", name, value)]


def protocols_used(settings, blocks=(BYTES, BYTES), denied=None):
    wrapper = [BUILD / "test/support/programs/deny_single_copy", denied] if denied else []
    program = [BUILD / "test/transport/protocols/programs/one_message", BYTES, *blocks]
    words = run(*wrapper, MPIRUN, "-n", 2, *options(CALM | settings), *program).stdout.split()
    totals = dict.fromkeys(words[::2], 0)
    for name, count in zip(words[::2], words[1::2], strict=True):
        totals[name] += int(count)
    assert sum(totals.values()) >= BYTES
    return {name for name, count in totals.items() if count > 16384}


@pytest.mark.parametrize(
    ("protocol", "denied", "used"),
    [
        ("eager", None, "copied"),
        ("copy", None, "copied"),
        ("get", None, "got"),
        ("put", None, "put"),
        ("get", "reads", "put"),
        ("get", "both", "copied"),
        ("put", "both", "copied"),
    ],
)
def test_a_forced_protocol_is_used_or_falls_back_in_order(protocol, denied, used):
    assert protocols_used(NETWORK | {"pml_ob1_protocol": protocol}, denied=denied) == {used}


@pytest.mark.parametrize("settings", [{}, NETWORK, {"pml_ob1_protocol": "put"}])
@pytest.mark.parametrize("blocks", [(BYTES, MIB // 16), (MIB // 16, BYTES), (MIB // 4, MIB // 16)])
def test_large_blocks_move_with_no_staging(settings, blocks):
    assert "copied" not in protocols_used(settings, blocks)


@pytest.mark.parametrize("blocks", [(BYTES, 64), (64, BYTES)])
def test_small_blocks_are_packed(blocks):
    assert protocols_used({}, blocks) == {"copied"}


def test_an_unreachable_peer_is_an_error_that_names_the_remedy():
    for selection in ("self", "^sm,tcp", "^vader,openib,tcp"):
        program = [BUILD / "test/transport/protocols/programs/one_message", 8, 8, 8]
        done = run(MPIRUN, "-n", 2, "--mca", "btl", selection, *program, status=None)
        assert done.returncode != 0
        assert "no transport reaches rank 1" in done.stderr


def cases():
    """On one host without shared words, a cancellation needs the destination to be inside MPI."""
    needs_shared_memory = ("outside_mpi", "thousands_of_sends")
    for name in ("cancel", "matching", "traffic", "transfer"):
        for line in run(BUILD / "test/mpi/p2p" / name, "--list").stdout.splitlines():
            case, ranks = line.split()[:2]
            if ranks != "1" and not any(word in case for word in needs_shared_memory):
                yield name, case, ranks


@pytest.mark.parametrize(("program", "case", "ranks"), list(cases()))
def test_the_suite_passes_with_no_shared_memory(program, case, ranks):
    run(MPIRUN, "-n", ranks, *options(CHAOS | NETWORK), BUILD / "test/mpi/p2p" / program, case)


@pytest.mark.parametrize("settings", [{}, {"btl_sm_eager_limit": "32k"}])
def test_only_an_eager_limit_that_is_not_set_depends_on_the_processor(settings):
    doubled = not settings and "AuthenticAMD" in Path("/proc/cpuinfo").read_text()
    program = [BUILD / "test/transport/protocols/programs/one_message", BYTES, BYTES, BYTES]
    report = run(MPIRUN, "-n", 2, *options(settings | {"btl_base_verbose": 1}), *program).stderr
    assert f"by sm, eagerly up to {65536 if doubled else 32768} bytes" in report
