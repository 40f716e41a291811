"""Meson finds Tern. test/tools has the same for CMake and pkg-config."""

import os
import shutil

import pytest
from support.staged import MPIRUN, PREFIX, SOURCE, run


# Unless it is told a method, Meson takes Open MPI's pkg-config module before any wrapper.
@pytest.mark.parametrize("language", ["c", "cpp"])
@pytest.mark.parametrize("beside_open_mpi", [False, True])
def test_meson_finds_tern_on_the_path(tmp_path, language, beside_open_mpi):
    variables = {"PATH": f"{PREFIX}/bin:{os.environ['PATH']}"}
    if not beside_open_mpi:
        variables["PKG_CONFIG_LIBDIR"] = str(tmp_path)
    method = "config-tool" if beside_open_mpi else "auto"
    shutil.copy(SOURCE / "test/tools/programs/rank.c", tmp_path / f"rank.{language}")
    (tmp_path / "meson.build").write_text(f"""
        project('user', '{language}')
        mpi = dependency('mpi', language: '{language}', method: '{method}')
        executable('program', 'rank.{language}', dependencies: mpi)""")
    run("meson", "setup", "build", directory=tmp_path, variables=variables)
    run("ninja", "-C", "build", directory=tmp_path)
    program = tmp_path / "build/program"
    assert f"{PREFIX}/lib/libmpi_abi" in run("ldd", program).stdout
    assert run(MPIRUN, "-n", 2, program).stdout == "size 2, sum 1\n"
