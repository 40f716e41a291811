"""Where parameters come from, how files are read, and what is said of mistakes."""

# variants: default asan

import json
import os
import re

import pytest
from support.launchers import fetch, path_of, why_unusable
from support.staged import BUILD, MPIRUN, PREFIX, run

RANK = BUILD / "test/tools/programs/rank"
TERN_INFO = PREFIX / "bin/tern_info"
LIMIT = "btl_sm_eager_limit"


@pytest.fixture(autouse=True)
def directory(tmp_path, monkeypatch):
    (tmp_path / ".tern").mkdir()
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.delenv("TERN_USERCONFDIR", raising=False)
    monkeypatch.setenv("TERN_SYSCONFDIR", str(tmp_path))
    monkeypatch.setenv("MPIEXEC_TIMEOUT", "50")
    monkeypatch.chdir(tmp_path)
    return tmp_path


def job(*flags, **options):
    return run(MPIRUN, "-n", 2, *flags, RANK, **options)


def limit_in_use(*flags, **options):
    report = job("--mca", "btl_base_verbose", 1, *flags, **options).stderr
    (limit,) = set(re.findall(r"by sm, eagerly up to (\d+) bytes", report))
    return int(limit)


def shown(name, *flags):
    output = run(MPIRUN, "-n", 1, *flags, TERN_INFO, name).stdout
    return re.search(rf"{name} = (.*) \((.*)\)", output).groups()


def test_each_source_outranks_those_before_it(directory, monkeypatch):
    flags = []

    def holds(value, source):
        assert shown(LIMIT, *flags) == (str(value), source)
        assert limit_in_use(*flags) == value

    assert shown(LIMIT)[1] == "default"
    for value, name in enumerate(["tern-mca-params.conf", ".tern/mca-params.conf", "a", "b", "c"]):
        (directory / name).write_text(f"{LIMIT} = 99\n{LIMIT} = {value}\n")
        if name == "a":
            monkeypatch.setenv("TERN_TUNE", f"{directory}/a")
        elif name in "bc":
            flags[:0] = ["--tune", name]
        holds(value, f"{directory}/{name}:2")
    for value, prefix in enumerate(["OMPI_MCA_", "TERN_MCA_"], 10):
        monkeypatch.setenv(prefix + LIMIT, str(value))
        holds(value, prefix + LIMIT)
    flags += ["--mca", "btl_vader_eager_limit", 20, "-x", f"TERN_MCA_{LIMIT}=21"]
    holds(20, "--mca")


def test_tune_files_add_up_and_are_found_from_any_directory(directory):
    (directory / "x,y").mkdir()
    (directory / "x,y/a").write_text(f"{LIMIT} = 1")
    (directory / "x,y/b").write_text(f"{LIMIT} = 2\nbtl_base_verbose = 1")
    done = job("--tune", "a,b", "-wdir", "/", directory=directory / "x,y")
    assert "by sm, eagerly up to 1 bytes" in done.stderr


def test_tern_info_adds_up_tune_files_as_mpirun_does(directory, monkeypatch):
    names = [LIMIT, "btl_tcp_links", "btl_base_timeout"]
    for count in (1, 2, 3):
        (directory / str(count)).write_text(
            "".join(f"{name} = {count}\n" for name in names[:count])
        )
    monkeypatch.setenv("TERN_TUNE", "3")
    for count, name in enumerate(names, 1):
        assert run(TERN_INFO, "--tune", 1, "--tune", 2, "--value", name).stdout == f"{count}\n"


def test_the_users_file_may_be_in_another_directory(directory, monkeypatch):
    (directory / ".tern/mca-params.conf").write_text("no setting!")
    (directory / "mca-params.conf").write_text(f"{LIMIT} = 1")
    monkeypatch.setenv("TERN_USERCONFDIR", str(directory))
    assert shown(LIMIT) == ("1", f"{directory}/mca-params.conf:1")


def test_open_mpis_own_file_is_not_read(directory):
    (directory / ".openmpi").mkdir()
    (directory / ".openmpi/mca-params.conf").write_text(f"{LIMIT} = 1")
    assert shown(LIMIT)[1] == "default"


