"""Ranks behind wrappers that close the descriptors which the launcher gave."""

# variants: default asan

import os
import re
import select
import subprocess
import sys

import pytest
from support.job_steps import STEPS, spawn
from support.launchers import path_of, why_unusable
from support.staged import MPIRUN, run

CLOSING = [sys.executable, "-Sc", "import subprocess, sys; sys.exit(subprocess.call(sys.argv[1:]))"]


def sizes(done):
    return re.findall(r"rank \d+ of (\d+)", done.stdout)


@pytest.mark.parametrize("container", ["env", "unshare -n", "unshare -rnm"])
def test_ranks_join_through_a_wrapper_that_closes_descriptors(container):
    if run(*container.split(), "true", status=None).returncode:
        pytest.skip(f"{container} is not allowed here")
    steps = ["fence", "leave", "join", "fence", "describe"]
    assert sizes(run(MPIRUN, "-n", 8, *CLOSING, *container.split(), STEPS, *steps)) == ["8"] * 8


def test_a_script_runs_programs_in_turn_with_and_without_their_descriptors():
    script = '"$@" "$0" fence describe && "$0" fence describe && "$@" "$0" fence describe'
    assert sizes(run(MPIRUN, "-n", 2, "sh", "-c", script, STEPS, *CLOSING)) == ["2"] * 6


def test_such_a_rank_can_spawn_and_abort(tmp_path):
    steps = [*spawn(2, *CLOSING[1:], STEPS, "describe", "touch", "done", command=CLOSING[0])]
    steps += ["await", "done", "abort", 7]
    done = run(MPIRUN, "-n", 1, *CLOSING, STEPS, *steps, status=7, directory=tmp_path)
    assert "2" in sizes(done) and "rank 0 aborted" in done.stderr


def test_such_a_rank_does_not_outlive_a_killed_mpirun():
    command = [MPIRUN, "--timeout", "60", "-n", "1", *CLOSING, STEPS, "hang"]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as mpirun:
        rank = os.pidfd_open(int(mpirun.stdout.readline()))
        mpirun.kill()
    assert select.select([rank], [], [], 20)[0]
    os.close(rank)


@pytest.mark.parametrize(
    "environment", ["", "xargs -0 -a /proc/$PPID/environ sh -c 'env -i \"$@\" $0 describe'"]
)
def test_a_program_that_such_a_rank_starts_is_alone_even_with_its_first_environment(environment):
    command = f"{environment} {STEPS}" if environment else f"{STEPS} describe"
    assert sizes(run(MPIRUN, "-n", 2, *CLOSING, STEPS, "system", command, "fence")) == ["1"] * 2


@pytest.mark.skipif(os.geteuid(), reason="becoming another user needs root")
def test_another_user_cannot_join():
    other = ["sh", "-c", 'setpriv --reuid=65534 /proc/self/fd/0 describe <"$0"', STEPS]
    done = run(MPIRUN, "-n", 1, *CLOSING, *other, status=1)
    assert "cannot join the job" in done.stderr and "not permitted" in done.stderr


@pytest.mark.parametrize("name", ["mpiexec.hydra", "hydra-5"])
def test_under_hydra_a_rank_takes_the_socket_from_its_wrapper(name):
    if reason := why_unusable(name):
        pytest.skip(reason)
    yama = os.path.exists("/proc/sys/kernel/yama")
    if yama and os.geteuid():
        pytest.skip("under Yama this needs root, or a job that Tern's mpirun has handed over")
    assert sizes(run(path_of(name), "-n", 3, *CLOSING, STEPS, "fence", "describe")) == ["3"] * 3
