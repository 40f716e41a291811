"""Spawning and published names, under Tern's mpirun and in a program started alone."""

# variants: default asan

import os
import re
import select
import signal
import subprocess
from collections import Counter
from contextlib import contextmanager
from pathlib import Path

import pytest
from support.job_steps import FAMILY, STEPS, program, spawn
from support.staged import MPICC, MPIRUN, run
from tools.test_spawn_rules import start

__all__ = ["start"]  # a fixture


@pytest.fixture(autouse=True)
def in_own_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@contextmanager
def hanging(count, *command):
    """Yields the process once `count` pids are printed. Afterwards all those must have ended."""
    with subprocess.Popen(list(map(str, command)), stdout=subprocess.PIPE, text=True) as process:
        try:
            handles = []
            while len(handles) < count:
                if (line := process.stdout.readline().strip()) != "publish: done":
                    handles.append(os.pidfd_open(int(line)))
            yield process
            for handle in handles:
                assert select.select([handle], [], [], 20)[0], "a process has outlived the run"
                os.close(handle)
        finally:
            process.kill()


@pytest.mark.parametrize(
    "steps, status, words",
    [
        (["abort", 7], 7, "aborted the job with code 7"),
        (["raise", 9], 137, "was killed by signal 9"),
        (["exit", 3], 3, "exited with status 3"),
        (["exit", 0], 1, "exited without calling MPI_Finalize"),
    ],
)
def test_mpirun_reports_a_grandchilds_failure_once_and_exits_with_it(steps, status, words):
    steps = [*spawn(1, *spawn(1, *steps), "await", "never"), "await", "never"]
    done = run(MPIRUN, "-n", 2, STEPS, *steps, status=status)
    assert re.fullmatch(f"mpirun: spawned rank 0 \\('{STEPS}'\\).* {words}.*\n", done.stderr)


def test_a_child_that_fails_after_finalizing_lets_its_parent_finish():
    steps = [*spawn(1, "leave", "touch", "left", "exit", 3), "await", "left", "system", "sleep .3"]
    assert run(MPIRUN, "-n", 1, STEPS, *steps, "say", "done", status=3).stdout == "<done>\n"


def test_the_timeout_holds_for_children_whose_parents_have_exited():
    done = run(MPIRUN, "-n", 1, "--timeout", 1, STEPS, *spawn(2, "await", "never"), status=124)
    assert "timed out after 1 s" in done.stderr
    # These children are not MPI programs. Their launcher must not be shown as one of them.
    assert "below a job's launcher" in done.stderr and "rank 0" not in done.stderr


@pytest.mark.parametrize("ranks", [1, 2])
def test_lines_of_different_jobs_do_not_mix(start, ranks):
    lines = {letter: letter * 5000 for letter in "abc"}
    steps = [spawn(ranks, "await", "go", "lines", 400, line) for line in lines.values()]
    done = start(*steps[0], *steps[1], *steps[2], "touch", "go", ranks=ranks)
    assert Counter(done.stdout.splitlines()) == dict.fromkeys(lines.values(), 400 * ranks)


def test_tags_tell_the_jobs_apart():
    steps = [*spawn(1, *spawn(1, "say", "c"), "say", "b"), "say", "a"]
    lines = run(MPIRUN, "-n", 1, "--tag-output", STEPS, *steps).stdout.splitlines()
    assert sorted(lines) == ["[1,0]<stdout>:<a>", "[1.1,0]<stdout>:<b>", "[1.1.1,0]<stdout>:<c>"]


def test_signals_are_forwarded_to_children():
    with hanging(2, MPIRUN, "-n", 1, STEPS, *spawn(2, "hang")) as mpirun:
        mpirun.send_signal(signal.SIGUSR1)
        assert mpirun.wait(20) == 128 + signal.SIGUSR1


def test_nothing_outlives_a_killed_mpirun_or_parent(start):
    with hanging(4, *start.command(), STEPS, *spawn(2, *spawn(1, "hang"), "hang"), "hang") as first:
        first.kill()


def test_children_that_ignore_sigterm_end_with_a_spawn_that_is_given_up(start):
    script = "trap '' TERM; sleep 100 & echo $!; touch started; wait"
    second = "until [ -e started ]; do sleep 0.01; done; false"
    words = [
        "spawn",
        *program(1, "-c", script, command="sh"),
        *program(1, "-c", second, command="sh"),
    ]
    with hanging(1, *start.command(), STEPS, *words) as first:
        assert first.wait(20) == 0


def test_a_program_started_alone_gets_no_child_and_no_sigchld():
    run(STEPS, *spawn(1), *spawn(1, command="/none"), "childless")


