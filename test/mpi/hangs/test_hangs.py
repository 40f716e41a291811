"""Deadlocks are reported, slow ranks never are, and a job says what it waits for."""

# variants: default asan tsan
# timeout: 300
# ThreadSanitizer's own thread keeps a deadlocked job from being ended.
# select tsan: thread and not hides_no_deadlock

import os
import re
import shutil
import signal
import subprocess
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest
from support.launchers import why_unusable
from support.reports import DEADLOCKED, report_of, views_in
from support.staged import BUILD, MPIRUN, SOURCE, run

STUCK, SLOW, HURRIED = (
    BUILD / "test/mpi/hangs/programs" / name for name in ("stuck", "slow", "hurried")
)
ENDED_IN_ORDER, TIMED_OUT = 42, 124
VARIANT = os.environ["TERN_VARIANT"]
only_default = pytest.mark.skipif(VARIANT != "default", reason="a sanitizer adds nothing to this")

HYDRA = ["mpiexec.hydra", "-launcher", "fork", "-localhost", "127.0.0.1"]
OPEN_MPI = ["mpirun.openmpi", "--allow-run-as-root", "--oversubscribe"]
TWO_HOSTS = ["env", "-u", "TERN_MCA_mpi_shared_heap"]  # only Tern's mpirun can honour it
TWO_HOSTS += [SOURCE / "test/support/twohost", "mpiexec.hydra", "-hosts", "hostA:2,hostB:1"]
TCP = "--mca btl self,tcp --mca btl_tcp_if_include lo"


def mpirun(ranks, scene, options="", program=STUCK):
    return (MPIRUN, "-n", ranks, *options.split(), program, scene)


def slow(ranks, scene, options=""):
    return mpirun(ranks, scene, options, SLOW)


def job(*commands):
    """Marks a test with its jobs. They mostly sleep, so `done` runs many at once."""
    names = [str(command[-1]) for command in commands]
    return pytest.mark.parametrize("done", commands, indirect=True, ids=names)


@pytest.fixture(scope="module")
def jobs(request):
    chosen = [item for item in request.session.items if "done" in item.fixturenames]
    commands = dict.fromkeys(item.callspec.params["done"] for item in chosen)
    with ThreadPoolExecutor(12) as pool:
        yield {
            command: pool.submit(run, *command, status=None)
            for command in commands
            if VARIANT == "default" or command[0] in (MPIRUN, STUCK)
        }


@pytest.fixture
def done(request, jobs):
    if request.param not in jobs:
        pytest.skip("other launchers run in the default variant")
    for name in ("mpiexec.hydra", "mpirun.openmpi"):
        if name in request.param and (reason := why_unusable(name)):
            pytest.skip(reason)
    result = jobs[request.param].result()
    if result.returncode == 77:
        pytest.skip(result.stderr.strip())
    return result


# ---- Deadlocks ----


@job(mpirun(3, "ring"), (*HYDRA, "-n", 3, STUCK, "ring"), (*OPEN_MPI, "-n", 3, STUCK, "ring"))
def test_a_deadlock_names_each_call_peer_tag_and_communicator_then_the_cycle(done):
    report = report_of(done)
    assert views_in(report) == {
        rank: f"is in MPI_Recv\n  waiting: receive from rank {(rank + 1) % 3}, tag 5, "
        "on MPI_COMM_WORLD, 4 bytes\n"
        for rank in range(3)
    }
    assert "cycle: rank 0 -> rank 1 -> rank 2 -> rank 0\n" in report


@job(mpirun(3, "ring"))
def test_what_the_ranks_printed_is_not_lost(done):
    assert sorted(done.stdout.splitlines()) == [f"rank {rank} got this far" for rank in range(3)]


@job(mpirun(2, "after_computing"), mpirun(2, "threaded_after_computing"))
def test_the_progress_thread_hides_no_deadlock(done):
    assert "cycle: rank 0 -> rank 1 -> rank 0\n" in report_of(done)


@job(mpirun(2, "odd_name"))
def test_a_name_cannot_forge_a_line_or_move_the_cursor(done):
    report = report_of(done)
    assert "on a\\nrank 9 is\\x1b[2J," in report and "\x1b" not in report


@job(mpirun(20, "ring"))
def test_a_long_cycle_is_cut_short(done):
    assert " -> rank 15 -> 4 more -> rank 0\n" in report_of(done)


@job((STUCK, "ring"))
def test_a_lone_rank_that_waits_for_itself_is_deadlocked(done):
    assert "cycle: rank 0 -> rank 0\n" in report_of(done)