@pytest.mark.parametrize(
    "text",
    [
        f"\ufeff{LIMIT}=8k\r\n",
        f"# mine\r\r// old\r\t{LIMIT}\t=\t8K\t\r",
        f'{LIMIT} = "8KiB"  # why',
        f"\ufeff# joined to another file\n\ufeff{LIMIT} = 8 KiB\n",
        f"'{LIMIT}' = '8kb'#why\n\n",
        f"{LIMIT}\t0x2000#why\n",
        "btl_vader_eager_limit =\u00a08192\n",
        f"btl = self,sm#why\n--mca {LIMIT} 8k#and why not\n",
        f"{LIMIT} = \u201c8k\u201d",
        f'--mca btl self,vader -mca {LIMIT} "8k" # as in Open MPI\n',
    ],
)
def test_a_file_is_read_as_people_save_it(directory, text):
    (directory / "file").write_bytes(text.encode())
    assert limit_in_use("--tune", "file") == 8192


@pytest.mark.parametrize(
    "text, value",
    [
        ('" a # b "', " a # b "),
        ("a b=c's  # d", "a b=c's"),
        ("", ""),
        ('""', ""),
        ("run#1.json #2", "run#1.json"),
        ("a# why", "a"),
        ("#why", ""),
    ],
)
def test_a_text_keeps_what_is_inside_it(directory, text, value):
    (directory / "file").write_text(f"btl_tcp_if_include = {text}\n")
    assert shown("btl_tcp_if_include", "--tune", "file") == (value, f"{directory}/file:1")


@pytest.mark.parametrize(
    "words, truth", [("TRUE Yes oN 1 Enabled", "true"), ("False NO Off 0 disabled", "false")]
)
def test_booleans_may_be_in_any_case(directory, words, truth):
    for word in words.split():
        (directory / "file").write_text(f"mpi_yield_when_idle = {word}\r\n")
        done = run(TERN_INFO, "--json", "--tune", "file", "mpi_yield_when_idle")
        assert f'"value": {truth}' in done.stdout


@pytest.mark.parametrize(
    "line, words",
    [
        ("btl_tcp_links = 17", "from 1 to 16"),
        (f"{LIMIT} = 8q", "from 0 to 1073741824"),
        (f"{LIMIT} = 8 16", '"8 16"'),
        ("mpi_yield_when_idle = maybe", "true or false"),
        ("pml_ob1_protocol = best", "one of auto,"),
        (f'{LIMIT} = "8k', "quote that is not closed"),
        (f'{LIMIT} = "8"k', "NAME = VALUE"),
        (f"{LIMIT}: 8k", "NAME = VALUE"),
        (LIMIT, "has no value"),
        ("= 8k", "NAME = VALUE"),
        ("[section]", "NAME = VALUE"),
        ("-x =1", "-x NAME=VALUE"),
        ("-x A=1 2", "-x NAME=VALUE"),
        ("pml_stall_timeout = 5d", "90s, 5m or 2h"),
        ("pml_stall_timeout = 1500ms", "whole seconds"),
    ],
)
def test_a_bad_line_is_refused_with_its_place_and_what_is_allowed(directory, line, words):
    (directory / "file").write_bytes(f"# one\r\n\r\n{line}\r\n".encode())
    (by_mpirun,) = job("--tune", "file", status=2).stderr.splitlines()
    by_rank = run(RANK, variables={"TERN_TUNE": f"{directory}/file"}, status=None)
    assert by_rank.returncode and not by_rank.stdout
    for message in (by_mpirun, by_rank.stderr):
        assert f"{directory}/file:3" in message and words in message


@pytest.mark.parametrize("line", ["btl = self,pigeon", "btl_tcp_disable_family = 5"])
def test_a_value_that_only_its_user_can_judge_has_its_place_too(directory, line):
    (directory / ".tern/mca-params.conf").write_text(f"btl = self,tcp\n{line}")
    done = job(status=None)
    assert done.returncode and "mca-params.conf:2" in done.stderr


@pytest.mark.parametrize(
    "name, words",
    [("absent", "No such file"), (".", "Is a directory"), ("wide", "UTF-8"), ("pipe", "a pipe")],
)
def test_a_tune_file_that_cannot_be_read_is_refused(directory, name, words):
    (directory / "wide").write_text(f"{LIMIT} = 8k", encoding="utf-16")
    os.mkfifo(directory / "pipe")
    assert words in job("--tune", name, status=2).stderr


@pytest.mark.parametrize(
    "name, nearest",
    [
        ("btl_sm_eager_limt", LIMIT),
        ("BTL_SM_EAGER_LIMIT", LIMIT),
        ("btl_vader_eagerlimit", LIMIT),
        ("ring_size", "btl_sm_ring_size"),
        ("blt", "btl"),
    ],
)
def test_an_unknown_name_gets_one_warning_with_the_nearest(directory, name, nearest):
    (directory / "file").write_text(f"{name} = 1")
    done = job("--mca", name, 1, "--tune", "file")
    (line,) = done.stderr.splitlines()
    assert f"{name} (from --mca) is unknown" in line and line.endswith(f" {nearest}")
    assert done.stdout == "size 2, sum 1\n"