def test_many_spawns_leak_nothing(start):
    count = 1000 if os.environ.get("TERN_TEST_FULL") else 100
    assert start("repeat", count, *spawn(1), seconds=110).stdout == ""
    assert list(start.directory.iterdir()) == []


@pytest.mark.parametrize("given", [None, 37])
def test_the_universe_is_as_given_or_else_the_processors_and_children_share_it(start, given):
    variables = {"MPIEXEC_UNIVERSE_SIZE": str(given)} if given else {}
    done = start("describe", *spawn(1, "describe"), variables=variables)
    expected = str(given or len(os.sched_getaffinity(0)))
    assert re.findall(r"universe (\d+)", done.stdout) == [expected] * 2


@pytest.mark.skipif(not {0, 1} <= os.sched_getaffinity(0), reason="needs processors 0 and 1")
def test_a_lone_parent_that_openmp_has_bound_gives_its_children_all_its_processors():
    source = """#include <mpi.h>
        #include <omp.h>
        #include <stdio.h>
        int main(int argc, char **argv) {
            MPI_Comm others;
            int *universe, found;
            MPI_Init(&argc, &argv);
            MPI_Comm_get_attr(MPI_COMM_WORLD, MPI_UNIVERSE_SIZE, &universe, &found);
            printf("%d %d\\n", *universe, omp_get_num_procs());
            MPI_Comm_get_parent(&others);
            if (others == MPI_COMM_NULL)
                MPI_Comm_spawn(argv[0], MPI_ARGV_NULL, 1, MPI_INFO_NULL, 0, MPI_COMM_SELF, &others,
                               MPI_ERRCODES_IGNORE);
            return MPI_Finalize();
        }"""
    Path("bound.c").write_text(source)
    flags = os.environ["TERN_SANITIZER_FLAGS"].split()
    run(MPICC, *flags, "-fopenmp", "bound.c", "-o", "bound")
    done = run("taskset", "-c", "0,1", "./bound", variables={"OMP_PROC_BIND": "true"})
    assert done.stdout == "2 2\n" * 2


def test_a_process_can_join_again_and_again(start):
    steps = ["leave", "join", "fence", *spawn(1)] * 3
    assert len(start("fence", *steps, "describe", ranks=3).stdout.splitlines()) in (1, 3)


# ---- Through MPI ----


def test_an_mpi_program_spawns_children_that_find_its_port_by_name(start):
    done = run(*start.command(2), FAMILY, 3, "any", "well")
    assert (done.stdout.count("child on"), done.stderr) == (3, "")


def test_mpi_abort_in_a_child_gives_mpirun_its_code():
    done = run(MPIRUN, "-n", 2, FAMILY, 2, "any", "abort", status=7)
    assert f"mpirun: spawned rank 1 ('{FAMILY}') aborted the job with code 7" in done.stderr


def test_the_timeout_shows_what_children_wait_for():
    done = run(MPIRUN, "-n", 1, "--timeout", 2, FAMILY, 1, "any", "wait", status=124)
    assert "tag 42" in done.stderr.partition("the jobs that they have spawned")[2]


# ---- Names between jobs that were started apart ----


def test_a_name_is_seen_by_other_jobs_until_its_publisher_is_killed(tmp_path):
    with hanging(1, STEPS, "publish", tmp_path, "port", "hang") as publisher:
        done = run(MPIRUN, "-n", 1, STEPS, "lookup", tmp_path, "publish", tmp_path, "other")
        assert re.fullmatch("lookup: port\npublish: .* is published already\n", done.stdout)
        publisher.kill()
    done = run(STEPS, "lookup", tmp_path, "publish", tmp_path, "other")
    assert re.fullmatch("lookup: .* is not published\npublish: done\n", done.stdout)


@pytest.mark.skipif(os.geteuid(), reason="becoming another user needs root")
def test_other_users_have_names_of_their_own_and_leave_no_file(tmp_path):
    user = 50000 + os.getpid() % 10000
    # Through a descriptor, as that user may be unable to reach the build directory.
    other = ["sh", "-c", f'setpriv --reuid={user} /proc/self/fd/0 "$@" <"$0"', STEPS]
    run(*other, "publish", "left behind", "port", "exit", 0)
    with hanging(1, STEPS, "publish", tmp_path, "port", "hang") as publisher:
        done = run(*other, "lookup", tmp_path, "publish", tmp_path, "other")
        publisher.kill()
    assert re.fullmatch("lookup: .* is not published\npublish: done\n", done.stdout)
    assert not Path(f"/dev/shm/tern-names-{user}").exists()
