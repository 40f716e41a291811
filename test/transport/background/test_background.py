"""Ranks that are outside MPI, over each network transport."""

# timeout: 300

import pytest
from support.staged import BUILD, MPIRUN, run
from support.transports import is_built, run_together

AWAY = BUILD / "test/transport/background/programs/away"
LIBFABRIC = run("pkg-config", "--modversion", "libfabric", status=None).stdout
COMMON = {"btl_base_timeout": 2, "pml_ob1_unexpected_budget": "4m"}
# Without a witness, a rank that fails to answer is lost even if it looks stopped.
OFI = {"btl": "self,ofi", "btl_tcp_if_include": "absent0"}
NETWORKS = {
    "tcp": {"btl": "self,tcp", "btl_tcp_sndbuf": "1m", "btl_tcp_rcvbuf": "1m"},
    "ofi-tcp": OFI | {"btl_ofi_provider_include": "tcp"},
    "ofi-shm": OFI | {"btl_ofi_provider_include": "shm"},
    "uct-tcp": {"btl": "self,uct", "btl_uct_transports": "tcp"},
    "uct-posix": {"btl": "self,uct", "btl_uct_transports": "posix"},
}
if LIBFABRIC.startswith("1.17."):
    NETWORKS["ofi-net"] = OFI | {"btl_ofi_provider_include": "net"}

GO_ON = "messages_and_cancels_go_on"
THEN_REST = "messages_and_cancels_go_on_and_then_nothing_wakes"
# libfabric's shm has no descriptor to sleep on, and that of its net is always readable.
RESTLESS = ("ofi-shm", "ofi-net")
JOBS = [
    *((name, "on", GO_ON if name in RESTLESS else THEN_REST) for name in NETWORKS),
    *(
        (name, "off", "a_busy_rank_stays_within_its_budget_and_is_not_lost")
        for name in ("tcp", "ofi-tcp", "uct-tcp")
    ),
    ("ofi-tcp", "on", "a_busy_rank_stays_within_its_budget_and_is_not_lost"),
    *(("ofi-tcp", state, "a_rank_in_a_tools_callback_is_not_lost") for state in ("on", "off")),
    *(("tcp", state, "one_thread_accepts_connections") for state in ("on", "off")),
]
RANKS = dict(line.split()[:2] for line in run(AWAY, "--list").stdout.splitlines())


def command_of(network, state, case):
    settings = COMMON | NETWORKS[network] | {"mpi_background_progress": int(state == "on")}
    options = [word for name, value in settings.items() for word in ("--mca", name, str(value))]
    return [MPIRUN, "--timeout", "100", "-n", RANKS[case], *options, AWAY, case]


@pytest.fixture(scope="module")
def jobs():
    yield from run_together(JOBS, command_of)


@pytest.mark.parametrize(("network", "state", "case"), JOBS)
def test_the_case_passes(jobs, network, state, case):
    if not is_built(network):
        pytest.skip(f"built without {network[:3]}")
    job = jobs[network, state, case]
    output = job.communicate()[0]
    assert job.returncode == 0 and "lost" not in output, output
