"""mpirun on one host."""

# variants: default asan

import os
import pty
import re
import select
import shutil
import signal
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import pytest
from support.staged import BUILD, MPIRUN, PREFIX, run

RANK = BUILD / "test/tools/programs/rank"
PROCESSORS = sorted(os.sched_getaffinity(0))
HAS_HWLOC = "#define HAVE_HWLOC" in (BUILD / "config.h").read_text()
SHOW_PROCESSORS = "echo $PMI_RANK $(grep Cpus_allowed_list /proc/self/status | cut -f2)"


def mpirun(*arguments, **options):
    return run(MPIRUN, *arguments, **options)


def shell(ranks, script, *flags, **options):
    return mpirun("-n", ranks, *flags, "sh", "-c", script, **options)


def lines(done):
    return sorted(done.stdout.splitlines())


def only_line(done):
    assert len(done.stderr.splitlines()) == 1, done.stderr
    return done.stderr


@contextmanager
def started(ranks, *command):
    """Yields mpirun once each rank has printed a pid. Afterwards all those must have ended."""
    arguments = [MPIRUN, "--timeout", "60", "-n", str(ranks), *command]
    with subprocess.Popen(arguments, stdout=subprocess.PIPE, text=True) as job:
        try:
            processes = [os.pidfd_open(int(job.stdout.readline())) for _ in range(ranks)]
            yield job
            for process in processes:
                assert select.select([process], [], [], 20)[0], "a process outlived mpirun"
                os.close(process)
        finally:
            job.kill()


@pytest.mark.parametrize(
    "flags", ["-n 3", "-np 3", "--np=3 --oversubscribe --allow-run-as-root --"]
)
def test_ranks_form_one_job_and_mpirun_says_nothing(flags):
    done = run(PREFIX / "bin/mpiexec", *flags.split(), RANK)
    assert (done.stdout, done.stderr) == ("size 3, sum 3\n", "")


@pytest.mark.parametrize(
    "flags",
    [
        "-c 2 --map-by core --rank-by core --bind-to CORE -q --prefix /opt/openmpi --noprefix",
        "-N 2 --map-by socket --bind-to-core --report-state-on-timeout --prtemca plm ssh",
        "--map-by ppr:2:node:PE=1 --use-hwthread-cpus --pmixmca gds hash --omca pml ob1",
        "-np 2 --map-by node:OVERSUBSCRIBE --bind-to-socket --stdin 0 -am /dev/null",
    ],
)
@pytest.mark.skipif(not HAS_HWLOC, reason="built without hwloc")
def test_open_mpis_usual_options_run_in_silence(flags):
    done = mpirun(*flags.split(), RANK)
    assert (done.stdout, done.stderr) == ("size 2, sum 1\n", "")


def test_an_option_that_is_only_for_show_is_ignored_with_a_warning():
    done = mpirun("-n", 1, "--display-allocation", "echo", "a")
    assert done.stdout == "a\n" and "--display-allocation has no effect" in only_line(done)


def test_ranks_have_the_variables_that_scripts_for_open_mpi_read():
    names = ["RANK", "LOCAL_RANK", "NODE_RANK", "SIZE", "LOCAL_SIZE"]
    done = shell(2, "echo" + "".join(f" $OMPI_COMM_WORLD_{name}" for name in names))
    assert lines(done) == ["0 0 0 2 2", "1 1 1 2 2"]


def test_input_can_be_withheld_and_errors_merged_with_the_output():
    done = shell(1, "cat; echo b >&2", "--stdin", "none", "--output", "TAG,merge", text="a\n")
    assert (done.stdout, done.stderr) == ("[1,0]<stderr>:b\n", "")


def test_72_ranks_need_no_flags():
    assert mpirun("-n", 72, RANK).stdout == f"size 72, sum {sum(range(72))}\n"


