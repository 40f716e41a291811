"""Ranks in namespaces of their own, as container runtimes make them."""

# variants: default asan+
# timeout: 300

import os
import shutil
import signal
import socket
import stat
import subprocess
import tempfile
import time
from pathlib import Path

import pytest
from support.death import SHIELD
from support.launchers import why_unusable
from support.staged import BUILD, LIBRARY, MPIRUN, run

RANK = BUILD / "test/tools/programs/rank"
CONTAINED = BUILD / "test/tools/programs/contained"
OWNER = 60001

if os.getuid() or run("unshare", "-Urnpf", "true", status=None).returncode:
    pytestmark = pytest.mark.skip("needs root and namespaces")


def script(text):
    return ["sh", "-ec", f'{text}; exec "$@"', "-"]


def only(ranks, wrapper):
    return script(f'case $PMI_RANK in [{ranks}]) exec {wrapper} "$@"; esac')


OWN_PIDS = ["unshare", "--pid", "--fork", "--kill-child", "--mount-proc"]
OWN_SHM = script("mount -t tmpfs tmpfs /dev/shm")
OWN_TMP = script('mount -t tmpfs tmpfs "$TMPDIR"')
CONTAINERS = {
    "network": ["unshare", "-n"],
    "first rank only": only("0", "unshare -n"),
    "one other rank only": only("1", "unshare -n"),
    "pids only": OWN_PIDS,
    "all but /dev/shm": [*OWN_PIDS, "-Urni", *OWN_TMP],
    "all but TMPDIR": [*OWN_PIDS, "-Urni", *OWN_SHM],
    "no common directory": ["unshare", "-nm", *OWN_SHM, *OWN_TMP],
}
each_container = pytest.mark.parametrize("container", CONTAINERS.values(), ids=CONTAINERS)


@pytest.fixture
def host():
    """A command that gives the job empty directories, which must be empty afterwards too."""
    with tempfile.TemporaryDirectory() as shm, tempfile.TemporaryDirectory() as temporary:
        for directory in (shm, temporary):
            os.chmod(directory, 0o1777)
        mount = script(f"mount --bind {shm} /dev/shm")
        yield ["env", f"SHM={shm}", f"TMPDIR={temporary}", "unshare", "-m", *mount]
        assert os.listdir(shm) + os.listdir(temporary) == []


def shm_of(host):
    return Path(host[1].removeprefix("SHM="))


def job(ranks, *options):
    return [MPIRUN, "--timeout", 50, "-n", ranks, *options]


def start(*command):
    words = [str(word) for word in command]
    return subprocess.Popen(words, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, text=True)


@each_container
def test_ranks_share_memory(host, container):
    done = run(*host, *job(3), *container, "setarch", "-R", CONTAINED)
    assert (done.stdout, done.stderr) == ("done\n", "")


def test_so_they_do_under_hydra(host):
    if reason := why_unusable("mpiexec.hydra"):
        pytest.skip(reason)
    hydra = ["timeout", 50, "mpiexec.hydra", "-launcher", "fork", "-localhost", "127.0.0.1"]
    assert run(*host, *hydra, "-n", 3, "unshare", "-n", CONTAINED).stdout == "done\n"


def test_ranks_that_cannot_reach_their_pmix_server_do_not_run_alone():
    if reason := why_unusable("mpirun.openmpi"):
        pytest.skip(reason)
    launcher = ["timeout", 50, "mpirun.openmpi", "--allow-run-as-root", "--oversubscribe"]
    done = run(*launcher, "-n", 2, "unshare", "-n", RANK, status=None)
    assert done.returncode and not done.stdout and "cannot join the job" in done.stderr


@pytest.mark.parametrize(
    "program, case",
    [
        ("osc/passive", "a_target_that_never_calls_mpi_is_served"),
        ("p2p/cancel", "a_send_can_be_cancelled_long_after_it_left_while_the_peer_is_outside_mpi"),
        ("mapped/messages", "mappings_stay_within_their_bound"),
    ],
)
def test_summonses_and_heaps_reach_a_container(host, program, case):
    run(*host, *job(2), "unshare", "-Urn", BUILD / "test/mpi" / program, case)