def test_an_unknown_name_in_a_file_has_its_place(directory):
    (directory / ".tern/mca-params.conf").write_text("\nmoon = 1")
    assert "mca-params.conf:2) is unknown" in job().stderr


@pytest.mark.skipif(not (PREFIX / "lib/tern/tern_btl_ofi.so").exists(), reason="ofi is not built")
def test_modules_are_loaded_only_for_a_name_that_is_not_built_in():
    variables = {"LD_DEBUG": "files", "OMPI_MCA_orte_launch": "1"}
    assert "tern_btl_ofi" not in job("--mca", LIMIT, 1, variables=variables).stderr
    assert job("--mca", "btl_ofi_eager_limit", 1).stderr == ""
    assert job("--mca", "btl_ofi_eager_limt", 1).stderr.endswith(" btl_ofi_eager_limit\n")


@pytest.mark.parametrize("name", ["mpiexec.hydra", "mpirun.openmpi", "prterun"])
def test_under_another_launcher_only_the_mistake_is_warned_of(name):
    fetch(name)
    if reason := why_unusable(name):
        pytest.skip(reason)
    flags = {
        "mpiexec.hydra": "-launcher fork -localhost 127.0.0.1",
        "mpirun.openmpi": "--allow-run-as-root --oversubscribe",
        "prterun": "--allow-run-as-root --map-by :OVERSUBSCRIBE",
    }[name].split()
    # libpmix never frees some of its memory.
    variables = {"OMPI_MCA_btl_sm_eager_limt": "1", "ASAN_OPTIONS": "detect_leaks=0"}
    done = run(path_of(name), *flags, "-n", 3, RANK, variables=variables)
    (line,) = re.findall("^tern.*", done.stderr, re.MULTILINE)
    assert line.endswith(LIMIT)


@pytest.mark.parametrize(
    "flags",
    [
        "--mca pml ob1 --mca btl ^openib",
        "-mca pml ^ucx -mca btl vader,self -mca osc pt2pt -mca mtl ^ofi -mca coll_hcoll_enable 0",
        "--mca btl openib,smcuda,self --mca btl_openib_allow_ib 1 --mca mpi_warn_on_fork 0",
        "--mca btl_vader_single_copy_mechanism xpmem --mca btl_vader_backing_directory /tmp",
        "--gmca btl_base_warn_component_unused 0 --mca mtl_ofi_provider_include psm2",
    ],
)
def test_open_mpi_job_scripts_run_in_silence(flags):
    done = job(*flags.split())
    assert (done.stdout, done.stderr) == ("size 2, sum 1\n", "")


def test_vaders_parameters_take_effect(monkeypatch):
    assert limit_in_use(variables={"OMPI_MCA_btl_vader_eager_limit": "4096"}) == 4096
    monkeypatch.setenv("OMPI_MCA_btl_vader_single_copy_mechanism", "emulated")
    assert shown("btl_sm_single_copy_mechanism")[0] == "none"


@pytest.mark.parametrize("text, meaning", [("^cuda", "null"), ("^rocm", "cuda"), ("rocm", "null")])
def test_open_mpis_choice_of_accelerator_is_understood(text, meaning):
    assert shown("accelerator", "--mca", "accelerator", text) == (meaning, "--mca")


def test_a_network_that_tern_lacks_stands_for_its_own():
    assert " by tcp" in job("--mca", "btl", "self,openib", "--mca", "btl_base_verbose", 1).stderr


def test_a_path_may_begin_at_the_home_directory(directory):
    (directory / "file").write_text("pml_trace_file = ~/t.json")
    assert shown("pml_trace_file", "--tune", "file")[0] == f"{directory}/t.json"


@pytest.mark.parametrize("text, seconds", [("90", 90), ("90s", 90), ("5m", 300), ("2 H", 7200)])
def test_every_time_takes_seconds_minutes_and_hours(text, seconds):
    def parameters(**variables):
        done = run(TERN_INFO, "--json", "--parameters", variables=variables)
        return json.loads(done.stdout)["parameters"]

    known = parameters()
    times = [name for name in known if re.search("time|seconds|_after|interval", name)]
    assert len(times) >= 5 and all(known[name]["type"].endswith("seconds") for name in times)
    names = [name for name in times if known[name]["type"] == "seconds"]
    changed = parameters(**{f"TERN_MCA_{name}": text for name in names})
    assert {changed[name]["value"] for name in names} == {seconds}