@job(mpirun(8, "every_call"))
def test_every_kind_of_blocking_call_is_seen_and_named(done):
    views = views_in(report_of(done))
    calls = "Waitall Waitany Probe Mprobe Allreduce Wait Sendrecv Finalize".split()
    assert [views[rank].split()[2] for rank in range(8)] == [f"MPI_{call}" for call in calls]
    assert "waiting: receive from rank 2, tag 1," in views[0]
    assert "pending: receive from rank 3, tag 2," in views[0]
    assert views[1].count("pending: receive") == 2
    assert "waiting: probe for any rank, any tag, on MPI_COMM_WORLD" in views[2]
    assert "waiting: probe for rank 4, tag 9, on MPI_COMM_WORLD" in views[3]
    assert "for a collective, on MPI_COMM_WORLD" in views[4]
    assert "for a collective, on MPI_COMM_WORLD" in views[5]


@job(mpirun(3, "unread_broadcast"))
def test_a_root_waits_for_the_rank_that_does_not_read_its_broadcast(done):
    report = report_of(done)
    assert "waiting: data to be read by rank 1, for a collective" in views_in(report)[0]
    assert "waiting: receive from rank 0, for a collective" in views_in(report)[2]
    assert "cycle: rank 0 -> rank 1 -> rank 0\n" in report


@job(mpirun(3, "wrong_source"))
def test_waiting_for_a_rank_in_finalize_is_a_deadlock(done):
    report = report_of(done)
    assert "cycle: rank 0 -> rank 1 (in MPI_Finalize) -> rank 0\n" in report
    assert "rank 2 sent tag 7; you wait for rank 1\n" in report


@job(mpirun(2, "wrong_comm"))
def test_peers_are_ranks_of_the_communicator_which_has_its_name(done):
    views = views_in(report_of(done))
    assert "from rank 0 (world rank 1), tag 3, on an unnamed communicator of size 2" in views[0]
    assert "world rank 1 sent tag 3 on another communicator" in views[0]
    assert "send to rank 1 (world rank 0), tag 4, on halo, 8 bytes\n    it is synchr" in views[1]


@job(mpirun(2, "many_sends", "--mca pml_ob1_unexpected_budget 64k"), mpirun(2, "long_sends"))
def test_the_budget_is_blamed_exactly_when_it_is_the_cause(done):
    report = report_of(done)
    assert ("budget for unexpected data" in report) == (done.args[-1] == "many_sends")
    assert ("too long to be buffered" in report) == (done.args[-1] == "long_sends")


@job(mpirun(2, "threads_all_wait", "--timeout 3" if VARIANT == "tsan" else ""))
def test_threads_that_all_wait_or_join_are_deadlocked_and_each_is_named(done):
    # TSan starts a thread of its own beside the program's first, which might be able to help.
    view = views_in(done.stderr if VARIANT == "tsan" else report_of(done))[0]
    assert "ThreadSanitizer" not in done.stderr
    assert sorted(re.findall(r"is in (\w+)", view)) == ["MPI_Probe", "MPI_Recv"]


@job(mpirun(2, "buffered_unreceived"))
def test_detaching_a_buffer_whose_message_nobody_wants_is_a_deadlock(done):
    view = views_in(report_of(done))[0]
    assert view.startswith("is in MPI_Buffer_detach\n  pending: send to rank 1, tag 6,")


@job(mpirun(2, "file_write_alone"))
def test_a_collective_write_that_a_rank_skips_is_a_deadlock(done):
    report = report_of(done)
    assert re.match(r"is in MPI_File_write_at_all\n.* on .*hangs-", views_in(report)[0])
    assert "cycle: rank 0 -> rank 1 -> rank 0\n" in report


@job(mpirun(2, "file_iwrite_alone"))
def test_so_is_a_nonblocking_one_beside_idle_workers(done):
    report = report_of(done)
    assert re.match(r"is in MPI_Wait\n.* on .*hangs-", views_in(report)[0])
    assert "cycle: rank 0 -> rank 1 -> rank 0\n" in report


@job(mpirun(2, "with_spent_actors"))
def test_timers_and_children_that_are_over_do_not_keep_a_job_alive(done):
    report_of(done)


# ---- Deadlocks in which something could still act ----


def wait_out(command):
    """Lets the job go on for a while after its report, and then signals it."""
    pipe = subprocess.PIPE
    words = [str(word) for word in command]
    with subprocess.Popen(words, stdout=pipe, stderr=pipe, text=True) as running:
        report = ""
        while "The job" not in report and (line := running.stderr.readline()):
            report += line
        time.sleep(2)
        if running.poll() is None and command[0] == MPIRUN:
            os.kill(int(running.stdout.readline()), signal.SIGUSR1)
        else:
            running.terminate()
        output = running.stdout.read()
        report += running.stderr.read()
    return subprocess.CompletedProcess(command, running.returncode, output, report)


