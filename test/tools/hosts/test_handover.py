"""mpirun's options mean the same whichever launcher takes the job."""

# run by: check-hosts

import hashlib
import os
import re
import shutil
import subprocess

import pytest
from support.launchers import HYDRAS, handing_over_to
from support.staged import BUILD, MPIRUN, run

RANK = BUILD / "test/tools/programs/rank"
ROOT_PERMITS = [name for name in os.environ if "ALLOW_RUN_AS_ROOT" in name]


@pytest.fixture
def mpirun(launcher, monkeypatch):
    for name in ROOT_PERMITS:
        monkeypatch.delenv(name)
    return lambda *words, **options: run(*handing_over_to(launcher), *words, **options)


def lines(done):
    return sorted(done.stdout.splitlines())


def test_programs_get_their_hosts_variables_arguments_and_directory(mpirun, shared_directory):
    show = shared_directory / "show"
    show.write_text('#!/bin/sh\necho "$PMI_RANK/$PMI_SIZE $(uname -n) $A $B $C $# $* $PWD"\n')
    show.chmod(0o755)
    (shared_directory / "hosts").write_text("hostB slots=2\nhostA\n")
    done = mpirun(
        *["-f", "hosts", "-x", "A=it's $1", "-x", "C", "-n", 1, "show", "", "--mca", "a", "*"],
        *[":", "-x", "B=2", "-n", 2, "./show"],
        *[":", "-x", "A=3", "-H", "localhost,hostB", show],
        directory=shared_directory,
        variables={"C": "c"},
    )
    assert lines(done) == [
        f"0/5 hostB it's $1  c 4  --mca a * {shared_directory}",
        f"1/5 hostB it's $1 2 c 0  {shared_directory}",
        f"2/5 hostA it's $1 2 c 0  {shared_directory}",
        f"3/5 hostA 3 2 c 0  {shared_directory}",
        f"4/5 hostB 3 2 c 0  {shared_directory}",
    ]


def test_parameters_reach_the_ranks_and_do_not_upset_the_launcher(mpirun):
    show = "echo $TERN_MCA_btl $TERN_MCA_pml $TERN_MCA_a $OMPI_MCA_btl"
    done = mpirun(
        *["-H", "hostB", "--mca", "btl", "self,uct", "--mca", "pml", "tern", "sh", "-c", show],
        variables={"TERN_MCA_a": "b 'c' \"d\"", "OMPI_MCA_btl": "self,chaos"},
    )
    assert done.stdout == "self,uct tern b 'c' \"d\" self,chaos\n"
    # Whatever its parameters, Open MPI 4 warns when its agent starts faster than it expects.
    assert [line for line in done.stderr.splitlines() if "Warning: setpgid(" not in line] == []


every_launcher = pytest.mark.parametrize(
    "launcher", ["prterun", "mpirun.openmpi", *HYDRAS, "srun"], indirect=True
)


@every_launcher
def test_every_host_gets_the_shared_heap(mpirun):
    program = BUILD / "test/mpi/memory/programs/allocator"
    done = mpirun("-H", "hostA,hostB", "--shared-heap", program, "large_blocks_are_shared")
    assert "no effect" not in done.stderr


def test_no_text_is_run_as_shell_code_and_long_lists_arrive(mpirun, shared_directory):
    ran = f"{os.environ['HOME']}/ran"
    code = f"$(touch {ran})`touch {ran}`\"; touch {ran}; '\\\n"
    inherited = ["OMPI_MCA_pml_trace_file", "OMPI_MCA_other", "TERN_MCA_other", "PASSED"]
    names = [*inherited, "TERN_MCA_given", "SET", "a-b"]
    words = [code, "", os.fsdecode(bytes(range(1, 256)))]
    words += [f"results/part-{number:06}.dat" for number in range(9000)]
    script = 'printf "%s\\0" "$@" | md5sum'
    done = mpirun(
        *["-H", "hostB", "-x", "PASSED", "-x", f"SET={code}", "-x", f"a-b={code}"],
        *["--mca", "given", code, "printenv", "-0", *names],
        *[":", "-H", "hostB", "sh", "-c", script, "sh", *words],
        variables=dict.fromkeys(inherited, code) | {"OMPI_MCA_$(touch ran)": "1"},
    )
    assert not os.path.exists(ran)
    digest = hashlib.md5(os.fsencode("".join(f"{word}\0" for word in words)))
    line = f"{digest.hexdigest()}  -\n"
    assert line in done.stdout and done.stdout.replace(line, "") == f"{code}\0" * len(names)


