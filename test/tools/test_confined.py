"""Jobs with few rights and little room, and what they leave open or behind."""

import os
import re
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

import pytest
from support.staged import BUILD, LIBRARY, MPIRUN, run

OWNER, OTHER_USER = 60001, 60002
needs_root = pytest.mark.skipif(os.getuid() != 0, reason="only root can act as other users")


def as_user(number):
    return ["setpriv", f"--reuid={number}", f"--regid={number}", "--clear-groups"]


@pytest.fixture(scope="module")
def public():
    """Tern where any user can run it, with what a command needs to use that copy."""
    with tempfile.TemporaryDirectory() as name:
        os.chmod(name, 0o755)
        for file in (MPIRUN, LIBRARY, BUILD / "test/tools/programs/rank"):
            shutil.copy(file, name)
        yield ["env", "-C", name, f"LD_LIBRARY_PATH={name}"]


def in_namespaces(setup):
    """With no network interface up. Skips the test where that can't be had."""
    command = ["unshare", "--net", "--mount", *(["--map-root-user"] if os.getuid() else [])]
    command += ["sh", "-ec", f'{setup}; exec "$@"', "-"]
    if failure := run(*command, "true", status=None).stderr:
        pytest.skip(f"cannot make namespaces: {failure.strip()}")
    return command


@contextmanager
def running(*command, pids):
    words = [str(word) for word in command]
    with subprocess.Popen(words, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as job:
        try:
            yield job, [int(job.stdout.readline()) for _ in range(pids)]
        finally:
            job.kill()


def open_files(pid):
    names = []
    for link in Path(f"/proc/{pid}/fd").iterdir():
        try:
            names.append(os.readlink(link))
        except FileNotFoundError:
            continue
    return names


def sockets_of(pid, family):
    """The rows of /proc/net/FAMILY that are this process's own."""
    inodes = set(re.findall(r"socket:\[(\d+)]", " ".join(open_files(pid))))
    rows = [line.split() for line in Path(f"/proc/net/{family}").read_text().splitlines()[1:]]
    return [row for row in rows if row[6 if family == "unix" else 9] in inodes]


def test_an_ordinary_user_needs_no_network_home_or_room_in_dev_shm(public):
    confine = in_namespaces("mount -t tmpfs -o size=1m tmpfs /dev/shm")
    user = as_user(OWNER) if os.getuid() == 0 else []
    job = ["HOME=/absent", "TMPDIR=/absent", "./mpirun", "--timeout", 50, "-n", 8, "./rank", "fork"]
    done = run(*confine, *user, *public, *job)
    assert (done.stdout, done.stderr) == ("size 8, sum 28\n", "")


def test_a_job_finishes_under_a_cpu_quota(public):
    unified = Path("/sys/fs/cgroup/cgroup.controllers").exists()
    group = Path("/sys/fs/cgroup", "" if unified else "cpu", f"tern-test-{os.getpid()}")
    try:
        group.mkdir()
    except OSError as error:
        pytest.skip(f"cannot make a control group: {error.strerror}")
    try:
        limit = group / ("cpu.max" if unified else "cpu.cfs_quota_us")
        if not limit.exists():
            pytest.skip("the control groups here have no CPU controller")
        limit.write_text("10000")
        enter = ["sh", "-ec", f'echo $$ >{group}/cgroup.procs; exec "$@"', "-"]
        done = run(*enter, *public, "./mpirun", "--timeout", 50, "-n", 16, "./rank", "fork")
        assert (done.stdout, done.stderr) == ("size 16, sum 120\n", "")
        assert "nr_periods 0" not in (group / "cpu.stat").read_text()
    finally:
        group.rmdir()


def test_no_file_is_made_so_none_is_left_after_sigkill(public, tmp_path):
    directories = [f"HOME={tmp_path}", f"TMPDIR={tmp_path}", f"XDG_RUNTIME_DIR={tmp_path}"]
    confine = in_namespaces(f"mount --bind {tmp_path} /dev/shm")
    command = [
        *confine,
        *public,
        *directories,
        "./mpirun",
        "--timeout",
        50,
        "-n",
        2,
        "./rank",
        "hang",
    ]
    with running(*command, pids=2) as (job, ranks):
        for pid in (job.pid, *ranks):
            shared = re.findall(r" rw-s .*? (/.*)", Path(f"/proc/{pid}/maps").read_text())
            named = {name for name in open_files(pid) + shared if name.startswith("/")}
            own = named - {"/dev/null", os.readlink("/proc/self/fd/2")}
            assert [name for name in own if not name.startswith("/memfd:")] == []
        for pid in (*ranks, job.pid):
            os.kill(pid, signal.SIGSTOP)
        for pid in (*ranks, job.pid):
            os.kill(pid, signal.SIGKILL)
    assert list(tmp_path.iterdir()) == []


@needs_root
def test_another_user_can_open_nothing_of_a_job_and_cannot_join_it(public):
    command = [*as_user(OWNER), *public, "./mpirun", "--timeout", 50, "-n", 2, "./rank", "receive"]
    with running(*command, pids=2) as (job, ranks):
        for pid in (job.pid, *ranks):
            assert not any(sockets_of(pid, family) for family in ("tcp", "udp"))
            process = Path(f"/proc/{pid}")
            files = [process / "mem", process / "environ", *(process / "fd").iterdir()]
            done = run(*as_user(OTHER_USER), "head", "-c0", *files, status=1)
            assert done.stderr.count("Permission denied") == len(files)
        asked = run(*as_user(OTHER_USER), *public, "./mpirun", "--pending", job.pid, status=None)
        assert "MPI_Recv" not in asked.stdout + asked.stderr
        # Even knowing the rank's variables is of no use.
        variables = re.findall(r"PMI_\w+=\d+", Path(f"/proc/{ranks[1]}/environ").read_text())
        done = run(*as_user(OTHER_USER), *public, *variables, "./rank", status=None)
        assert done.returncode and "cannot join" in done.stderr


@needs_root
def test_a_rank_takes_no_shared_memory_from_another_user(public):
    late = 'if [ $PMI_RANK = 0 ]; then read -r _; else echo $$; fi; exec ./rank "$0"'
    command = [*as_user(OWNER), *public, "./mpirun", "--timeout", 50, "-n", 2]
    with running(*command, "sh", "-c", late, "fork", pids=1) as (job, (rank,)):
        while not (names := [row[7] for row in sockets_of(rank, "unix") if len(row) > 7]):
            time.sleep(0.01)
        offer = f"""if True:
            import os, socket, struct
            way = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
            way.connect("\\x00{names[0][1:]}")
            socket.send_fds(way, [struct.pack("QQQ", 0, 4096, 2)], [os.memfd_create("other")])"""
        run(*as_user(OTHER_USER), sys.executable, "-Ic", offer)
        assert job.communicate("\n")[0] == "size 2, sum 1\n"