@pytest.mark.parametrize("name", ["network", "all but /dev/shm"])
def test_a_death_is_noticed(host, name):
    with start(*host, *job(3), *SHIELD, *CONTAINERS[name], CONTAINED, "die") as started:
        lines = sorted(started.stdout.readline().strip() for _ in range(5))
        started.terminate()
    assert lines == ["ended 0", "ended 0", "ended 3", "noticed", "noticed"]


@pytest.mark.parametrize("name", ["network", "pids only", "all but /dev/shm"])
def test_a_timeout_says_what_a_rank_waits_for(host, name):
    command = [MPIRUN, "--timeout", 2, "-n", 2, *CONTAINERS[name]]
    done = run(*host, *command, RANK, "receive", 42, status=None)
    assert done.returncode and "MPI_Recv" in done.stderr and "tag 42" in done.stderr
    assert "before MPI_Init" not in done.stderr


def test_an_ordinary_user_has_all_that_in_rootless_containers(host):
    with tempfile.TemporaryDirectory() as public:
        os.chmod(public, 0o755)
        for file in (MPIRUN, LIBRARY, RANK, CONTAINED):
            shutil.copy(file, public)
        user = ["setpriv", f"--reuid={OWNER}", f"--regid={OWNER}", "--clear-groups"]
        mpirun = [*host, *user, "env", "-C", public, f"LD_LIBRARY_PATH={public}", "./mpirun"]
        ranks = ["-n", 2, *CONTAINERS["all but /dev/shm"]]
        assert run(*mpirun, "--timeout", 50, *ranks, "./contained").stdout == "done\n"
        done = run(*mpirun, "--timeout", 2, *ranks, "./rank", "receive", status=None)
        assert "MPI_Recv" in done.stderr


def test_ranks_with_nothing_in_common_are_told_what_to_share(host):
    done = run(*host, *job(2), *OWN_PIDS, "-n", *OWN_SHM, *OWN_TMP, RANK, status=None)
    assert done.returncode and done.stderr.count("the same /dev/shm, or set TMPDIR") == 1


def test_no_file_is_left_after_sigkill(host):
    with start(*host, *job(3), "unshare", "-n", RANK, "hang") as started:
        ranks = [int(started.stdout.readline()) for _ in range(3)]
        for number in (signal.SIGSTOP, signal.SIGKILL):
            for pid in (*ranks, started.pid):
                os.kill(pid, number)


def test_only_the_jobs_user_can_connect_to_a_rendezvous(host):
    """Rank 1 is another user's, so the rendezvous stays until rank 0 gives up."""
    other = f"setpriv --reuid={OWNER} --regid={OWNER} --clear-groups unshare -Un"
    with tempfile.TemporaryDirectory() as public:
        os.chmod(public, 0o755)
        for file in (LIBRARY, RANK):
            shutil.copy(file, public)
        settings = ["-x", f"LD_LIBRARY_PATH={public}", "--mca", "btl_base_timeout", 2]
        merged = script("exec 2>&1")
        with start(*host, *merged, *job(2, *settings), *only("1", other), f"{public}/rank") as it:
            while not (names := list(shm_of(host).iterdir())) and it.poll() is None:
                time.sleep(0.01)
            assert [stat.filemode(name.stat().st_mode) for name in names] == ["srw-------"]
            assert "runs as another user" in it.stdout.read() and it.wait()


def test_a_rendezvous_of_a_killed_job_is_removed_by_a_later_one(host):
    old, new = (shm_of(host) / f"tern-rendezvous-{name}" for name in ("old", "new"))
    for path in (old, new):
        with socket.socket(socket.AF_UNIX) as left:
            left.bind(str(path))
    os.utime(old, (0, 0))
    run(*host, *job(2), "unshare", "-n", RANK)
    assert not old.exists()
    new.unlink()
