"""mpicc, mpicxx and the man pages."""

import re
import shlex
import shutil

import pytest
from support.staged import MPICC, MPIRUN, PREFIX, SOURCE, run

TERN_INFO = PREFIX / "bin/tern_info"
RANK_SOURCE = SOURCE / "test/tools/programs/rank.c"
INCLUDE = f"-I{PREFIX}/include"


def assert_runs(program):
    assert run(MPIRUN, "-n", 2, program).stdout == "size 2, sum 1\n"


def query(*arguments, **options):
    return shlex.split(run(MPICC, *arguments, **options).stdout)


@pytest.mark.parametrize("wrapper, language", [("mpicc", "c"), ("mpicxx", "c++")])
def test_a_wrapper_compiles_and_links_with_runpath(tmp_path, wrapper, language):
    object_file, program = tmp_path / "a b.o", tmp_path / "program"
    run(PREFIX / "bin" / wrapper, "-x", language, "-c", RANK_SOURCE, "-o", object_file)
    run(PREFIX / "bin" / wrapper, object_file, "-o", program)
    assert_runs(program)
    dynamic = run("readelf", "-d", program).stdout
    assert "(RUNPATH)" in dynamic and "(RPATH)" not in dynamic


def test_show_prints_the_command_as_a_shell_would_read_it():
    words = query("-show", '-DA="b c"', "x.c", variables={"TERN_CC": "my cc"})
    assert words[:5] == ["my", "cc", INCLUDE, '-DA="b c"', "x.c"]
    assert words[-1] == "-lmpi_abi"
    done = run(PREFIX / "bin/mpicxx", "-showme:command", variables={"TERN_CXX": "mine"})
    assert done.stdout == "mine\n"


@pytest.mark.parametrize("arguments", ["-show -c x.c", "-showme -E x.c", "-compile-info"])
def test_compiling_alone_gets_no_link_flags(arguments):
    words = query(*arguments.split())
    assert INCLUDE in words and "-lmpi_abi" not in words


def test_mesons_queries_are_answered():
    assert query("--showme:compile") == [INCLUDE]
    assert query("--showme:link")[-1] == "-lmpi_abi"
    assert query("--showme:version") == run(TERN_INFO, "--version").stdout.split()


@pytest.mark.parametrize("unknown", ["-showme:moon", "--cray-print-opts=cflags"])
def test_an_unknown_query_fails(unknown):
    assert run(MPICC, unknown, status=None).returncode != 0


def test_asking_the_compilers_version_links_nothing():
    run(MPICC, "-v")


def test_cmake_finds_tern(tmp_path):
    (tmp_path / "CMakeLists.txt").write_text(f"""
        cmake_minimum_required(VERSION 3.10)
        project(user C)
        find_package(MPI 5.0 REQUIRED)
        add_executable(program "{RANK_SOURCE}")
        target_link_libraries(program MPI::MPI_C)""")
    run("cmake", ".", f"-DMPI_HOME={PREFIX}", directory=tmp_path)
    run("cmake", "--build", tmp_path)
    assert_runs(tmp_path / "program")


def test_pkg_config_finds_tern(tmp_path):
    variables = {"PKG_CONFIG_PATH": f"{PREFIX}/lib/pkgconfig"}
    flags = shlex.split(
        run("pkg-config", "--cflags", "--libs", "mpi-c", variables=variables).stdout
    )
    run("cc", RANK_SOURCE, *flags, "-o", tmp_path / "program")
    assert_runs(tmp_path / "program")


def options_in(text):
    return set(re.findall(r"(?<![\w-])--?[a-zA-Z][\w-]*", text))


def options_of(command):
    usage = run(PREFIX / "bin" / command, "--help").stdout
    return options_in(" ".join(re.findall(r"^ ((?:-[\w-]+(?:, )?)+)", usage, re.M)))


@pytest.mark.parametrize("command", ["mpirun", "tern_info", "tern_tune"])
def test_a_man_page_has_the_same_options_as_the_help(command):
    page = (PREFIX / f"share/man/man1/{command}.1").read_text().replace("\\-", "-")
    headings = " ".join(re.findall(r"^\.TP\n(.*)", page, re.M))
    assert "--help" in headings and options_in(headings) == options_of(command)


def test_the_manual_has_every_option_of_mpirun():
    text = "".join((SOURCE / "docs" / page).read_text() for page in ("running.md", "migrating.md"))
    named = {name.lstrip("-") for name in options_in(text)}
    assert {name.lstrip("-") for name in options_of("mpirun")} - named == set()


def test_the_options_of_the_first_release_remain():
    released = """-n -np -H --host --hosts -f --hostfile --machinefile --launcher --mca -x --bind-to
                  --timeout --oversubscribe --allow-run-as-root -V --version -h --help"""
    assert set(released.split()) <= options_of("mpirun")
    assert {"--markdown", "--version", "--help"} <= options_of("tern_info")


@pytest.mark.skipif(not shutil.which("groff"), reason="groff is not installed")
def test_every_command_has_a_man_page_that_renders():
    for command in (PREFIX / "bin").iterdir():
        flags = ["-s", "-ww", "-man", "-Tascii", "-P-cbou"]
        done = run("groff", *flags, f"man1/{command.name}.1", directory=PREFIX / "share/man")
        assert command.name in done.stdout and not done.stderr
