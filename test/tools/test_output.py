"""How the ranks' output reaches mpirun's."""

# variants: default asan

import os
import pty
import random
import select
import signal
import subprocess
import time
import tty
from contextlib import contextmanager

import pytest
from support.staged import MPIRUN, run


def shell(ranks, script, *flags, **options):
    return run(MPIRUN, "--timeout", 50, "-n", ranks, *flags, "sh", "-c", script, **options)


@contextmanager
def running(script, *flags, terminal=False):
    """Yields a job of two ranks, and the far end of its output."""
    reader, writer = pty.openpty() if terminal else os.pipe()
    if terminal:
        tty.setraw(writer)
    command = [MPIRUN, "--timeout", "50", "-n", "2", *flags, "sh", "-c", script]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=writer, bufsize=0) as job:
        os.close(writer)
        try:
            yield job, reader
        finally:
            job.kill()
            os.close(reader)


def expect(reader, wanted):
    seen = b""
    while len(seen) < len(wanted) and select.select([reader], [], [], 30)[0]:
        seen += os.read(reader, len(wanted) - len(seen)) or b"(the end)"
    assert seen == wanted


@pytest.mark.parametrize("stream, redirection", [("stdout", ""), ("stderr", ">&2")])
def test_lines_written_in_pieces_come_whole(stream, redirection):
    line = "for piece in 1 2 3; do printf $PMI_RANK; sleep 0.0$((7 - 2 * PMI_RANK)); done; echo"
    done = shell(3, f"for line in 1 2; do {line}; done {redirection}")
    assert sorted(getattr(done, stream).split("\n")) == ["", *sorted(["000", "111", "222"] * 2)]


@pytest.mark.parametrize("length, count", [(999, 1000), (3_000_000, 2)])
def test_lines_of_any_length_come_whole_and_in_order(length, count):
    program = f"""BEGIN {{ for (s = r; length(s) < {length};) s = s s; s = substr(s, 1, {length})
                          for (i = 0; i < {count}; i++) print s, i }}"""
    lines = shell(3, f"awk -v r=$PMI_RANK '{program}'").stdout.splitlines()
    for rank in "012":
        own = [line for line in lines if line[0] == rank]
        assert own == [f"{rank * length} {i}" for i in range(count)]
    assert len(lines) == 3 * count


def test_a_line_that_a_full_buffer_cut_holds_nobody_up():
    script = """if [ $PMI_RANK = 0 ]; then head -c 4096 /dev/zero; read -r _; echo
                else sleep 0.2; echo other; fi"""
    with running(script) as (job, output):
        expect(output, b"other\n")
        job.stdin.close()
        expect(output, bytes(4096) + b"\n")


def test_one_ranks_bytes_pass_unchanged(tmp_path):
    data = random.Random(1).randbytes(300_000) + b"no line end"
    (tmp_path / "in").write_bytes(data)
    run("sh", "-c", f"{MPIRUN} -n 2 cat <in >out", directory=tmp_path)
    assert (tmp_path / "out").read_bytes() == data


def test_unfinished_last_lines_are_kept_apart():
    assert shell(2, "printf end").stdout == "end\nend"


@pytest.mark.parametrize("ranks", [1, 2])
def test_each_line_can_be_tagged(ranks):
    done = shell(ranks, "printf 'a\\n\\n'; echo b >&2", "--tag-output")
    expected = [f"[1,{rank}]<stdout>:{text}" for rank in range(ranks) for text in ("", "a")]
    assert sorted(done.stdout.splitlines()) == expected
    assert sorted(done.stderr.splitlines()) == [f"[1,{rank}]<stderr>:b" for rank in range(ranks)]


def test_both_streams_keep_their_order_in_one_file_and_the_verdict_comes_last():
    script = "[ $PMI_RANK = 0 ] || { echo 1; echo 2 >&2; echo 3; exit 5; }"
    done = run("sh", "-c", f"{MPIRUN} -n 2 sh -c '{script}' 2>&1", status=5)
    assert done.stdout.startswith("1\n2\n3\nmpirun: rank 1 ")


def test_a_prompt_is_shown_before_its_answer_is_read():
    script = '[ $PMI_RANK = 1 ] || { printf "name? "; read -r name; echo "$name"; }'
    with running(script, "--tag-output") as (job, output):
        expect(output, b"[1,0]<stdout>:name? ")
        job.stdin.write(b"me\n")
        expect(output, b"me\n")


def test_on_a_terminal_ranks_see_one_and_a_prompt_holds_nobody_up_for_long(tmp_path):
    os.mkfifo(tmp_path / "go")
    script = f"""[ -t 1 ] || exit; if [ $PMI_RANK = 0 ]; then printf "name? "; exec cat; fi
                 exec cat {tmp_path}/go"""
    with running(script, terminal=True) as (_, output):
        expect(output, b"name? ")
        (tmp_path / "go").write_text("other\n")
        expect(output, b"\nother\n")


def test_output_from_a_ranks_last_child_is_awaited():
    assert shell(2, "(sleep 0.1; echo late) &").stdout == "late\n" * 2


@pytest.mark.parametrize("terminal", [False, True])
def test_output_of_a_process_that_outlives_mpirun_is_not_lost(tmp_path, terminal):
    os.mkfifo(tmp_path / "go")
    with running(f"[ $PMI_RANK = 0 ] || cat {tmp_path}/go &", terminal=terminal) as (job, output):
        assert job.wait(30) == 0
        (tmp_path / "go").write_text("late\n")
        expect(output, b"late\n")


def test_a_slow_reader_loses_nothing():
    done = run("sh", "-c", f"{MPIRUN} -n 2 seq 13000 | (sleep 1.2; wc -l)")
    assert done.stdout == "26000\n"


def test_a_reader_that_leaves_ends_the_job():
    done = run("bash", "-c", f"set -o pipefail; {MPIRUN} -n 2 yes | head -n 1", status=141)
    assert done.stdout == "y\n"


def test_a_stalled_reader_does_not_keep_mpirun_from_ending(tmp_path):
    with running(f"seq 10000; touch {tmp_path}/$PMI_RANK; exec sleep 100") as (job, _):
        while len(list(tmp_path.iterdir())) < 2:
            time.sleep(0.01)
        job.terminate()
        assert job.wait(30) == 128 + signal.SIGTERM


def test_lost_output_is_a_failure():
    done = run("sh", "-c", f"{MPIRUN} -n 2 echo >/dev/full", status=1)
    assert done.stderr == "mpirun: cannot write the ranks' output: No space left on device\n"
