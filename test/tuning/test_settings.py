"""Where parameters come from, how files are read, and what is said of mistakes."""

import os
import re

import pytest
from support.staged import BUILD, MPIRUN, PREFIX, run
from tools.launchers import fetch_prterun, path_of, why_unusable

RANK = BUILD / "test/tools/rank"
TERN_INFO = PREFIX / "bin/tern_info"
LIMIT = "btl_sm_eager_limit"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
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


def test_each_source_outranks_those_before_it(folder, monkeypatch):
    flags = []

    def holds(value, source):
        assert shown(LIMIT, *flags) == (str(value), source)
        assert limit_in_use(*flags) == value

    assert shown(LIMIT)[1] == "default"
    for value, name in enumerate(["tern-mca-params.conf", ".tern/mca-params.conf", "a", "b", "c"]):
        (folder / name).write_text(f"{LIMIT} = 99\n{LIMIT} = {value}\n")
        if name == "a":
            monkeypatch.setenv("TERN_TUNE", f"{folder}/a")
        elif name in "bc":
            flags[:0] = ["--tune", name]
        holds(value, f"{folder}/{name}:2")
    for value, prefix in enumerate(["OMPI_MCA_", "TERN_MCA_"], 10):
        monkeypatch.setenv(prefix + LIMIT, str(value))
        holds(value, prefix + LIMIT)
    flags += ["--mca", "btl_vader_eager_limit", 20, "-x", f"TERN_MCA_{LIMIT}=21"]
    holds(20, "--mca")


def test_tune_files_add_up_and_are_found_from_any_folder(folder):
    (folder / "x,y").mkdir()
    (folder / "x,y/a").write_text(f"{LIMIT} = 1")
    (folder / "x,y/b").write_text(f"{LIMIT} = 2\nbtl_base_verbose = 1")
    done = job("--tune", "a,b", "-wdir", "/", folder=folder / "x,y")
    assert "by sm, eagerly up to 1 bytes" in done.stderr


def test_tern_info_adds_up_tune_files_as_mpirun_does(folder, monkeypatch):
    names = [LIMIT, "btl_tcp_links", "btl_base_timeout"]
    for count in (1, 2, 3):
        (folder / str(count)).write_text("".join(f"{name} = {count}\n" for name in names[:count]))
    monkeypatch.setenv("TERN_TUNE", "3")
    for count, name in enumerate(names, 1):
        assert run(TERN_INFO, "--tune", 1, "--tune", 2, "--value", name).stdout == f"{count}\n"


def test_the_users_file_may_be_in_another_folder(folder, monkeypatch):
    (folder / ".tern/mca-params.conf").write_text("no setting!")
    (folder / "mca-params.conf").write_text(f"{LIMIT} = 1")
    monkeypatch.setenv("TERN_USERCONFDIR", str(folder))
    assert shown(LIMIT) == ("1", f"{folder}/mca-params.conf:1")


def test_open_mpis_own_file_is_not_read(folder):
    (folder / ".openmpi").mkdir()
    (folder / ".openmpi/mca-params.conf").write_text(f"{LIMIT} = 1")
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
        f'--mca btl self,vader -mca {LIMIT} "8k" # as in Open MPI\n',
    ],
)
def test_a_file_is_read_as_people_save_it(folder, text):
    (folder / "file").write_bytes(text.encode())
    assert limit_in_use("--tune", "file") == 8192


@pytest.mark.parametrize(
    "text, value", [('" a # b "', " a # b "), ("a b=c's  # d", "a b=c's"), ("", ""), ('""', "")]
)
def test_a_text_keeps_what_is_inside_it(folder, text, value):
    (folder / "file").write_text(f"btl_tcp_if_include = {text}\n")
    assert shown("btl_tcp_if_include", "--tune", "file") == (value, f"{folder}/file:1")


@pytest.mark.parametrize(
    "words, truth", [("TRUE Yes oN 1 Enabled", "true"), ("False NO Off 0 disabled", "false")]
)
def test_booleans_may_be_in_any_case(folder, words, truth):
    for word in words.split():
        (folder / "file").write_text(f"mpi_yield_when_idle = {word}\r\n")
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
        ("-x A=1", "sets a variable"),
    ],
)
def test_a_bad_line_is_refused_with_its_place_and_what_is_allowed(folder, line, words):
    (folder / "file").write_bytes(f"# one\r\n\r\n{line}\r\n".encode())
    (by_mpirun,) = job("--tune", "file", status=2).stderr.splitlines()
    by_rank = run(RANK, variables={"TERN_TUNE": f"{folder}/file"}, status=None)
    assert by_rank.returncode and not by_rank.stdout
    for message in (by_mpirun, by_rank.stderr):
        assert f"{folder}/file:3" in message and words in message


@pytest.mark.parametrize("line", ["btl = self,pigeon", "btl_tcp_disable_family = 5"])
def test_a_value_that_only_its_user_can_judge_has_its_place_too(folder, line):
    (folder / ".tern/mca-params.conf").write_text(f"btl = self,tcp\n{line}")
    done = job(status=None)
    assert done.returncode and "mca-params.conf:2" in done.stderr


@pytest.mark.parametrize(
    "name, words",
    [("absent", "No such file"), (".", "Is a directory"), ("wide", "UTF-8"), ("pipe", "a pipe")],
)
def test_a_tune_file_that_cannot_be_read_is_refused(folder, name, words):
    (folder / "wide").write_text(f"{LIMIT} = 8k", encoding="utf-16")
    os.mkfifo(folder / "pipe")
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
def test_an_unknown_name_gets_one_warning_with_the_nearest(folder, name, nearest):
    (folder / "file").write_text(f"{name} = 1")
    done = job("--mca", name, 1, "--tune", "file")
    (line,) = done.stderr.splitlines()
    assert f"{name} (from --mca) is unknown" in line and line.endswith(f" {nearest}")
    assert done.stdout == "size 2, sum 1\n"


def test_an_unknown_name_in_a_file_has_its_place(folder):
    (folder / ".tern/mca-params.conf").write_text("\nmoon = 1")
    assert "mca-params.conf:2) is unknown" in job().stderr


@pytest.mark.skipif(not (PREFIX / "lib/tern/tern_btl_ofi.so").exists(), reason="ofi is not built")
def test_modules_are_loaded_only_for_a_name_that_is_not_built_in():
    variables = {"LD_DEBUG": "files", "OMPI_MCA_orte_launch": "1"}
    assert "tern_btl_ofi" not in job("--mca", LIMIT, 1, variables=variables).stderr
    assert job("--mca", "btl_ofi_eager_limit", 1).stderr == ""
    assert job("--mca", "btl_ofi_eager_limt", 1).stderr.endswith(" btl_ofi_eager_limit\n")


@pytest.mark.parametrize("name", ["mpiexec.hydra", "mpirun.openmpi", "prterun"])
def test_under_another_launcher_only_the_mistake_is_warned_of(name):
    if name == "prterun":
        fetch_prterun()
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
