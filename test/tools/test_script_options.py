"""The options of job scripts for MPICH, Intel MPI and Open MPI, on one host."""

# variants: default asan

import os
import re

import pytest
from support.staged import BUILD, MPIRUN, run

RANK = BUILD / "test/tools/programs/rank"
HERE = os.uname().nodename
BOTH = ["sh", "-c", "echo out $PMI_RANK; echo err $PMI_RANK >&2"]
SHOW_PROCESSORS = "echo $PMI_RANK $(grep Cpus_allowed_list /proc/self/status | cut -f2)"


@pytest.fixture
def mpirun(tmp_path):
    (tmp_path / "show").write_text('#!/bin/sh\nIFS="|"; echo "$PMI_RANK $A $B $*"\n')
    (tmp_path / "show").chmod(0o755)
    return lambda flags, *words, **options: run(
        MPIRUN, *flags.split(), *words, directory=tmp_path, **options
    )


def lines(text):
    return sorted(line.rstrip() for line in text.splitlines())


@pytest.mark.parametrize(
    "flags, expected",
    [
        ("-genv A 1 -genv B=2=3 -n 1 show : -n 1 show", ["0 1 2=3", "1 1 2=3"]),
        ("-n 1 -env A 1 show : -n 1 -env B=2 show", ["0 1 b", "1  2"]),
        ("-env A 1 -genv A g -n 1 show : -genv B -2 -n 1 show", ["0 1 -2", "1 g -2"]),
        ("-genv A 1 -genv A 2 -genv B= -n 1 show", ["0 2"]),
        ("-genvall -n 1 -env B 1 -envlist B,UNSET show : -n 1 -envall show", ["0  1", "1  b"]),
    ],
)
def test_genv_is_for_all_programs_and_env_for_one(mpirun, flags, expected):
    assert lines(mpirun(flags, variables={"B": "b"}).stdout) == expected


@pytest.mark.parametrize("option", ["-genv", "-env"])
def test_mca_outranks_them(mpirun, option):
    flags = f"{option} TERN_MCA_btl self --mca btl self,sm {option} A 1 -n 1"
    assert mpirun(flags, "printenv", "TERN_MCA_btl", "A").stdout == "self,sm\n1\n"


@pytest.mark.parametrize(
    "flags, text",
    [
        ("-configfile file", "-n 1 -env A 1 show x\n-n 1 -genv B 2 show y z\n"),
        ("-configfile file -genv B 2", "-n 1 -env A=1 show x : -n 1 show y z"),
        ("-configfile file", "-genv B 2\n-n 1 -env A 1 \\\n show x :\n-n 1 show y\\\nz\n"),
        ("-x B=2 --app file", "-np 1 -x A=1 show x // one\n-np 1 show y z # two\n"),
        ("-x B=2 --app file", "\ufeff# c\r\n\r\n -np\t1 -x A=1 show x \r\n-np 1 show y z"),
    ],
)
def test_a_file_can_list_the_programs(mpirun, tmp_path, flags, text):
    (tmp_path / "file").write_bytes(text.encode())
    assert lines(mpirun(flags).stdout) == ["0 1 2 x", "1  2 y|z"]


def test_such_a_files_programs_form_one_job_and_no_shell_reads_it(mpirun, tmp_path):
    (tmp_path / "file").write_text(f"-n 1 {RANK} application\n-n 1 {RANK} application\n")
    assert lines(mpirun("-configfile file").stdout)[1:] == [
        "rank 1, application 1",
        "size 2, sum 1",
    ]
    (tmp_path / "file").write_text("-n 1 show $HOME * it's a#b http://c >d\n")
    assert mpirun("--app file").stdout == "0   $HOME|*|it's|a#b|http://c|>d\n"


def test_path_is_searched_first_and_only_for_its_program(mpirun, tmp_path):
    for name in "ab":
        (tmp_path / name).mkdir()
        (tmp_path / name / "echo").write_text(f"#!/bin/sh\necho {name} $PWD")
        (tmp_path / name / "echo").chmod(0o755)
    done = mpirun("-n 1 -wdir / -path absent:a echo : -n 1 echo plain")
    assert lines(done.stdout) == ["a /", "plain"]
    done = mpirun("-gpath b -gwdir / -n 1 -path a -wdir a echo : -n 1 echo")
    assert lines(done.stdout) == [f"a {tmp_path}/a", "b /"]