ACTORS = {
    "with_thread": "rank 1 has another thread",
    "with_handler": "rank 1 handles a signal that schedulers send",
    "with_alarm": "rank 1 has set a timer",
    "with_posix_timer": "rank 1 has set a timer",
    "with_child": "rank 1 has a child process",
}


@pytest.fixture(scope="module")
def waited_out():
    with ThreadPoolExecutor(len(ACTORS)) as pool:
        yield {scene: pool.submit(wait_out, mpirun(2, scene, "--timeout 60")) for scene in ACTORS}


def check_goes_on(done, reason):
    assert done.stderr.count("tern: deadlock") == 1, done.stderr
    assert "cycle: rank 0 -> rank 1 -> rank 0\n" in done.stderr
    assert f"The job goes on waiting, as {reason}.\n" in done.stderr


@pytest.mark.parametrize("scene", ACTORS)
def test_where_something_could_act_it_is_reported_once_and_waits(waited_out, scene):
    done = waited_out[scene].result()
    check_goes_on(done, ACTORS[scene])
    saves = scene in ("with_thread", "with_handler")
    expected = (ENDED_IN_ORDER, "saved\n") if saves else (128 + signal.SIGUSR1, "")
    assert (done.returncode, done.stdout) == expected


@only_default
def test_one_host_of_a_larger_job_is_reported_and_the_others_go_on():
    if reason := why_unusable("mpiexec.hydra"):
        pytest.skip(reason)
    done = wait_out(("timeout", 60, *TWO_HOSTS, "-n", 3, STUCK, "first_two"))
    if done.returncode == 77:
        pytest.skip(done.stderr.strip())
    check_goes_on(done, "it has ranks on other hosts")
    assert done.returncode in (-signal.SIGTERM, 128 + signal.SIGTERM)


# ---- No deadlocks ----


@job(
    slow(4, "computes"),
    slow(2, "polls"),
    slow(2, "stopped"),
    slow(2, "stopped", TCP),
    slow(2, "takes_turns"),
    slow(2, "thread_sends_late"),
    slow(2, "thread_joins_with_a_timeout"),
    slow(2, "thread_completes_a_request"),
    mpirun(2, "many_sends"),
    slow(24, "computes"),
    slow(2, "thread_sleeps_on_a_waiters_id"),
    slow(2, "threads_wait_for_a_slow_reduction"),
    slow(3, "buffered"),
    slow(3, "file_is_locked"),
    slow(3, "file_is_locked_for_a_worker"),
    (*TWO_HOSTS, "-n", 3, SLOW, "last_is_slow"),
    (*TWO_HOSTS, "-n", 3, SLOW, "cancels"),
)
def test_a_slow_rank_is_never_reported(done):
    assert (done.returncode, done.stderr) == (0, "")


@job(
    mpirun(4, "traffic", program=HURRIED),
    mpirun(3, "traffic", "--mca pml_ob1_unexpected_budget 0 --mca pml_ob1_protocol put", HURRIED),
    *([] if VARIANT == "tsan" else [mpirun(3, "threads", program=HURRIED)]),
)
def test_of_hundreds_of_long_waits_only_the_endless_one_is_reported(done):
    report_of(done)
    assert done.stdout == "all arrived\n"


@job(
    mpirun(2, "ring", "--timeout 3 --mca pml_detect_deadlock false"),
    mpirun(2, "generalized", "--timeout 3"),
)
def test_nothing_is_reported_when_it_is_turned_off_or_not_certain(done):
    assert done.returncode == TIMED_OUT
    assert "deadlock" not in done.stderr


# ---- The view of pending operations ----

MIXED = {
    0: "is in MPI_Recv\n"
    "  waiting: receive from rank 1, tag 8, on MPI_COMM_WORLD, 4 bytes\n"
    "    rank 1 sent tag 7; you wait for tag 8\n"
    "  unreceived: message from rank 1, tag 7, on MPI_COMM_WORLD, 4 bytes\n",
    1: "is in MPI_Test\n  pending: receive from rank 2, tag 9, on MPI_COMM_WORLD, 4 bytes\n",
}
SILENT = {2: "is not inside MPI, or is stopped, or never waits there for long\n"}
BOTH = "--timeout 6 --mca pml_stall_timeout 1 --mca pml_report_after 2"


@job(mpirun(3, "mixed", BOTH), mpirun(3, "mixed", f"{BOTH} {TCP}"))
def test_a_stall_a_set_time_and_the_timeout_print_the_same_view_once(done):
    before, timed_out = done.stderr.split("mpirun: timed out")
    assert views_in(timed_out) == MIXED | SILENT
    for heading in ("stalled for 1 s (pml_stall_timeout)", "still running after 2 s"):
        views = [part for part in before.split("tern: ") if part.startswith(heading)]
        assert len(views) == 2 and views_in("".join(views)) == MIXED


