"""Spawning and published names on two hosts, under each other launcher."""

# run by: check-hosts

import re
import sys
import tempfile
from pathlib import Path

import pytest
from support.job_steps import FAMILY, STEPS, program, spawn
from support.launchers import handing_over_to
from support.staged import MPICC, run
from tools.test_spawn_rules import *  # noqa: F403

# With one slot on hostA, most children run on hostB. srun cannot spawn, so there none does.
HOSTS = {
    "prterun": "--bind-to none --host hostA:1,hostB:4",
    "mpirun.openmpi": "--bind-to none --host hostA:1,hostB:4",
    "mpiexec.hydra": "-hosts hostA:1,hostB:4",
    "srun": "--mpi=pmix -w hostA",
}
# Stalls a launcher's PMIx server after each reply, as a busy host does when the reply wakes a rank.
SLOW_REPLIES = """#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>
ssize_t writev(int fd, const struct iovec *parts, int count)
{
    ssize_t written = syscall(SYS_writev, fd, parts, count);
    usleep(gettid() == getpid() ? 0 : 50000);
    return written;
}
"""
# Leaves the program a socket to another address with the port of the PMIx server.
WITH_DECOY = """import os, socket, sys
address = ("127.0.0.2", int(os.environ["PMIX_SERVER_URI4"].rpartition(":")[2]))
listener = socket.create_server(address, reuse_port=True)
decoy = socket.create_connection(address)
decoy.set_inheritable(True)
listener.set_inheritable(True)
os.execv(sys.argv[1], sys.argv[1:])
"""


@pytest.fixture
def start(launcher, monkeypatch):
    # With ssh as its method, Hydra pauses for 15 s after every 8 connections to a host.
    monkeypatch.setenv("HYDRA_LAUNCHER", "rsh")
    monkeypatch.setenv("OMPI_MCA_odls_base_sigkill_timeout", "0")  # saves 3 s in each failure

    def start(*words, ranks=1, wrapper=(), **options):
        command = [*start.launcher, "-n", ranks, *wrapper, STEPS]
        return run(*command, *words, directory=start.directory, seconds=30, **options)

    start.launcher = [launcher, *HOSTS[launcher.name].split()]

    start.is_adopted = launcher.name == "srun"
    start.is_under_prterun = launcher.name == "prterun"
    with tempfile.TemporaryDirectory(dir=Path.home()) as directory:
        start.directory = Path(directory)
        yield start


def terns_mpirun(launcher, hosts):
    return [*handing_over_to(launcher), "-H", hosts]


def hosts_of_children(done):
    found = re.findall(r"rank (\d) of \d, program (\d), .*, spawned, on host(.)", done.stdout)
    return "".join(host + program for _, program, host in sorted(found))


@pytest.mark.parametrize("started_by", ["the launcher", "a handover", "mpirun on one host"])
def test_host_and_hostfile_place_each_program(start, launcher, started_by):
    if started_by != "the launcher":
        hosts = "hostB,hostA" if started_by == "a handover" else "hostA"
        start.launcher = terns_mpirun(launcher, hosts)
    elif launcher.name == "srun":
        start.launcher += ["-N2"]
    (start.directory / "hosts").write_text("hostA slots=1\r\nhostB slots=2")
    programs = [*program(1, "describe", host="hostB"), *program(3, "describe", hostfile="hosts")]
    ranks = 2 if started_by == "a handover" or "-N2" in start.launcher[1:] else 1
    assert hosts_of_children(start("spawn", *programs, ranks=ranks)) == "B0A1B1B1"


@pytest.mark.parametrize("is_handed_over", [False, True])
def test_an_mpi_program_spawns_on_the_other_host_and_shares_a_name(start, launcher, is_handed_over):
    command = terns_mpirun(launcher, "hostA,hostB") if is_handed_over else start.launcher
    # srun has no name service, so there a name is seen only on its host.
    host = "hostA" if launcher.name == "srun" else "hostB"
    done = run(*command, "-n", 2, FAMILY, 2, host, "well")
    assert done.stdout == f"child on {host}\n" * 2 and "tern:" not in done.stderr