def test_a_low_limit_on_files_holds_for_the_ranks_but_not_for_mpirun():
    done = run("sh", "-c", f"ulimit -Sn 20; exec {MPIRUN} -n 40 bash -c 'ulimit -Sn'")
    assert lines(done) == ["20"] * 40


def test_running_out_of_files_is_reported():
    done = run("sh", "-c", f"ulimit -n 20; exec {MPIRUN} -n 40 sleep 100", status=1)
    assert "cannot start rank" in only_line(done)


def test_the_default_is_a_rank_for_each_allowed_processor():
    assert len(lines(mpirun("echo"))) == len(PROCESSORS)
    assert len(lines(run("taskset", "-c", PROCESSORS[0], MPIRUN, "echo"))) == 1


def test_colons_join_programs_into_one_job():
    done = mpirun("-n", 1, RANK, "application", ":", "-n", 2, RANK, "application")
    expected = ["rank 0, application 0", "rank 1, application 1", "rank 2, application 1"]
    assert lines(done) == [*expected, "size 3, sum 3"]


def test_arguments_after_the_program_are_its_own():
    assert mpirun("-n", 1, "printf", "%s|", "-n", "a b", "", "--help").stdout == "-n|a b||--help|"


def test_a_program_is_found_in_the_working_directory():
    assert mpirun("-n", 2, RANK.name, directory=RANK.parent).stdout == "size 2, sum 1\n"


def test_options_set_variables_and_others_are_inherited():
    flags = ["--mca", "btl", "^sm", "-x", "A=b=c", "-x", "B", "--bind-to", "core"]
    script = "echo $TERN_MCA_btl $A $B $C ${HWLOC_PLUGINS_PATH-unset}"
    done = shell(2, script, *flags, variables={"B": "2", "C": "3", "TERN_MCA_btl": "self"})
    assert lines(done) == ["^sm b=c 2 3 unset"] * 2


def test_a_variable_holds_from_its_program_on():
    show = ["-n", 1, "sh", "-c", "echo $PMI_RANK $A ${B-unset}"]
    done = mpirun("-x", "A=1", *show, ":", "-x", "B=2", *show, ":", "-x", "A=3", *show)
    assert lines(done) == ["0 1 unset", "1 1 2", "2 3 2"]


def test_input_reaches_only_rank_0_byte_for_byte(tmp_path):
    text = "".join(map(chr, range(256))) * 1000
    shell(3, "cat >$PMI_RANK", text=text, directory=tmp_path)
    received = [(tmp_path / name).read_bytes() for name in "012"]
    assert received == [text.encode("latin-1"), b"", b""]


def test_closed_standard_streams_do_no_harm():
    run("sh", "-c", f"exec {MPIRUN} -n 2 {RANK} <&- >&- 2>&-")


def test_an_ignored_sigchld_loses_no_status():
    run("env", "--ignore-signal=CHLD", MPIRUN, "-n", 2, "false", status=1)


@pytest.mark.parametrize(
    "behaviour, status, words",
    [
        ("exit 3", 3, "exited with status 3"),
        ("exit 0", 1, "without calling MPI_Finalize"),
        ("raise 9", 137, "signal 9"),
        ("abort 7", 7, "code 7"),
        ("abort 0", 0, "code 0"),
        ("abort -1", 255, "code -1"),
        ("abort 256", 1, "code 256"),
    ],
)
def test_the_first_failure_ends_the_job_and_names_the_rank(behaviour, status, words):
    done = mpirun("-n", 3, RANK, *behaviour.split(), status=status)
    line = only_line(done)
    assert "rank 2" in line and words in line


def test_abort_flushes_standard_output():
    assert mpirun("-n", 2, RANK, "abort", 5, status=5).stdout == "last words"


def test_all_ranks_may_skip_finalize_together():
    assert mpirun("-n", 3, RANK, "all_exit").stdout == "size 3, sum 3\n"