def test_iface_chooses_the_interface_for_tcp(mpirun):
    assert mpirun("-iface lo -n 1 printenv TERN_MCA_btl_tcp_if_include").stdout == "lo\n"


def test_any_one_rank_can_have_the_input(mpirun):
    assert mpirun("-n 3 --stdin 2 -l cat", text="a\n").stdout == "[2] a\n"


@pytest.mark.parametrize(
    "flags, form",
    [
        ("-l", r"\[{0}\] "),
        ("-prepend-rank", r"\[{0}\] "),
        ("-prepend-pattern %r,%g,%p,%h,%t,%%:", r"{0},0,0," + HERE + r",\d+,%:"),
        ("--timestamp-output", r"\w\w\w \w\w\w [ \d]\d \d\d:\d\d:\d\d \d+<std{1}>:"),
        ("--output timestamp,tag", r".*:\d\d \d+\[1,{0}\]<std{1}>:"),
    ],
)
def test_lines_begin_as_their_launcher_would_begin_them(mpirun, flags, form):
    done = mpirun(f"{flags} -n 2", *BOTH)
    for stream, text in (("out", done.stdout), ("err", done.stderr)):
        for rank, line in enumerate(sorted(text.splitlines(), key=lambda line: line[-1])):
            assert re.fullmatch(f"{form.format(rank, stream)}{stream} {rank}", line)
        assert len(text.splitlines()) == 2


def test_patterns_send_the_output_to_new_files_instead(mpirun, tmp_path):
    for name in ("o.0", "errors"):
        (tmp_path / name).write_text("from an earlier run\n")
    done = mpirun("-n 2 -l -wdir / -outfile-pattern o.%r -errfile-pattern errors", *BOTH)
    assert (done.stdout, done.stderr) == ("", "")
    assert [(tmp_path / f"o.{rank}").read_text() for rank in "01"] == ["[0] out 0\n", "[1] out 1\n"]
    assert lines((tmp_path / "errors").read_text()) == ["[0] err 0", "[1] err 1"]


def test_ranks_that_share_a_file_mix_no_lines(mpirun, tmp_path):
    done = mpirun("-n 4 -outfile-pattern %h", "sh", "-c", "seq 100000 120000; echo e >&2")
    assert done.stderr == "e\n" * 4
    assert lines((tmp_path / HERE).read_text()) == sorted(4 * [*map(str, range(100000, 120001))])


def test_output_filename_copies_each_ranks_streams_to_open_mpis_paths(mpirun, tmp_path):
    done = mpirun("-n 11 --output-filename 50%:a", *BOTH)
    assert len(done.stdout.splitlines()) == len(done.stderr.splitlines()) == 11
    assert (tmp_path / "50%:a/1/rank.03/stdout").read_text() == "out 3\n"
    assert (tmp_path / "50%:a/1/rank.10/stderr").read_text() == "err 10\n"
    done = mpirun("-n 1 --merge-stderr-to-stdout --output-filename d:nojobid,nocopy", *BOTH)
    assert not done.stdout and (tmp_path / "d/rank.0/stdout").read_text() == "out 0\nerr 0\n"


