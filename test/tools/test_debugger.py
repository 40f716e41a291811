"""mpirun's options that use gdb, on one host."""

# variants: default asan

import os
import pty
import re
import shutil
import signal

import pytest
from support.staged import BUILD, MPIRUN, SOURCE, run

RANK = BUILD / "test/tools/programs/rank"
# LeakSanitizer does not work in a traced process.
TRACED = {"ASAN_OPTIONS": f"{os.environ['ASAN_OPTIONS']} detect_leaks=0"}


@pytest.fixture
def gdb():
    run(SOURCE / "contrib/install-packages", "gdb", status=None, seconds=100)
    if not shutil.which("gdb"):
        pytest.skip("gdb is not installed")


def test_the_timeout_prints_each_ranks_stack_even_behind_a_wrapper(gdb):
    wrapped = ["sh", "-c", f"{RANK} receive; exit $?"]
    flags = ["--timeout", 2, "--get-stack-traces"]
    done = run(MPIRUN, *flags, "-n", 1, *wrapped, ":", "-n", 1, RANK, "receive", status=124)
    _, first, second = re.split(r"stack of rank \d \(pid \d+\):\n", done.stderr)
    assert "MPI_Recv" in first and "pause" in second and "MPI_Recv" not in second


def test_only_the_chosen_rank_runs_under_gdb_and_joins_its_job(gdb):
    commands = "break main\nrun\nshow environment PMI_RANK\ncontinue\n"
    done = run(MPIRUN, "-n", 3, "--gdb", 1, RANK, text=commands, variables=TRACED)
    assert done.stdout.count("Breakpoint 1, main") == 1
    assert "PMI_RANK = 1" in done.stdout and "size 3, sum 3" in done.stdout


def test_ctrl_c_at_gdbs_prompt_spares_the_other_ranks(gdb):
    pid, terminal = pty.fork()
    if pid == 0:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
        words = [MPIRUN, "--timeout", "60", "-n", "2", "--gdb", "1", RANK]
        os.execve(MPIRUN, words, os.environ | TRACED | {"TERM": "dumb"})
    for typed, awaited in [(b"", b"(gdb) "), (b"\x03", b"Quit"), (b"run\n", b"size 2, sum 1")]:
        os.write(terminal, typed)
        seen = b""
        while awaited not in seen:
            seen += os.read(terminal, 1000)
    os.write(terminal, b"quit\n")
    assert os.waitpid(pid, 0)[1] == 0
    os.close(terminal)


def test_a_rank_under_gdb_keeps_its_arguments_and_its_status(gdb):
    words = ["a b", "", "$HOME `id` *", 'it\'s\n"so"', ">file"]
    command = ["sh", "-c", 'printf "<%s>" "$@"; exit 7', "sh", *words]
    done = run(MPIRUN, "-n", 1, "--gdb", 0, *command, text="run\n", status=7)
    assert "".join(f"<{word}>" for word in words) in done.stdout


@pytest.mark.parametrize(
    "flags, status, words",
    [
        ("--gdb 2", 2, "a rank from 0 to 1, not 2"),
        ("--gdb 0", 127, "not on PATH"),
        ("--get-stack-traces --timeout 60", 0, "no effect without gdb"),
    ],
)
def test_what_gdb_cannot_do_is_said_at_the_start(flags, status, words):
    command = [MPIRUN, "-n", 2, *flags.split(), "/bin/true"]
    assert words in run(*command, variables={"PATH": ""}, status=status).stderr