@pytest.mark.parametrize("leave, join", [("exit", "sleep 0.2;"), ("sleep 0.2; exit", "")])
def test_a_rank_that_never_joins_ends_the_job(leave, join):
    done = shell(3, f"if [ $PMI_RANK = 1 ]; then {leave}; fi; {join} exec {RANK}", status=1)
    assert "rank 1 exited while others wait" in only_line(done)


def test_a_failure_after_finalize_lets_the_others_finish():
    done = shell(2, f"{RANK}; [ $PMI_RANK = 0 ] || exit 4; sleep 0.2; echo finished", status=4)
    assert done.stdout.endswith("finished\n")


def test_ranks_that_are_not_mpi_programs_end_in_their_own_time():
    assert lines(shell(2, "sleep 0.$((2 * PMI_RANK)); echo $PMI_RANK")) == ["0", "1"]


def test_a_script_may_run_mpi_programs_in_turn():
    assert lines(shell(3, f"{RANK} && {RANK}")) == ["size 3, sum 3"] * 2


def test_two_mpi_programs_at_once_in_one_rank_are_refused():
    done = shell(1, f"{RANK} hang | (read pid; {RANK})", status=1)
    assert "rank 0 started a second MPI program" in done.stderr


def test_a_forked_child_cannot_abort_the_job():
    assert mpirun("-n", 2, RANK, "child_aborts", 9).stdout == "size 2, sum 1\n"


def test_mpirun_nests_in_a_rank_that_is_a_script():
    assert lines(mpirun("-n", 2, MPIRUN, "-n", 3, RANK)) == ["size 3, sum 3"] * 2


@pytest.mark.parametrize("request_text", ["echo cmd=spawn", "echo cmd=barrier_in", "printf %3000s"])
def test_a_request_that_is_not_served_ends_the_job(request_text):
    done = mpirun("-n", 1, "bash", "-c", f"{request_text} >&$PMI_FD; sleep 100", status=1)
    assert "rank 0 sent a PMI request" in only_line(done)


def test_a_plain_pmi_client_is_served():
    talk = {
        "cmd=init pmi_version=1 pmi_subversion=1": "cmd=response_to_init rc=0",
        "cmd=get_maxes": "vallen_max=1024",
        "cmd=get_appnum": "appnum=0",
        "cmd=get_universe_size": f"size={len(PROCESSORS)}",
        "cmd=get_my_kvsname": "kvsname=tern-",
        "cmd=get key=PMI_process_mapping": "value=(vector,(0,1,1))",
        "cmd=put key=k value=old": "rc=0",
        "cmd=put key=k value=new": "rc=0",
        f"cmd=put key=k value={'x' * 1024}": "rc=1",
        "cmd=barrier_in": "cmd=barrier_out",
        "cmd=get key=k": "value=new",
        "cmd=finalize": "cmd=finalize_ack",
    }
    script = 'for line; do echo "$line" >&$PMI_FD; read -ru $PMI_FD reply; echo "$reply"; done'
    replies = mpirun("-n", 1, "bash", "-c", script, "-", *talk).stdout.splitlines()
    for expected, reply in zip(talk.values(), replies, strict=True):
        assert expected in reply


@pytest.mark.parametrize("flags, limit", [([], "1"), (["--timeout", 1], "1000")])
def test_a_timeout_ends_the_job(flags, limit):
    done = mpirun(*flags, "-n", 2, RANK, "hang", status=124, variables={"MPIEXEC_TIMEOUT": limit})
    assert done.stderr.startswith("mpirun: timed out after 1 s")


def test_what_ranks_wait_for_is_printed_on_request_and_at_the_timeout():
    waiting = "receive from rank 1, tag 42"
    with started(2, RANK, "receive", "42") as job:
        assert waiting in mpirun("--pending", job.pid).stdout
        job.kill()
    assert waiting in mpirun("-n", 2, "--timeout", 2, RANK, "receive", 42, status=124).stderr


