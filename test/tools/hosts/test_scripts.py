"""Job scripts mean the same whichever launcher takes the job, and fill a Slurm allocation."""

# run by: check-hosts

import os
import re
import signal
import subprocess

import pytest
from support.launchers import handing_over_to
from support.staged import BUILD, MPIRUN, run

RANK = BUILD / "test/tools/programs/rank"
EXCHANGE = BUILD / "test/tools/exchange"
WHERE = ["sh", "-c", "echo $PMI_RANK $(uname -n)"]
with_ssh = pytest.mark.parametrize(
    "launcher", ["prterun", "mpirun.openmpi", "mpiexec.hydra"], indirect=True
)
with_slurm = pytest.mark.parametrize("launcher", ["srun"], indirect=True)


@pytest.fixture
def mpirun(launcher, shared_directory):
    return lambda flags, *words, **options: run(
        *handing_over_to(launcher), *flags.split(), *words, directory=shared_directory, **options
    )


def lines(text):
    return sorted(line.rstrip() for line in text.splitlines())


def hosts(done):
    return "".join(line[-1] for line in sorted(lines(done.stdout), key=lambda n: int(n.split()[0])))


def test_ranks_that_alternate_between_hosts_know_their_neighbours(mpirun):
    assert mpirun("-H hostA:2,hostB:2 --map-by node", EXCHANGE).stdout == "size 4, local 0 2\n"
    assert mpirun("-hosts hostA,hostB -ppn 2 -n 5", EXCHANGE).stdout == "size 5, local 0 1 4\n"
    for flags in ("-H hostA:4,hostB:2 --map-by node", "-genvnone -H hostA:4,hostB:2 --map-by node"):
        assert mpirun(flags, EXCHANGE).stdout == "size 6, local 0 2 4 5\n"


def test_a_script_for_mpich_gets_its_variables_path_and_prefixes(mpirun, shared_directory):
    (shared_directory / "bin").mkdir()
    (shared_directory / "bin/show").write_text("#!/bin/sh\necho $(uname -n) $A/$B/$C/$D")
    (shared_directory / "bin/show").chmod(0o755)
    (shared_directory / "file").write_text(
        "-n 1 -env A local show\n-n 1 -envnone show\n-n 1 -envlist D show\n"
    )
    flags = "-hosts hostB -l -iface eth0 -gpath bin -genv A global -genv B=b -configfile file"
    assert lines(mpirun(flags, variables={"C": "c", "D": "d"}).stdout) == [
        "[0] hostB local/b/c/d",
        "[1] hostB global/b//",
        "[2] hostB global/b//d",
    ]


def test_genvlist_passes_only_its_variables_and_the_job_still_forms(mpirun):
    script = ["sh", "-c", f"echo $C/$D; {RANK}"]
    done = mpirun("-hosts hostB:2 -genvlist C", *script, variables={"C": "c", "D": "d"})
    assert lines(done.stdout) == ["c/", "c/", "size 2, sum 1"]


def test_output_goes_to_its_files_and_the_status_is_kept(mpirun, launcher, shared_directory):
    both = ["sh", "-c", "echo out; echo err >&2"]
    (shared_directory / "errors").write_text("from an earlier run\n")
    done = mpirun("-H hostA,hostB -l -outfile-pattern %h.%p.%r -errfile-pattern errors", *both)
    assert not done.stdout and (shared_directory / "hostB.1.1").read_text() == "[1] out\n"
    assert lines((shared_directory / "errors").read_text()) == ["[0] err", "[1] err"]

    # After MPI_Abort, Slurm kills the forwarder too, which may not have read the last words yet.
    end = (
        [RANK, "abort", 7]
        if launcher.name != "srun"
        else ["sh", "-c", "printf 'last words'; exit 7"]
    )
    done = mpirun("-H hostB --output-filename d --timestamp-output", *end, status=None)
    copy = (shared_directory / "d/1/rank.0/stdout").read_text()
    assert done.returncode == 7 and re.fullmatch(r".*:\d\d \d+<stdout>:last words", copy)


@with_ssh
def test_a_rank_whose_output_is_filtered_gets_a_signal_once(launcher):
    script = "n=400; trap 'echo caught; n=5' USR1; echo ready; "
    script += "while [ $((n -= 1)) -gt 0 ]; do sleep 0.05; done"
    flags = ["-H", "hostB", "-prepend-pattern", "%h:", "--timeout", "30", "sh", "-c", script]
    with subprocess.Popen(
        [*handing_over_to(launcher), *flags], stdout=subprocess.PIPE, text=True
    ) as job:
        assert job.stdout.readline() == "hostB:ready\n"
        job.send_signal(signal.SIGUSR1)
        assert job.stdout.read() == "hostB:caught\n"


@pytest.mark.skipif(not {0, 1} <= os.sched_getaffinity(0), reason="needs processors 0 and 1")
@pytest.mark.parametrize(
    "flags, expected",
    [
        ("-rf file", "B1 A0-1 B0"),
        ("-H hostA,hostB:2 --map-by pe-list=1,0:ordered", "A1 B1 B0"),
        ("-H hostA,hostB:2 --cpu-set 1", "A1 B1 B1"),
        ("-H hostA,hostB:2 -x OMP_PLACES=cores --cpu-set 0-1", "A0-1 B0 B1"),
    ],
)
def test_rankfiles_cpu_sets_and_openmp_bind_on_each_host(
    mpirun, launcher, shared_directory, flags, expected
):
    (shared_directory / "file").write_text(
        "rank 0=hostB slot=1\nrank 1=hostA slot=0:*\nrank 2=hostB slot=0\n"
    )
    machine = ["-x", "HWLOC_SYNTHETIC=package:1 core:2 pu:1", "-x", "HWLOC_THISSYSTEM=1"]
    show = "echo $PMI_RANK $(uname -n)$(grep Cpus_allowed_list /proc/self/status | cut -f2)"
    done = mpirun(flags, *machine, "sh", "-c", show)
    assert lines(done.stdout) == [f"{n} host{place}" for n, place in enumerate(expected.split())]


