"""The point-to-point programs over UCX's software transports and the engine's protocols.

Each case runs under three set-ups, or with TERN_TEST_FULL=1 under all."""

# variants: default asan+
# timeout: 1200

import itertools
import os

import pytest
from support.staged import BUILD, MPIRUN, PREFIX, run

pytestmark = pytest.mark.skipif(
    not (PREFIX / "lib/tern/tern_btl_uct.so").exists(), reason="built without uct"
)

PROGRAMS = "buffered cancel matching partitioned requests sendrecv threads traffic transfer".split()
# Over a network, a peer outside MPI still reads, so no send need be queued for it.
NEEDS_A_FULL_RING = "sends_queued_for"
PROTOCOLS = ("auto", "eager", "copy", "get", "put")
CMA = {"btl_uct_transports": "posix,cma", "btl_uct_force_single_copy": 1}
TRANSPORTS = {
    "posix": {},
    "posix-registered": CMA | {"btl_uct_force_registration": 1, "btl_uct_rcache_max_regions": 4},
    "posix-denied": CMA,
    "tcp": {"btl_uct_transports": "tcp"},
    "tcp-as-rc": {
        "btl_uct_transports": "tcp",
        "btl_uct_force_registration": 1,
        "btl_uct_force_connect_to_ep": 1,
    },
}


def jobs():
    cases = [
        (program, *line.split()[:2])
        for program in PROGRAMS
        for line in run(BUILD / "test/mpi/p2p" / program, "--list").stdout.splitlines()
        if line.split()[1] != "1" and not line.startswith(NEEDS_A_FULL_RING)
    ]
    set_ups = list(itertools.product(PROTOCOLS, TRANSPORTS))
    for index, case in enumerate(cases):
        # Three set-ups a case, which differ in both transport and protocol.
        sample = [set_ups[(index + 8 * turn) % len(set_ups)] for turn in range(3)]
        for set_up in set_ups if os.environ.get("TERN_TEST_FULL") else sample:
            yield *case, *set_up


@pytest.mark.parametrize(("program", "case", "ranks", "protocol", "transport"), list(jobs()))
def test_the_suite_passes(program, case, ranks, protocol, transport):
    settings = {"btl": "self,uct", "pml_ob1_protocol": protocol} | TRANSPORTS[transport]
    variables = {f"TERN_MCA_{name}": str(value) for name, value in settings.items()}
    wrapper = (
        [BUILD / "test/support/programs/deny_single_copy", "both"] if "denied" in transport else []
    )
    command = [*wrapper, MPIRUN, "-n", ranks, BUILD / "test/mpi/p2p" / program, case]
    done = run(*command, variables=variables | {"MPIEXEC_TIMEOUT": "50"}, status=None)
    if done.returncode == 77:
        pytest.skip(done.stdout + done.stderr)
    assert (done.returncode, done.stderr) == (0, "")