@pytest.mark.parametrize("text", ["5mb", "0x10m"])
def test_a_time_is_never_in_millions(text):
    done = run(TERN_INFO, "stall", variables={"TERN_MCA_pml_stall_timeout": text}, status=1)
    assert "or a time such as" in done.stdout + done.stderr


def variables_in_rank(*flags, **options):
    done = run(MPIRUN, "-n", 1, *flags, "sh", "-c", 'echo "$A|$B|$C|$D|$E"', **options)
    return done.stdout.rstrip("\n").split("|"), done.stderr


def test_x_lines_set_variables_below_the_command_line_and_above_the_environment(directory):
    (directory / "a").write_text('-x A=1 -x B="b b" -mca btl self -x C\n-x A=2#3\n--x D = d # why')
    (directory / "b").write_text("-x A=4 -x C=5 -x 'E=e e'")
    inherited = {"A": "old", "C": "c", "D": "old"}
    expected = ["2#3", "b b", "c", "d", "e e"]
    assert variables_in_rank("--tune", "a,b", variables=inherited) == (expected, "")
    given = variables_in_rank("-x", "A=6", "-x", "D", "--tune", "a", variables=inherited)
    assert given == (["6", "b b", "c", "old", ""], "")
    assert "C (from" in variables_in_rank("--mca", "mca_base_envar_file_prefix", "a")[1]


def test_mca_base_env_list_sets_variables(directory):
    flags = ["--mca", "mca_base_env_list"]
    assert variables_in_rank(*flags, "A=1;B=2 2;C;", variables={"A": "0", "C": "3"}) == (
        ["1", "2 2", "3", "", ""],
        "",
    )
    (directory / "file").write_text("mca_base_env_list = A=1;2,B=3\n-x B=4 -x C=5")
    done = variables_in_rank("--tune", "file", "--mca", "mca_base_env_list_delimiter", ",")
    assert done == (["1;2", "3", "5", "", ""], "")
    assert "no name" in variables_in_rank(*flags, "=1", status=2)[1]


def test_without_mpirun_mpi_init_sets_those_that_are_missing(directory):
    (directory / "file").write_text("-x A=1 -x B=2")
    done = run(RANK, "system", "echo $A$B", variables={"TERN_TUNE": "file", "B": "3"})
    assert done.stdout.startswith("13\n")


def test_open_mpi_5s_own_mpirun_draws_no_warning():
    assert job(variables={"OMPI_MCA_PREFIXES": "btl,pml"}).stderr == ""
    fetch("prterun")
    if reason := why_unusable("prterun"):
        pytest.skip(reason)
    mpirun = [path_of("prterun").with_name("mpirun"), "--allow-run-as-root", "-n", 1]
    assert "tern" not in run(*mpirun, RANK, variables={"ASAN_OPTIONS": "detect_leaks=0"}).stderr


def test_tern_info_gives_the_values_in_force():
    default = json.loads(run(TERN_INFO, "--json", LIMIT).stdout)["parameters"][LIMIT]
    assert default["value"] == limit_in_use()
    assert run(TERN_INFO, "--value", LIMIT).stdout == f"{default['value'] // 1024}k\n"
    variables = {"TERN_MCA_btl_sm_ring_size": "1g"}
    ring = run(TERN_INFO, "--value", "btl_sm_ring_size", variables=variables).stdout
    assert re.fullmatch(r"\d+k\n|[1-4]m\n", ring)
    assert "Adjusted from 1g" in run(TERN_INFO, "btl_sm_ring_size", variables=variables).stdout


@pytest.mark.parametrize("ring", ["512k", "1g"])
def test_mpi_t_gives_the_values_in_force(ring):
    variables = {"TERN_MCA_btl_sm_ring_size": ring}
    known = json.loads(run(TERN_INFO, "--json", "btl_sm", variables=variables).stdout)["parameters"]
    for name in (LIMIT, "btl_sm_ring_size"):
        done = run(MPIRUN, "-n", 2, RANK, "control", name, variables=variables)
        assert done.stdout.splitlines().count(str(known[name]["value"])) == 2


def test_reports_escape_control_characters_in_names(directory):
    name = "a\nb\x1b[2J"
    (directory / name).write_text(f"{LIMIT} = 1\nmoon = 1")
    variables = {"TERN_MCA_btl_tcp_if_include": name}
    for done in (
        job("--tune", name),
        job("--mca", "btl", name, status=None),
        run(MPIRUN, "-n", 1, name, status=126),
        run(TERN_INFO, "--tune", name, "btl_", variables=variables),
    ):
        assert "a\\nb\\x1b[2J" in done.stderr and "\x1b" not in done.stdout + done.stderr