@pytest.mark.parametrize("wrapper", [[], ["sh", "-c", 'sh -c \'"$0" "$@"; :\' "$0" "$@"; :']])
def test_no_rank_outlives_a_killed_mpirun(wrapper):
    with started(3, *wrapper, RANK, "hang") as job:
        job.kill()


def test_no_plain_program_outlives_a_killed_mpirun():
    with started(2, "sh", "-c", "echo $$; exec sleep 100") as job:
        job.kill()


def test_a_failed_job_leaves_no_descendants_even_if_they_ignore_sigterm():
    script = "[ $PMI_RANK = 0 ] || trap '' TERM; sleep 100 & echo $!; wait"
    with started(2, "sh", "-c", script) as job:
        job.terminate()
        assert job.wait(20) == 128 + signal.SIGTERM


@pytest.mark.parametrize(
    "name", "HUP INT QUIT TERM USR1 USR2 ABRT ALRM CONT URG XCPU RTMIN".split()
)
def test_signals_are_forwarded_as_they_are(name):
    script = f"trap 'echo caught; kill $!; exit 0' {name}; sleep 100 & echo $$; wait"
    with started(2, "env", "--default-signal", "sh", "-c", script) as job:
        job.send_signal(signal.Signals[f"SIG{name}"])
        assert job.stdout.read() == "caught\n" * 2


def test_a_job_is_stopped_and_continued_as_one():
    command = [MPIRUN, "--timeout", "60", "-n", "2", "sh", "-c", "echo $$; exec sleep 100"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, process_group=0) as job:
        try:
            pids = [job.pid, int(job.stdout.readline()), int(job.stdout.readline())]
            for number, state in ((signal.SIGTSTP, "T"), (signal.SIGCONT, "S")):
                job.send_signal(number)
                deadline = time.monotonic() + 20
                while {Path(f"/proc/{pid}/stat").read_text().split()[2] for pid in pids} != {state}:
                    assert time.monotonic() < deadline
                    time.sleep(0.01)
        finally:
            job.kill()


@pytest.mark.parametrize("transports", ["self,sm", "self,tcp"])
def test_tern_handles_ignores_and_blocks_no_signal(transports):
    done = mpirun("-n", 2, "--mca", "btl", transports, RANK, "signals")
    alone = run(RANK, "signals").stdout.split()[0]
    assert lines(done) == [alone] * 4 + ["size 2, sum 1"]


@pytest.mark.parametrize("transports", ["self,sm", "self,tcp"])
def test_a_rank_may_fork_while_it_receives(transports):
    assert mpirun("-n", 2, "--mca", "btl", transports, RANK, "fork").stdout == "size 2, sum 1\n"


def test_several_jobs_run_at_once():
    with started(2, RANK, "hang") as first, ThreadPoolExecutor() as pool:
        jobs = pool.map(lambda ranks: mpirun("-n", ranks, RANK, "fork").stdout, [2, 3, 4])
        assert list(jobs) == ["size 2, sum 1\n", "size 3, sum 3\n", "size 4, sum 6\n"]
        assert first.poll() is None
        first.kill()


def test_each_program_may_have_its_own_directory(tmp_path):
    (tmp_path / "a b").mkdir()
    (tmp_path / "a b/show").symlink_to(shutil.which("printenv"))
    physical = ["-n", 1, "readlink", "/proc/self/cwd"]
    done = mpirun(
        *["-n", 1, "-wdir", "a b", "./show", "PWD", ":", *physical, ":", "-wdir", "/", *physical],
        directory=tmp_path,
    )
    assert lines(done) == ["/", f"{tmp_path}", f"{tmp_path}/a b"]


def test_flags_set_their_parameters(tmp_path):
    script = "echo $TERN_MCA_pml_summary $TERN_MCA_pml_no_buffering $TERN_MCA_pml_trace_file"
    done = shell(1, script, "--summary", "--no-buffering", "--trace", "t.json", directory=tmp_path)
    assert done.stdout == f"true true {tmp_path}/t.json\n"