@pytest.mark.parametrize(
    "launcher, flags, variable",
    [
        ("mpirun.openmpi", ["--mca", "oob_foo", "$(touch ran)"], "A"),
        ("mpirun.openmpi", ["--mca", "oob_$(touch ran)", "1"], "A"),
        ("mpirun.openmpi", [], "OMPI_MCA_plm_rsh_args"),
        ("prterun", ["--mca", "plm_ssh_chdir", "/; touch ran"], "A"),
        ("prterun", [], "PRTE_MCA_foo"),
        ("prterun", [], "PMIX_MCA_foo"),
        ("mpiexec.hydra", [], "HYDRA_LAUNCHER_EXEC"),
    ],
    indirect=["launcher"],
)
def test_shell_code_in_a_launchers_own_setting_is_refused(mpirun, flags, variable):
    done = mpirun("-H", "hostB", *flags, "true", variables={variable: "$(touch ran)"}, status=2)
    assert "touch ran" in done.stderr and "to a shell" in done.stderr
    assert not os.path.exists(f"{os.environ['HOME']}/ran")


def test_variables_of_files_and_of_the_list_reach_other_hosts(mpirun, shared_directory):
    (shared_directory / "tune").write_text("-x A=1 -x B")
    variables = {"B": "2", "D": "4", "OMPI_MCA_mca_base_env_list": "C=3;D"}
    flags = ["--tune", shared_directory / "tune", "-H", "hostB"]
    assert mpirun(*flags, "sh", "-c", "echo $A$B$C$D", variables=variables).stdout == "1234\n"


@pytest.mark.parametrize("launcher", ["mpiexec.hydra"], indirect=True)
def test_a_wrapper_may_use_any_low_descriptor(mpirun):
    script = f'for n in $(seq 3 40); do eval "exec $n>&1"; done; exec {RANK}'
    assert mpirun("-H", "hostA,hostB", "bash", "-c", script).stdout == "size 2, sum 1\n"


@pytest.mark.parametrize("launcher", ["mpiexec.hydra"], indirect=True)
def test_the_timeout_holds_although_a_host_cannot_be_reached(mpirun):
    done = mpirun("--timeout", 1, "-H", "hostA,hostC", "true", status=None, seconds=30)
    assert done.returncode != 0


@pytest.mark.parametrize("launcher", ["prterun", "mpirun.openmpi"], indirect=True)
def test_the_parameter_for_ssh_reaches_the_launcher(mpirun, monkeypatch):
    monkeypatch.delenv("OMPI_MCA_plm_rsh_agent")
    monkeypatch.delenv("PRTE_MCA_plm_ssh_agent")
    agent = ["--mca", "plm_rsh_agent", os.environ["TWOHOST_AGENT"]]
    assert mpirun("-H", "hostB", *agent, "uname", "-n").stdout == "hostB\n"


@pytest.mark.parametrize("launcher", ["prterun", "mpirun.openmpi", "mpiexec.hydra"], indirect=True)
def test_hosts_may_be_given_by_address(mpirun):
    assert mpirun("-H", "10.77.0.2,10.77.0.1", RANK).stdout == "size 2, sum 1\n"


def test_programs_form_one_job_and_know_their_numbers(mpirun):
    done = mpirun("-H", "hostA,hostB", "-n", 1, RANK, "application", ":", RANK, "application")
    numbers = [f"rank {rank}, application {number}" for rank, number in enumerate([0, 1, 1])]
    assert lines(done) == [*numbers, "size 3, sum 3"]


def test_only_rank_0_reads_the_input_and_ranks_may_outnumber_processors(mpirun):
    done = mpirun("-H", "hostB,hostA", "-n", 20, "sh", "-c", 'sed "s/^/$PMI_RANK /"', text="in\n")
    assert done.stdout == "0 in\n"


def test_each_host_binds_its_ranks_from_its_first_processor(mpirun):
    show = ["sh", "-c", "echo $PMI_RANK $(grep Cpus_allowed_list /proc/self/status | cut -f2)"]
    here = [line.split()[1] for line in lines(run(MPIRUN, "--bind-to", "hwthread", "-n", 2, *show))]
    done = mpirun("--bind-to", "hwthread", "-H", "hostB,hostA:2", *show, ":", "-H", "hostB", *show)
    assert lines(done) == [f"{rank} {here[place]}" for rank, place in enumerate([0, 0, 1, 1])]