@job(slow(2, "takes_turns", "--mca pml_stall_timeout 3"))
def test_waits_shorter_than_the_stall_timeout_do_not_add_up(done):
    assert (done.returncode, done.stderr) == (0, "")


@job(slow(2, "thread_sends_late", "--mca pml_stall_timeout 1"))
def test_a_stalled_job_goes_on(done):
    assert done.returncode == 0
    assert "receive from rank 1, tag 1," in views_in(done.stderr)[0]


STALLS_ON_TWO_HOSTS = (*TWO_HOSTS, "-genv", "TERN_MCA_pml_stall_timeout", 1, "-n", 3, SLOW)


@job((*STALLS_ON_TWO_HOSTS, "shares_a_pointer"))
def test_the_view_leaves_out_a_receive_that_is_terns_own(done):
    assert done.returncode == 0, done.stderr
    assert views_in(done.stderr)[0].startswith("is in MPI_Recv\n  waiting: receive from rank 2,")
    assert "pending" not in views_in(done.stderr)[0]


@job((*STALLS_ON_TWO_HOSTS, "cancels"))
def test_the_view_shows_a_cancellation_that_awaits_its_answer(done):
    views = views_in(done.stderr)
    assert "waiting: cancellation of a send to world rank 2\n" in views[0]
    assert "pending: cancellation of a send to world rank 2\n" in views[1]


@job((MPIRUN, "-n", 2, "--timeout", 1, "sleep", 60))
def test_the_timeout_names_ranks_that_never_began(done):
    assert all("before MPI_Init" in views_in(done.stderr)[rank] for rank in range(2))


@job(mpirun(2, "tidy", "--mca mpi_show_handle_leaks 1"), mpirun(2, "leaks"))
def test_finalize_is_silent_without_leaks_or_unless_asked(done):
    assert (done.returncode, done.stderr) == (0, "")


def samples():
    page = (SOURCE / "docs/troubleshooting.md").read_text()
    found = re.findall(r"```console\n\$ mpirun (.*) stuck (\w+)\n((?:.*\n)*?)```", page)
    assert len(found) == page.count("```") // 2
    return [((MPIRUN, *flags.split(), STUCK, scene), text) for flags, scene, text in found]


@pytest.mark.parametrize(
    ("done", "text"), samples(), indirect=["done"], ids=[job[-1] for job, _ in samples()]
)
def test_the_manuals_sample_is_real(done, text):
    def blurred(output):
        return re.sub(r"pid \d+|(?<=\d on )[^\s)]+(?=[):])|0x\w+", "?", output)

    assert blurred(done.stderr) == blurred(text)


@contextmanager
def hanging(*command):
    with subprocess.Popen([str(word) for word in command], stdout=subprocess.PIPE) as launcher:
        try:
            assert launcher.stdout.readline() == b"ready\n"
            yield launcher
        finally:
            launcher.terminate()


@pytest.mark.parametrize("launcher", [[MPIRUN], HYDRA], ids=["mpirun", "hydra"])
def test_pending_prints_the_view_of_wrapped_ranks_below_any_launcher(launcher):
    if launcher == HYDRA and (VARIANT != "default" or why_unusable(HYDRA[0])):
        pytest.skip("Hydra is used in the default variant, if it is installed")
    with hanging(*launcher, "-n", 3, "sh", "-c", '"$0" mixed; true', STUCK) as running:
        assert views_in(run(MPIRUN, "--pending", running.pid).stdout) == MIXED | SILENT
        assert running.poll() is None


def test_pending_refuses_a_process_with_no_ranks():
    with subprocess.Popen(["sleep", "60"]) as other:
        failure = run(MPIRUN, "--pending", other.pid, status=1).stderr
        other.kill()
    assert "no rank" in failure
    assert "no process" in run(MPIRUN, "--pending", other.pid, status=1).stderr


@only_default
@pytest.mark.skipif(os.getuid() != 0, reason="only root can act as another user")
def test_another_user_cannot_see_the_view():
    with tempfile.TemporaryDirectory() as public, hanging(*mpirun(3, "mixed")) as running:
        os.chmod(public, 0o755)
        other_user = ["setpriv", "--reuid=60002", "--regid=60002", "--clear-groups"]
        done = run(*other_user, shutil.copy(MPIRUN, public), "--pending", running.pid, status=1)
    assert "would not answer" in done.stdout and "tag" not in done.stdout


@only_default
def test_a_deadlocked_job_ends_within_three_seconds():
    """It retries, in case the machine itself stalled."""

    def seconds():
        began = time.monotonic()
        run(*mpirun(4, "ring"), status=DEADLOCKED)
        return time.monotonic() - began

    assert any(seconds() < 3 for _ in range(3))