@with_ssh
def test_ssh_is_given_the_hostfiles_user_and_port(mpirun, shared_directory, monkeypatch):
    log, ssh = f"{os.environ['HOME']}/ssh.log", f"{os.environ['HOME']}/ssh"
    with open(ssh, "w", opener=lambda path, flags: os.open(path, flags, 0o755)) as script:
        script.write(f"""#!/bin/sh
            while :; do case $1 in
                -p) port=$2; shift 2 ;; -*) shift ;; *) [ "$to" ] && break; to=$1; shift ;;
            esac; done
            echo $to $port >{log}; exec {os.environ["TWOHOST_AGENT"]} "${{to#*@}}" "$@"
        """)
    (shared_directory / "file").write_text("hostA\nme@hostB slots=2 port=2222\nhostC\n")
    script = ["sh", "-c", "echo $PMI_RANK $(nproc) $(uname -n)"]
    done = mpirun(f"-launcher-exec {ssh} --hostfile file -H hostA,hostB:2", *script)
    count = len(os.sched_getaffinity(0))
    assert lines(done.stdout) == [f"{n} {count} host{name}" for n, name in enumerate("ABB")]
    with open(log) as seen:
        assert seen.read() == "me@hostB 2222\n"


def test_ifhn_chooses_each_hosts_address(mpirun, shared_directory):
    (shared_directory / "file").write_text("hostA:1 ifhn=10.77.0.1\nhostB:1 ifhn=hostB\n")
    done = mpirun("-f file", "sh", "-c", f"echo $TERN_MCA_btl_tcp_if_include; {RANK}")
    assert lines(done.stdout) == ["10.77.0.1/32", "10.77.0.2/32", "size 2, sum 1"]
    (shared_directory / "file").write_text("hostB ifhn=10.77.0.1\n")
    done = mpirun("-f file true", status=None)
    assert done.returncode and "ifhn=10.77.0.1 is not an address" in done.stderr


@with_ssh
@pytest.mark.parametrize("flags", ["", "-machinefile nodes"])
def test_a_pbs_job_fills_its_nodes_and_passes_on_its_environment(mpirun, shared_directory, flags):
    (shared_directory / "nodes").write_text("hostA\nhostB\nhostB\n")
    variables = {"PBS_NODEFILE": str(shared_directory / "nodes"), "C": "c"}
    done = mpirun(flags, "sh", "-c", f"echo $C $(uname -n); {RANK}", variables=variables)
    assert lines(done.stdout) == ["c hostA", "c hostB", "c hostB", "size 3, sum 3"]


@with_slurm
@pytest.mark.parametrize(
    "allocation, flags, placed",
    [
        ("-N2", "", "A" * 8 + "B" * 8),
        ("-N2 -n3", "", "AAB"),
        ("-N2 --ntasks-per-node=2 -c2", "", "AABB"),
        ("-N2 --ntasks-per-node=2", "-n 3", "AAB"),
        ("-N2 --ntasks-per-node=2", "-n 6", "AAABBB"),
        ("-N2 --ntasks-per-node=2", "-ppn 1", "AB"),
        ("-N2 --ntasks-per-node=2", "-H hostB", "B"),
        ("-w hostB -n2", "", "BB"),
        ("-N2 -n2", "--launcher ssh", "AB"),
    ],
)
def test_mpirun_fills_a_slurm_allocation(launcher, allocation, flags, placed):
    done = run("salloc", "--quiet", *allocation.split(), MPIRUN, *flags.split(), *WHERE)
    assert hosts(done) == placed and "srun:" not in done.stderr


@with_slurm
def test_a_batch_script_runs_one_job_on_its_nodes(launcher, shared_directory):
    script = f"#!/bin/sh\n#SBATCH -N2 --ntasks-per-node=2\n{MPIRUN} {EXCHANGE}\n"
    run("sbatch", "--wait", "-o", "log", text=script, directory=shared_directory)
    assert (shared_directory / "log").read_text() == "size 4, local 0 1\n"


@with_slurm
@pytest.mark.parametrize("outer", ["srun", MPIRUN])
def test_each_task_or_rank_runs_its_own_mpirun_on_its_own_node(launcher, outer):
    done = run("salloc", "--quiet", "-N2", "-n2", outer, MPIRUN, "-n", 2, *WHERE)
    assert lines(done.stdout) == ["0 hostA", "0 hostB", "1 hostA", "1 hostB"]


@with_slurm
def test_an_interactive_step_has_the_whole_allocation(launcher):
    shell = f"srun -N2 -n3 --pty {MPIRUN} {EXCHANGE}"
    assert "size 3, local 0 1" in run("script", "-qec", shell, "/dev/null").stdout


@with_slurm
def test_two_jobs_of_one_script_run_at_the_same_time(launcher, shared_directory):
    os.mkfifo(shared_directory / "fifo")
    script = f"{MPIRUN} -H hostB cat fifo & {MPIRUN} -H hostB sh -c 'echo met >fifo'; wait"
    done = run("salloc", "--quiet", "-N2", "sh", "-c", script, directory=shared_directory)
    assert done.stdout == "met\n"