def test_rank_0_reads_the_terminal_and_ctrl_c_ends_the_job():
    script = '[ $PMI_RANK = 1 ] || { read -r word; echo "got $word"; }; exec sleep 100'
    pid, terminal = pty.fork()
    if pid == 0:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
        os.execl(MPIRUN, MPIRUN, "--timeout", "20", "-n", "2", "sh", "-c", script)
    os.write(terminal, b"hello\n")
    seen = b""
    while b"got hello" not in seen:
        seen += os.read(terminal, 100)
    os.write(terminal, b"\x03")
    assert os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]) == 128 + signal.SIGINT
    os.close(terminal)


def test_ranks_are_unbound_by_default_so_threads_may_use_every_processor():
    mine = run("sh", "-c", SHOW_PROCESSORS).stdout.strip()
    for flags in ([], ["--bind-to", "none"]):
        assert lines(shell(2, SHOW_PROCESSORS, *flags)) == [f"0 {mine}", f"1 {mine}"]


@pytest.mark.skipif(not HAS_HWLOC, reason="built without hwloc")
@pytest.mark.skipif(PROCESSORS[:2] != [0, 1], reason="needs processors 0 and 1")
@pytest.mark.parametrize(
    "machine, mask, unit, expected",
    [
        ("core:2 pu:1", "0,1", "core", ["0", "1", "0"]),
        ("core:2 pu:1", "1", "core", ["1", "1", "1"]),
        ("core:1 pu:2", "0,1", "core:overload-allowed", ["0-1", "0-1", "0-1"]),
        ("core:1 pu:2", "1", "core", ["1", "1", "1"]),
        ("core:1 pu:2", "0,1", "hwthread", ["0", "1", "0"]),
        ("package:1 core:2 pu:1", "0,1", "package", ["0-1", "0-1", "0-1"]),
    ],
)
def test_binding_wraps_round_within_the_inherited_mask(machine, mask, unit, expected):
    command = [MPIRUN, "-n", 3, "--bind-to", unit, "sh", "-c", SHOW_PROCESSORS]
    variables = {"HWLOC_SYNTHETIC": machine, "HWLOC_THISSYSTEM": "1"}
    done = run("taskset", "-c", mask, *command, variables=variables)
    assert lines(done) == [f"{rank} {place}" for rank, place in enumerate(expected)]


@pytest.mark.skipif(not HAS_HWLOC, reason="built without hwloc")
@pytest.mark.skipif(PROCESSORS[:2] != [0, 1], reason="needs processors 0 and 1")
@pytest.mark.parametrize(
    "flags, expected",
    [
        ("--npersocket 2", ["0", "0", "1", "1"]),
        ("--map-by socket -n 3", ["0", "1", "0"]),
        ("--map-by socket --bind-to none", ["0-1", "0-1"]),
        ("--map-by core", ["0-1", "0-1"]),
        ("--map-by slot:PE=2", ["0-1"]),
        ("--cpus-per-rank 1", ["0", "1"]),
    ],
)
def test_a_mapping_counts_and_binds_ranks(flags, expected):
    command = [MPIRUN, *flags.split(), "sh", "-c", SHOW_PROCESSORS]
    variables = {"HWLOC_SYNTHETIC": "package:2 core:1 pu:1", "HWLOC_THISSYSTEM": "1"}
    done = run("taskset", "-c", "0,1", *command, variables=variables)
    assert lines(done) == [f"{rank} {place}" for rank, place in enumerate(expected)]


@pytest.mark.parametrize("launcher", [MPIRUN, BUILD / "test/tools/mpirun_without_hwloc"])
def test_binding_works_on_this_machine_and_is_reported(launcher):
    flags = ["-n", len(PROCESSORS), "--bind-to", "hwthread", "--report-bindings"]
    done = run(launcher, *flags, "sh", "-c", SHOW_PROCESSORS)
    assert sorted(int(line.split()[1]) for line in lines(done)) == PROCESSORS
    reported = re.findall(r"rank (\d+) on \S+ is bound to hwthread: processors (.*)", done.stderr)
    assert sorted(map(" ".join, reported)) == lines(done)


