"""tern_tune. No test judges a real time: a stand-in for mpirun gives the times to decide on."""

import re
import shutil

import pytest
from support.staged import BUILD, MPIRUN, PREFIX, run

TERN_TUNE = PREFIX / "bin/tern_tune"
LIMIT = "btl_sm_eager_limit"


def settings_in(file):
    return dict(re.findall(r"^(\w+) *= (\S+)", file.read_text(), re.MULTILINE))


def tune_given(directory, times, **options):
    """`times` has, for some settings, the time of each round; the list repeats. Others take 100."""
    shutil.copy(TERN_TUNE, directory)
    (directory / "tern_info").symlink_to(PREFIX / "bin/tern_info")
    cases = "".join(
        f'*"{setting} "*) count={number}; set -- {" ".join([rounds] * 21)};; '
        for number, (setting, rounds) in enumerate(times.items())
    )
    (directory / "mpirun").write_text(f"""#!/bin/sh
        case $* in {cases} *) echo 100; exit;; esac
        echo >>$count; shift $(($(wc -l <$count) - 1)); echo $1""")
    (directory / "mpirun").chmod(0o755)
    return run(directory / "tern_tune", directory=directory, **options)


def test_a_value_changes_only_for_a_clear_and_steady_gain(tmp_path):
    times = {
        f"{LIMIT} 8k": "90",
        f"{LIMIT} 16k": "80 80 80 80 80 80 80 80 80 9000",  # the best, despite a hiccup
        f"{LIMIT} 128k": "95",
        "btl_sm_max_send_size 8k": "99",  # too small a gain
        "pml_ob1_rdma_chunk 64k": "50 50 110",  # too unsteady
        "pml_ob1_rdma_min_block 2k": "1 101 101 101 101",  # luck
    }
    in_force = {"btl_sm_max_send_size": "24k", "pml_ob1_rdma_chunk": "1m"}
    in_force["pml_ob1_rdma_min_block"] = "32768"
    variables = {f"TERN_MCA_{name}": value for name, value in in_force.items()}
    done = tune_given(tmp_path, times, variables=variables)
    assert settings_in(tmp_path / "tern.tune") == {LIMIT: "16k", **in_force}
    assert "20% less time" in done.stdout and "round 21 of" in done.stderr


def test_a_file_that_says_unchanged_changes_nothing(tmp_path):
    assert tune_given(tmp_path, {}).stdout.count("unchanged") == 4
    job = ["-n", 2, "--mca", "btl_base_verbose", 1, BUILD / "test/tools/programs/rank"]
    limits = [
        re.findall(r"by sm, eagerly up to (\d+)", run(MPIRUN, *flags, *job).stderr)
        for flags in ([], ["--tune", tmp_path / "tern.tune"])
    ]
    assert limits[0] and limits[0] == limits[1]


def test_the_tools_may_be_in_a_directory_whose_name_a_shell_would_act_on(tmp_path):
    (directory := tmp_path / "it's a $dir").mkdir()
    assert tune_given(directory, {}).stdout.count("unchanged") == 4


def test_a_failed_run_leaves_an_earlier_file_alone(tmp_path):
    (tmp_path / "tern.tune").write_text("earlier")
    assert "in place of a time" in tune_given(tmp_path, {f"{LIMIT} 8k": "nan"}, status=1).stderr
    assert (tmp_path / "tern.tune").read_text() == "earlier"


def test_a_failed_run_shows_what_the_command_said(tmp_path):
    done = run(TERN_TUNE, tmp_path / "file", variables={f"TERN_MCA_{LIMIT}": "lots"}, status=1)
    assert '"lots" (from' in done.stderr and list(tmp_path.iterdir()) == []


def test_a_real_run_keeps_its_time_limit_and_writes_a_file_that_mpirun_takes(tmp_path):
    variables = {"TERN_MCA_moon": "1", "TERN_MCA_pml_trace_file": str(tmp_path / "trace")}
    done = run(TERN_TUNE, "--seconds", 1, tmp_path / "file", variables=variables)
    assert "moon" not in done.stderr and not (tmp_path / "trace").exists()
    assert "measuring 4 thresholds" in done.stderr and "round 21 " not in done.stderr
    assert len(settings_in(tmp_path / "file")) == 4
    assert (
        run(MPIRUN, "--tune", tmp_path / "file", "-n", 2, BUILD / "test/tools/programs/rank").stderr
        == ""
    )


@pytest.mark.parametrize("exercise", ["sizes", "bulk", "blocks"])
def test_each_exercise_gives_a_time(exercise):
    assert (
        float(run(MPIRUN, "--timeout", 50, "-n", 2, TERN_TUNE, "--exercise", exercise).stdout) > 0
    )


@pytest.mark.parametrize(
    "arguments, status, words",
    [
        ("/absent/file", 1, "cannot write"),
        ("--seconds", 2, "whole number"),
        ("a b", 2, "'b'"),
        ("--help=1", 2, "takes no value"),
    ],
)
def test_a_mistake_is_reported_before_anything_is_measured(arguments, status, words):
    (line,) = run(TERN_TUNE, *arguments.split(), status=status).stderr.splitlines()
    assert words in line