def test_children_take_the_slots_that_terns_mpirun_has_left(start, launcher):
    start.launcher = terns_mpirun(launcher, "hostA:2,hostB:2")
    assert hosts_of_children(start(*spawn(3, "describe"))) == "A0B0B0"


def test_a_job_that_is_spawned_on_the_other_host_has_its_own_tags(start, launcher):
    start.launcher = [*terns_mpirun(launcher, "hostA"), "--tag-output"]
    done = start(*spawn(1, "say", "b", host="hostB"), "say", "a")
    assert sorted(done.stdout.splitlines()) == ["[1,0]<stdout>:<a>", "[1.1,0]<stdout>:<b>"]


@pytest.mark.parametrize("launcher", ["srun"], indirect=True)
def test_a_lone_rank_that_srun_starts_for_mpirun_spawns_on_the_other_slots(start, launcher):
    start.launcher = terns_mpirun(launcher, "hostB:2,hostA:3")
    done = start("describe", *spawn(3, "describe"))
    assert hosts_of_children(done) == "B0A0A0"
    assert re.findall(r"universe (\d+)", done.stdout) == ["5"] * 4


def test_a_job_that_mpirun_hands_over_for_a_spawn_fails_only_once_it_has_connected(start, launcher):
    start.launcher = terns_mpirun(launcher, "hostA")
    steps = [*spawn(1, command="/none", host="hostB"), *spawn(1, "abort", 7, host="hostB")]
    done = start(*steps, "await", "never", status=7)
    assert done.stdout.startswith("failed: the launcher of a spawned job exited with status")


@pytest.mark.parametrize("launcher", ["prterun", "mpirun.openmpi", "mpiexec.hydra"], indirect=True)
def test_an_unknown_host_is_an_error_of_the_spawn(start):
    assert start(*spawn(1, host="hostC")).stdout.startswith("failed: cannot spawn on the host")


@pytest.mark.parametrize("launcher", ["hydra-4.3", "hydra-5"], indirect=True)
def test_newer_hydras_spawn_and_keep_names(start):
    steps = spawn(1, "lookup", "name", "describe", "touch", "done", host="hostB")
    done = start("publish", "name", "port", *steps, "await", "done")
    assert "lookup: port" in done.stdout and hosts_of_children(done) == "B0"


def test_a_process_joins_again_except_under_hydra_and_srun(start, launcher):
    done = start(*["fence", "leave", "join"] * 3, "fence", "say", "again", ranks=4, status=None)
    if launcher.name in ("mpiexec.hydra", "srun"):
        assert done.returncode and "only once" in done.stderr
    else:
        assert (done.returncode, done.stdout) == (0, "<again>\n" * 4)


@pytest.mark.parametrize("launcher", ["srun"], indirect=True)
def test_under_srun_a_childs_failure_after_finalizing_is_its_parents_status(start):
    done = start(*spawn(1, "leave", "exit", 3), "leave", "say", "done", status=3)
    assert done.stdout == "<done>\n"


@pytest.mark.parametrize("launcher", ["mpirun.openmpi"], indirect=True)
def test_a_slow_pmix_server_hears_children_that_come_after_ranks_have_ended(start, launcher):
    slow = start.directory / "slow.so"
    run(MPICC, "-D_GNU_SOURCE", "-shared", "-fPIC", "-o", slow, "-xc", "-", text=SLOW_REPLIES)
    options = "--bind-to none --host hostA:8 -x LD_PRELOAD=".split()
    start.launcher = ["env", f"LD_PRELOAD={slow}", launcher, *options]
    # With as many children as ranks, their sockets get the numbers that the ranks' had.
    steps = ["on", 0, "system", "sleep 1", *spawn(4, "say", "heard")]
    done = start(*steps, ranks=4, wrapper=[sys.executable, "-c", WITH_DECOY])
    assert done.stdout == "<heard>\n" * 4