def test_without_hwloc_a_larger_unit_keeps_the_mask_and_says_so():
    flags = ["-n", 1, "--bind-to", "numa", "sh", "-c", SHOW_PROCESSORS]
    done = run(BUILD / "test/tools/mpirun_without_hwloc", *flags)
    assert done.stdout == shell(1, SHOW_PROCESSORS).stdout and "needs hwloc" in only_line(done)


def test_an_unbound_rank_is_reported_too():
    done = shell(1, SHOW_PROCESSORS, "--report-bindings")
    assert only_line(done).endswith(f"is not bound: processors {done.stdout.split()[1]}\n")


@pytest.mark.parametrize(
    "arguments, status, words",
    [
        ("", 2, "no program"),
        ("-n 2 true :", 2, "no program"),
        ("-n", 2, "-n needs N"),
        ("-n 0 true", 2, "not '0'"),
        ("-n 2x true", 2, "not '2x'"),
        ("-n 99999999999 true", 2, "not '99999999999'"),
        ("--mca btl", 2, "--mca needs NAME VALUE"),
        ("--mca a=b c true", 2, "TERN_MCA_a=b"),
        ("--timeout soon true", 2, "not 'soon'"),
        ("--bind-to moon true", 2, "not 'moon'"),
        ("--map-by moon true", 2, "not 'moon'"),
        ("--map-by ppr true", 2, "ppr needs a whole number"),
        ("--map-by ppr:2 true", 2, "ppr:N: and then node"),
        ("--map-by core:PE=0 true", 2, "PE needs a whole number"),
        ("--map-by core:INHERIT true", 2, "'INHERIT' is not offered"),
        ("--map-by :PE=2 --bind-to numa true", 2, "cannot be bound to numa"),
        ("--rank-by moon true", 2, "not 'moon'"),
        ("--rank-by core:moon true", 2, "'moon' is not offered"),
        ("--bind-to core:if-supported,moon true", 2, "'moon' is not offered"),
        ("-N x true", 2, "-N needs a whole number"),
        ("-N 1 true : -N 2 true", 2, "one mapping"),
        ("--bind-to core true : --bind-to none true", 2, "one binding"),
        ("--stdin all true", 2, "not 'all'"),
        ("--output xml true", 2, "not 'xml'"),
        ("-disable-auto-cleanup true", 2, "is not offered; a job ends"),
        ("- true", 2, "unknown option '-'"),
        ("--frobnicate true", 2, "unknown option '--frobnicate'"),
        ("-n 2 -wdir /absent true", 126, "cannot enter '/absent'"),
        ("--pending me", 2, "not 'me'"),
        ("--trace= true", 2, "--trace names no file"),
        ("-n 4 no-such-program", 127, "cannot run 'no-such-program'"),
        ("-n 4 /dev/null", 126, "Permission denied"),
    ],
)
def test_a_mistake_gets_one_clear_line(arguments, status, words):
    assert words in only_line(mpirun(*arguments.split(), status=status))


def test_help_and_version():
    assert "--bind-to UNIT" in mpirun("--help").stdout
    assert re.fullmatch(r"mpirun \(Tern\) [\d.]+\n", mpirun("--version").stdout)


@pytest.mark.parametrize("numbers", ["$(seq 3 20) 99 100 200", "${TERN_LIFELINE_FD%:*}"])
def test_a_wrapper_may_keep_its_output_on_any_low_descriptor(numbers):
    script = f'for n in {numbers}; do eval "exec $n>&1"; done; exec {RANK}'
    assert mpirun("-n", 2, "bash", "-c", script).stdout == "size 2, sum 1\n"
