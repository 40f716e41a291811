"""Stopped ranks, forked children and descriptors, over each network transport."""

import pytest
from support.staged import BUILD, MPIRUN, run
from support.transports import is_built, run_together

LIVENESS = BUILD / "test/transport/tcp/programs/liveness"
CASES = [line.split()[0] for line in run(LIVENESS, "--list").stdout.splitlines()]
# mpirun would end the job at a rank's death, so a shell stands in front of each.
SHIELD = ["sh", "-c", '"$@"; echo ended $?; exec sleep 60', "sh"]
SETTINGS = {
    "tcp": [],
    "ofi": ["--mca", "btl_ofi_provider_include", "tcp"],
    "uct": ["--mca", "btl_uct_transports", "tcp"],
}
JOBS = [
    (transport, case)
    for transport in SETTINGS
    for case in CASES
    if transport == "tcp" or "limit_on_descriptors" not in case
]


def command_of(transport, case):
    settings = ["--mca", "btl", f"self,{transport}", "--mca", "btl_base_timeout", "2"]
    launch = [MPIRUN, "--timeout", "60", "-n", "2"]
    return [*launch, *settings, *SETTINGS[transport], *SHIELD, LIVENESS, case]


@pytest.fixture(scope="module")
def jobs():
    yield from run_together(JOBS, command_of)


@pytest.mark.parametrize(("transport", "case"), JOBS)
def test_the_case_passes(jobs, transport, case):
    if not is_built(transport):
        pytest.skip(f"built without {transport}")
    output, ends = "", 1 if "hard_limit" in case else 2
    for line in jobs[transport, case].stdout:
        output += line
        ends -= line.startswith("ended ")
        if ends == 0:
            break
    if "hard_limit" in case:
        assert "raise the hard limit" in output and "passed" in output, output
    elif "death" in case:
        assert "lost rank 1" in output and "passed" in output, output
    else:
        assert sorted(output.splitlines()) == ["ended 0", "ended 0", "passed"], output
