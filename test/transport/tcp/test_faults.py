"""A rank dies, over each built-in transport."""

# variants: default asan
# timeout: 300

import subprocess

import pytest
from support.staged import BUILD, MPIRUN, run

FAULTS = BUILD / "test/transport/tcp/programs/faults"
CASES = dict(line.split()[:2] for line in run(FAULTS, "--list").stdout.splitlines())
BUSY = "a_busy_peer_is_not_lost"
# mpirun would end the job at a rank's death, so a shell stands in front of each.
SHIELD = ["sh", "-c", '"$@"; echo ended; exec sleep 60', "sh"]
SETTINGS = {
    "sm": ["--mca", "btl", "self,sm"],
    "tcp": ["--mca", "btl", "self,tcp", "--mca", "btl_base_timeout", "1"],
    "rails": ["--mca", "btl", "self,tcp", "--mca", "btl_tcp_links", "2"],
}


@pytest.fixture(scope="module")
def jobs():
    """They mostly sleep, so all run at once."""
    started = {
        (transport, case): subprocess.Popen(
            [MPIRUN, "--timeout", "50", "-n", ranks, *settings, *SHIELD, FAULTS, case],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
        for transport, settings in SETTINGS.items()
        for case, ranks in CASES.items()
        if case != BUSY
    }
    yield started
    for job in started.values():
        job.terminate()
        job.communicate()


@pytest.mark.parametrize("transport", SETTINGS)
@pytest.mark.parametrize("case", [case for case in CASES if case != BUSY])
def test_the_others_get_errors(jobs, transport, case):
    ranks, lines = int(CASES[case]), []
    for line in jobs[transport, case].stdout:
        lines.append(line)
        if lines.count("ended\n") == ranks:
            break
    output = "".join(lines)
    assert (lines.count("survived\n"), lines.count("ended\n")) == (ranks - 1, ranks), output
    assert "Sanitizer" not in output


def test_a_busy_peer_is_not_lost():
    assert run(MPIRUN, "--timeout", 50, "-n", 2, *SETTINGS["tcp"], FAULTS, BUSY).stderr == ""
