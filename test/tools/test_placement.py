"""Which host mpirun gives each rank: by its options, by a rankfile, or by an allocation. The
launcher is a stand-in for Hydra that starts every rank here, and tells it its host's name."""

# variants: default asan

import os
import sys

import pytest
from support.staged import MPIRUN, run

HERE = os.uname().nodename
HYDRA = f"""#!{sys.executable} -IS
import itertools, os, subprocess, sys
words = sys.argv[sys.argv.index("-f") + 1 :]
lines = [line.split()[0].split(":") for line in open(words[0])]
hosts = itertools.cycle([name for name, count in lines for _ in range(int(count))])
for rank, host in zip(range(int(words[2])), hosts):
    subprocess.run(words[3:], env=os.environ | dict(PMI_RANK=str(rank), ON=host), check=True)
"""
SHOW = ["/bin/sh", "-c", "echo ${ON-here} $MPI_LOCALRANKID $MPI_LOCALNRANKS"]


@pytest.fixture
def place(tmp_path):
    """Returns the hosts in the order of their ranks, or with `status` the one line of message."""
    (tmp_path / "mpiexec.hydra").write_text(HYDRA)
    (tmp_path / "mpiexec.hydra").chmod(0o755)

    def call(flags="", file="", status=0, **variables):
        (tmp_path / "file").write_bytes(file.encode())
        words = [
            part for word in flags.split() for part in ([*SHOW, ":"] if word == ":" else [word])
        ]
        variables["PATH"] = str(tmp_path)
        done = run(MPIRUN, *words, *SHOW, variables=variables, directory=tmp_path, status=status)
        assert len(done.stderr.splitlines()) == bool(status)
        if status:
            return done.stderr
        ranks = [line.split() for line in done.stdout.splitlines()]
        hosts = [rank[0] for rank in ranks]
        for number, (host, local_rank, local_size) in enumerate(ranks):
            assert int(local_size) == hosts.count(host)
            assert host == "here" or int(local_rank) == hosts[:number].count(host)
        return " ".join(hosts)

    return call


# The placements are those that Hydra 4.0 and Open MPI 4.1 gave for the same options.
@pytest.mark.parametrize(
    "flags, hosts",
    [
        ("-hosts a,b -n 5", "a b a b a"),
        ("-hosts a:2,b -n 7", "a a b a a b a"),
        ("-f file -n 7", "a a b b b a a"),
        ("-hosts a,b -ppn 2 -n 7", "a a b b a a b"),
        ("-hosts a:3,b -perhost 2", "a a b b"),
        ("-ppn 2 -n 3", "here here here"),
        ("--hostfile file -rr -n 4", "a b a b"),
        ("-f file -ppn 1 -n 1 : -n 2", "a b a"),
        ("-H a:2,b:2 --map-by node", "a b a b"),
        ("-H a:3,b:2 --rank-by node", "a b a b a"),
        ("-H a,b -N 2 --rank-by node", "a b a b"),
        ("-H a:2,b:2 --map-by node --rank-by slot", "a a b b"),
        ("-H a:2,b:2 -n 7", "a a a a b b b"),
        ("--hostfile file -H b", "b"),
        ("-H b:2,a --hostfile file", "a b b"),
        ("-H localhost:2,a --nolocal", "a"),
    ],
)
def test_ranks_are_placed_as_the_options_own_launcher_would(place, flags, hosts):
    assert place(flags, "a slots=2\nb slots=3\n") == hosts


def test_hosts_of_different_sizes_take_turns_while_they_have_slots(place):
    assert place("-H a:4,b:2 --map-by node") == "a b a b a a"


def test_hydras_variable_names_the_default_hostfile(place):
    assert place("-n 3", "a\nb\n", HYDRA_HOST_FILE="file") == "a b a"
    assert place("-H c", "a\nb\n", HYDRA_HOST_FILE="file") == "c"


@pytest.mark.parametrize(
    "flags, text, hosts",
    [
        ("-rf file", "rank 1=a slot=0\nrank 0=b slot=0\nrank 2=b slot=0\n", "b a b"),
        ("-rf file -n 1", "rank 0=b\nrank 1=a\n", "b"),
        ("-rf file -n 1 :", "rank 0=b\nrank 1=a\nrank 2=a\n", "b a a"),
        ("-H a,b --rankfile file", "rank 0=+n1 slot=*\nrank 1=+n0 slot=0\n", "b a"),
        ("--map-by rankfile:file=file", "rank 0=me@b slot=0", "b"),
        ("-rf file", "\ufeff# c\r\n\r\nRank\t0 = b  slot = 0, 0 # c\r\nrank 1=a slot=0 ", "b a"),
    ],
)
def test_a_rankfile_gives_each_rank_its_host(place, flags, text, hosts):
    assert place(flags, text) == hosts


@pytest.mark.parametrize(
    "text, words",
    [
        ("", "no line for rank 0"),
        ("rank 0=a\nrank 2=a", "no line for rank 1"),
        ("rank 0=a\nrank 0=b", "file:2: rank 0 has a line already"),
        ("rank 0=+n1", "none of the 1 hosts"),
        ("rank 0=-a", "not a host's name"),
        ("rank 0=localhost slot=9999", "cannot have slot=9999"),
        *[
            (f"\n{line}", "file:2: write rank N=HOST")
            for line in ["a slots=2", "rank x=a", "rank 0", "rank 0=a core=1", "rank 0=a slot="]
        ],
        *[(f"rank 0=a slot={cores}", "write rank") for cores in ["1-0", "0 1", "0,", "0:", "a"]],
    ],
)
def test_a_bad_rankfile_gets_one_clear_line(place, text, words):
    assert words in place("-rf file", text, status=2)