@pytest.mark.skipif(not {0, 1} <= os.sched_getaffinity(0), reason="needs processors 0 and 1")
@pytest.mark.parametrize(
    "flags, variable, expected",
    [
        ("--cpu-set 1 -n 2", "A=", ["1", "1"]),
        ("--cpu-list 0,1", "A=", ["0-1", "0-1"]),
        ("--cpu-set 1", "A=", ["1"]),
        ("--cpu-set 1 -H localhost:2", "A=", ["1", "1"]),
        ("--cpu-list 0-1 --bind-to cpu-list:ordered", "A=", ["0", "1"]),
        ("--map-by pe-list=0,1:ordered", "A=", ["0", "1"]),
        ("--cpu-list 1,0 --bind-to cpu-list:ordered -n 3", "A=", ["1", "0", "1"]),
        ("--map-by pe-list=1:ordered -n 2", "A=", ["1", "1"]),
        ("--map-by pe-list=1,0:ordered:PE=2", "A=", ["0-1"]),
        ("-rf file", "A=", ["1", "0-1", "0", "0-1"]),
        ("-rf file", "OMP_PROC_BIND=true", ["1", "0-1", "0", "0-1"]),
        ("-n 2", "OMP_PROC_BIND=spread", ["0", "1"]),
        ("-n 2", "OMP_PLACES=cores", ["0", "1"]),
        ("-n 4", "GOMP_CPU_AFFINITY=0-1", ["0", "0", "1", "1"]),
        ("-n 2", "KMP_AFFINITY=granularity=fine,compact", ["0", "1"]),
        ("-n 2 -genv OMP_PROC_BIND TRUE", "A=", ["0", "1"]),
        ("-n 1", "OMP_PROC_BIND=true", ["0-1"]),
        ("-n 2 --bind-to none", "OMP_PROC_BIND=true", ["0-1", "0-1"]),
        ("-n 2 -x OMP_PROC_BIND=FALSE", "OMP_PLACES=cores", ["0-1", "0-1"]),
        ("-n 2", "KMP_AFFINITY=verbose,none", ["0-1", "0-1"]),
    ],
)
def test_cpu_sets_rankfiles_and_openmp_bind_the_ranks(tmp_path, flags, variable, expected):
    slots = ["slot=1", "slot=0,1", "slot=0", ""]
    text = "".join(f"rank {rank}=localhost {slot}\n" for rank, slot in enumerate(slots))
    (tmp_path / "file").write_text(text)
    machine = {"HWLOC_SYNTHETIC": "package:1 core:2 pu:1", "HWLOC_THISSYSTEM": "1"}
    command = ["env", variable, MPIRUN, *flags.split(), "sh", "-c", SHOW_PROCESSORS]
    done = run("taskset", "-c", "0,1", *command, variables=machine, directory=tmp_path)
    assert lines(done.stdout) == [f"{rank} {place}" for rank, place in enumerate(expected)]


@pytest.mark.skipif(not {0, 1} <= os.sched_getaffinity(0), reason="needs processors 0 and 1")
@pytest.mark.parametrize("variable", ["OMP_PROC_BIND=true", "GOMP_CPU_AFFINITY=0-1"])
def test_a_real_openmp_run_time_stays_in_its_ranks_share(tmp_path, variable):
    source = """#define _GNU_SOURCE
        #include <sched.h>
        #include <stdio.h>
        int main(void) {
        #pragma omp parallel num_threads(2)
            printf("%d\\n", sched_getcpu());
        }"""
    run("gcc", "-fopenmp", "-xc", "-", "-o", tmp_path / "where", text=source)
    done = run("taskset", "-c", "0,1", "env", variable, MPIRUN, "-n", 2, "-l", tmp_path / "where")
    assert lines(done.stdout) == ["[0] 0", "[0] 0", "[1] 1", "[1] 1"]


@pytest.mark.parametrize(
    "flags, status, words",
    [
        ("-genv A", 2, "-genv needs NAME VALUE or NAME=VALUE"),
        ("-env =a true", 2, "-env needs NAME VALUE"),
        ("-ppn 0 true", 2, "-ppn needs a whole number"),
        ("-configfile absent", 2, "absent: No such file"),
        ("-configfile /dev/null", 2, "names no program"),
        ("--app loop", 2, "only one file"),
        ("--app loop true", 2, "either in loop or on the command line"),
        ("-outfile-pattern %x true", 2, "'%x' is unknown"),
        ("-prepend-pattern a% true", 2, "'%' is unknown"),
        ("-outfile-pattern show/a true", 1, "show/a: Not a directory"),
        ("--output-filename show true", 1, "stdout: Not a directory"),
        ("-outfile-pattern /dev/full echo", 1, "No space left"),
        ("--cpu-set 0- true", 2, "not '0-'"),
        ("--cpu-set 9999 true", 2, "that this host lacks"),
        ("-n 2 --stdin 2 true", 2, "a rank from 0 to 1"),
    ],
)
def test_a_mistake_gets_one_clear_line(mpirun, tmp_path, flags, status, words):
    (tmp_path / "loop").write_text("--app loop\n")
    (line,) = mpirun(flags, status=status).stderr.splitlines()
    assert words in line
