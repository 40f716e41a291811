"""Rules about the source tree as a whole."""

# timeout: 400

import os
import re

import pytest
from support.staged import BUILD, PREFIX, SOURCE, run, source_files

# What each layer may include besides itself. The PML sees only the interface of the transports.
BELOW = {
    "opal": (),
    "datatype": ("opal/",),
    "btl": ("opal/",),
    "bml": ("btl/", "opal/"),
    "pml": ("bml/", "btl/btl.h", "datatype/", "opal/"),
    "ompi": ("pml/", "datatype/", "opal/", "mpi.h"),
}
INCLUDE = re.compile(rf"""^\s*#\s*include\s*(?:"(.*)"|<(mpi\.h|(?:{"|".join(BELOW)})/.*)>)""", re.M)


def code_of(layer):
    files = sorted((SOURCE / layer).rglob("*.[ch]"))
    assert files
    return [(path.relative_to(SOURCE), path.read_text()) for path in files]


@pytest.mark.parametrize("layer", BELOW)
def test_a_layer_includes_only_layers_below_it(layer):
    allowed = (f"{layer}/", "config.h", *BELOW[layer])
    for path, text in code_of(layer):
        for quoted, bracketed in INCLUDE.findall(text):
            header = quoted or bracketed
            assert header.startswith(allowed) and ".." not in header, f"{path} includes {header}"


@pytest.mark.parametrize("layer", BELOW)
def test_no_identifier_could_clash_with_open_mpis(layer):
    for path, text in code_of(layer):
        code = re.sub(
            r'/\*.*?\*/|//[^\n]*|"(?:\\.|[^"\\])*"|\'(?:\\.|[^\'\\])*\'', "", text, flags=re.S
        )
        assert not re.findall(r"\b(?:opal|ompi|mca)_\w*", code, re.IGNORECASE), path


@pytest.fixture(scope="module")
def release(tmp_path_factory):
    run("make", "-s", "dist", folder=BUILD)
    version = run(PREFIX / "bin/tern_info", "--version").stdout.split()[1]
    folder = tmp_path_factory.mktemp("release")
    run("tar", "-xf", BUILD / f"tern-{version}.tar.gz", folder=folder)
    return folder / f"tern-{version}"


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
    run("./configure", f"--prefix={prefix}", *options, folder=release)
    run("make", f"-j{os.cpu_count()}", "install", folder=release, seconds=300)
    run(prefix / "bin/mpicc", release / "test/tools/programs/rank.c", "-o", tmp_path / "program")
    assert run(prefix / "bin/mpiexec", "-n", 2, tmp_path / "program").stdout == "size 2, sum 1\n"
    run("make", "uninstall", folder=release)
    assert [path for path in prefix.rglob("*") if not path.is_dir()] == []
