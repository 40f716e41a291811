"""Rules about the source tree as a whole."""

# timeout: 400

import os
import re

import pytest
from support.dependencies import LAYERS
from support.staged import BUILD, PREFIX, SOURCE, run, source_files


def code_of(layer):
    files = sorted((SOURCE / layer).rglob("*.[ch]"))
    assert files
    return [(path.relative_to(SOURCE), path.read_text()) for path in files]


@pytest.mark.parametrize("layer", LAYERS)
def test_no_identifier_could_clash_with_open_mpis(layer):
    for path, text in code_of(layer):
        code = re.sub(
            r'/\*.*?\*/|//[^\n]*|"(?:\\.|[^"\\])*"|\'(?:\\.|[^\'\\])*\'', "", text, flags=re.S
        )
        assert not re.findall(r"\b(?:opal|ompi|mca)_\w*", code, re.IGNORECASE), path


@pytest.fixture(scope="module")
def release(tmp_path_factory):
    run("make", "-s", "dist", directory=BUILD)
    version = run(PREFIX / "bin/tern_info", "--version").stdout.split()[1]
    directory = tmp_path_factory.mktemp("release")
    run("tar", "-xf", BUILD / f"tern-{version}.tar.gz", directory=directory)
    return directory / f"tern-{version}"


def test_a_release_has_every_file(release):
    files = source_files()
    if files is None:
        pytest.skip("not a git checkout")
    assert [str(path) for path in files if not (release / path).exists()] == []


# Every other test runs on a build that was made outside the tree.
@pytest.mark.skipif(not os.environ.get("TERN_TEST_FULL"), reason="it is part of the full run")
def test_a_release_builds_in_its_own_tree_with_clang_and_no_optional_library(release, tmp_path):
    prefix = tmp_path / "prefix"
    options = [f"--without-{name}" for name in ("pmix", "hwloc", "ofi", "uct", "openmpi")]
    options += ["CC=clang", "CFLAGS=-O1", "--disable-lto", "--enable-werror"]
    run("./configure", f"--prefix={prefix}", *options, directory=release)
    run("make", f"-j{os.cpu_count()}", "install", directory=release, seconds=300)
    run(prefix / "bin/mpicc", release / "test/tools/programs/rank.c", "-o", tmp_path / "program")
    assert run(prefix / "bin/mpiexec", "-n", 2, tmp_path / "program").stdout == "size 2, sum 1\n"
    run("make", "uninstall", directory=release)
    assert [path for path in prefix.rglob("*") if not path.is_dir()] == []