def test_the_timeout_ends_the_job(mpirun):
    done = mpirun("--timeout", 1, "-H", "hostB", "sleep", 100, status=None, seconds=30)
    assert done.returncode != 0


def test_a_missing_program_is_named(mpirun):
    assert "no-such-program" in mpirun("-H", "hostB", "no-such-program", status=127).stderr


@pytest.mark.parametrize("launcher", HYDRAS, indirect=True)
def test_a_program_that_one_host_lacks_ends_the_job(mpirun):
    done = mpirun("-H", "hostA", RANK, ":", "-H", "hostB", "no-such-program", status=127)
    assert "cannot run 'no-such-program' as rank 1" in done.stderr


def test_this_host_by_its_address_needs_no_launcher():
    done = run(MPIRUN, "-H", "10.77.0.1:2,HOSTA,hostA.example", RANK, variables={"PATH": ""})
    assert done.stdout == "size 4, sum 6\n"


def test_tune_files_directories_tags_and_binding_reports_work(mpirun, shared_directory):
    (shared_directory / "inner").mkdir()
    (shared_directory / "tune").write_text("btl_tcp_links = 3")
    show = ["sh", "-c", 'echo "$PWD $("$0" --value btl_tcp_links)"', MPIRUN.with_name("tern_info")]
    done = mpirun(
        *["--tune", "tune", "--tag-output", "--report-bindings"],
        *["-H", "hostA", *show, ":", "-H", "hostB", "-wdir", "inner", *show],
        directory=shared_directory,
    )
    for rank, (line, directory) in enumerate(zip(lines(done), ["", "/inner"], strict=True)):
        tag, _, rest = line.partition(f"{shared_directory}")
        assert str(rank) in tag and rest == f"{directory} 3"
    assert "rank 1 on hostB is not bound" in done.stderr


needs_gdb = pytest.mark.skipif(not shutil.which("gdb"), reason="gdb is not installed")


@needs_gdb
def test_each_host_prints_its_ranks_stacks_at_the_timeout(launcher, shared_directory):
    os.mkfifo(fifo := shared_directory / "fifo")
    flags = ["--timeout", "1", "--get-stack-traces", "-H", "hostA,hostB"]
    command = [*handing_over_to(launcher), *flags, "cat", fifo]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as job:
        seen = ""
        while seen.count("stack of rank") < 2 and (line := job.stderr.readline()):
            seen += line
        os.close(os.open(fifo, os.O_RDWR))  # ends the ranks before the launcher's later limit
        seen += job.stderr.read()
    assert len(re.findall(r"#0 .*open", seen)) == 2
    assert "stack of rank 0 " in seen and "stack of rank 1 " in seen


@needs_gdb
def test_a_rank_on_another_host_runs_under_gdb(mpirun, launcher):
    rank, hosts = (0, "hostB,hostA") if "hydra" in launcher.name else (1, "hostA,hostB")
    done = mpirun("--gdb", rank, "-H", hosts, RANK, text="shell uname -n\nrun\nquit\n")
    assert "hostB" in done.stdout and "size 2, sum 1" in done.stdout


# A launcher whose main thread waits for a lock, which its other thread releases or waits for too.
LOCKED_LAUNCHER = """#include <poll.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdlib.h>
static sem_t lock;
static void *other(void *unused)
{
    getenv("DEADLOCK") ? sem_wait(&lock) : poll(NULL, 0, 2500);
    sem_post(&lock);
    return unused;
}
int main(void)
{
    sem_init(&lock, 0, 0);
    pthread_create(&(pthread_t){0}, NULL, other, NULL);
    return sem_wait(&lock);
}
"""


@pytest.mark.parametrize("launcher", ["mpirun.openmpi"], indirect=True)  # so Tern has PMIx
def test_a_launcher_is_ended_if_it_deadlocks_but_not_while_it_only_waits(launcher, tmp_path):
    run("cc", "-pthread", "-xc", "-", "-o", tmp_path / "prterun", text=LOCKED_LAUNCHER)
    job = [*handing_over_to(tmp_path / "prterun"), "--mca", "btl_base_timeout", 1, "-H", "hostB"]
    assert run(*job, "true").stderr == ""
    done = run(*job, "true", variables={"DEADLOCK": "1"}, status=-9, seconds=20)
    assert done.stderr == "tern: ending the launcher, which is deadlocked\n"
