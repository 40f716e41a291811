"""Calls on a window return on every survivor when a rank dies, and the survivors can finalize."""

# variants: default asan+

from concurrent.futures import ThreadPoolExecutor
from itertools import product

import pytest
from support.death import IS_FULL, KILLED, TCP, shielded_job, sweep
from support.staged import BUILD, run

DEATHS = BUILD / "test/mpi/osc/programs/deaths"
TRANSPORTS = {"sm": [], "tcp": TCP}
CASES = [
    "each_call_notices",
    "dies_in_an_atomic_instruction",
    "dies_in_a_long_accumulate",
    "one_survivor_frees_first",
]
JOBS = list(product(CASES, TRANSPORTS, ["allocated", "created", "dynamic"]))


def survive(case, transport, flavor):
    """Fails unless one rank is killed, and all the others end well."""
    ranks = int(dict(line.split() for line in run(DEATHS, "--list").stdout.splitlines())[case])
    expected, lines = [KILLED, *["ended 0\n"] * (ranks - 1)], []
    variables = {"TERN_TEST_FLAVOR": flavor}
    with shielded_job(ranks, TRANSPORTS[transport], [DEATHS, case], variables) as output:
        for line in output:
            lines.append(line)
            if line in expected:
                expected.remove(line)
            elif line.startswith("ended "):
                break
            if not expected:
                return
    pytest.fail("".join(lines))


@pytest.fixture(scope="module")
def outcomes(request):
    """The jobs mostly wait for a liveness check, so many run at once."""
    chosen = [item for item in request.session.items if "job" in item.fixturenames]
    with ThreadPoolExecutor(12) as pool:
        jobs = (item.callspec.params["job"] for item in chosen)
        yield {job: pool.submit(survive, *job) for job in jobs}


@pytest.mark.parametrize("job", JOBS, ids="-".join)
def test_the_survivors_go_on_and_finalize(outcomes, job):
    outcomes[job].result()


def test_creation_fence_and_free_return_whichever_step_a_rank_dies_at():
    assert sweep(DEATHS, "each_step", rank_stride=1 if IS_FULL else 4) > 50