SLURM = {"SLURM_JOB_NODELIST": "n[09-10],m", "SLURM_TASKS_PER_NODE": "2(x2),1"}


@pytest.mark.parametrize(
    "variables, text, hosts",
    [
        (SLURM, "", "n09 n09 n10 n10 m"),
        (
            {"SLURM_NODELIST": "r[1-2]n[1,3]-ib", "SLURM_JOB_CPUS_PER_NODE": "1(x4)"},
            "",
            "r1n1-ib r1n3-ib r2n1-ib r2n3-ib",
        ),
        ({"PBS_NODEFILE": "file"}, "a\na\nb\n", "a a b"),
        ({"PBS_NODEFILE": "file"}, "\ufeffa\r\n\r\nb\r\na", "a a b"),
        ({"LSB_MCPU_HOSTS": "a 2 b 1 ", "LSB_HOSTS": "c"}, "", "a a b"),
        ({"LSB_DJOB_HOSTFILE": "file"}, "a\na\nb\n", "a a b"),
        ({"LSB_HOSTS": "a a b"}, "", "a a b"),
        ({"PE_HOSTFILE": "file"}, "a 1 q@a UNDEFINED\r\nb 1 q@b 0,1\n\na 1 r@a <NULL>", "a a b"),
        ({"PBS_NODEFILE": "file"}, f"{HERE}\n" * 3, "here here here"),
        (
            {
                "SLURM_JOB_NODELIST": "alias",
                "SLURMD_NODENAME": "alias",
                "SLURM_TASKS_PER_NODE": "3",
            },
            "",
            "here here here",
        ),
    ],
)
def test_an_allocation_gives_the_hosts_and_the_number_of_ranks(place, variables, text, hosts):
    assert place("", text, **variables) == hosts


def test_flux_is_asked_for_its_hosts_and_cores(place, tmp_path):
    (tmp_path / "flux").write_text("""#!/bin/sh
        case $* in
        'getattr hostlist') echo 'n[1-3],m' ;;
        'resource list -s up -n -o {rlist}') echo 'rank[0,3]/core[0-1],gpu0 rank1/core5' ;;
        esac""")
    (tmp_path / "flux").chmod(0o755)
    inside_slurm = SLURM | {"SLURM_STEP_ID": "0"}
    assert place(FLUX_URI="local:///absent", **inside_slurm) == "n1 n1 n2 m m"


@pytest.mark.parametrize(
    "flags, hosts",
    [
        ("-n 3", "n09 n09 n10"),
        ("-N 1", "n09 n10 m"),
        ("-ppn 1 -n 4", "n09 n10 m n09"),
        ("--map-by slot:PE=4 --bind-to none", "n09 n09 n10 n10 m"),
        ("-H localhost -n 2", "here here"),
        ("-H n10", "n10"),
    ],
)
def test_options_apply_within_an_allocation(place, flags, hosts):
    assert place(flags, SLURM_CPUS_PER_TASK="4", **SLURM) == hosts


@pytest.mark.parametrize(
    "name", ["SLURM_STEP_ID", "OMPI_COMM_WORLD_RANK", "PMI_RANK", "PMIX_RANK", "FLUX_JOB_ID"]
)
def test_an_mpirun_that_a_rank_or_a_task_starts_stays_on_its_host(place, name):
    assert place("-n 3", **SLURM, **{name: "0"}) == "here here here"


@pytest.mark.parametrize(
    "step", [{"SLURM_STEP_ID": "4294967290"}, {"SLURM_STEP_ID": "0", "SLURM_PTY_PORT": "1"}]
)
def test_an_interactive_shell_has_the_whole_allocation(place, step):
    assert place("-N 1", PMIX_RANK="0", **SLURM, **step) == "n09 n10 m"


@pytest.mark.parametrize(
    "variables, text, words",
    [
        *[
            (SLURM | {"SLURM_JOB_NODELIST": nodes}, "", "is not a list such as")
            for nodes in ["n[1-", "n[]", "n]", "n[3-1]", "n[1;2]", "n[0-999999999]"]
        ],
        (SLURM | {"SLURM_TASKS_PER_NODE": "2"}, "", "has 3 nodes, but"),
        (SLURM | {"SLURM_TASKS_PER_NODE": "2(x2),a"}, "", "not 'a'"),
        ({"PBS_NODEFILE": "absent"}, "", "PBS_NODEFILE"),
        ({"PBS_NODEFILE": "file"}, "", "names no host"),
        ({"LSB_MCPU_HOSTS": "a 2 b"}, "", "LSB_MCPU_HOSTS: slots need"),
        ({"PE_HOSTFILE": "file"}, "a 1 q\nb q", "file:2: slots need"),
        ({"PE_HOSTFILE": "file"}, "\n", "names no host"),
    ],
)
def test_a_bad_allocation_gets_one_clear_line(place, variables, text, words):
    assert words in place("", text, status=2, **variables)
