"""Programs that were built for Debian's Open MPI run unchanged on the component."""

# run by: run

import re
import shutil
from pathlib import Path

import clients
from host import job, need_two_hosts, tool
from support.staged import SOURCE, run

HERE = SOURCE / "test/external/openmpi"


def test_hpcc(tmp_path):
    clients.hpcc(tmp_path)


def test_lammps(tmp_path):
    clients.lammps(tmp_path)


def test_lammps_across_two_hosts(tmp_path):
    need_two_hosts()
    clients.lammps(tmp_path, across=True)


def test_netpipe_finds_every_size_intact(tmp_path):
    done = job(2, "NPopenmpi", "-i", "-n", 5, "-u", 4194304, directory=tmp_path)
    assert (done.stdout + done.stderr).count("Integrity check passed") == 40


def test_scalapacks_xdlu(tmp_path):
    directory = next(Path("/usr/lib").glob("*/scalapack/openmpi-tests"))
    shutil.copy(directory / "LU.dat", tmp_path)
    output = job(2, directory / "xdlu", directory=tmp_path).stdout
    assert re.findall(r"(\d+) tests completed and (passed|failed)", output) == [
        ("60", "passed"),
        ("0", "failed"),
    ]


def test_mpi4py():
    assert job(3, "/usr/bin/python3", HERE / "with_mpi4py.py").stdout.count("right") == 3


def test_parallel_h5py(tmp_path):
    done = job(3, "/usr/bin/python3", HERE / "with_h5py.py", directory=tmp_path)
    assert done.stdout.count("right") == 3


def test_mpi_f08(tmp_path):
    run(tool("mpifort"), HERE / "f08.f90", "-o", "f08", directory=tmp_path)
    assert job(3, tmp_path / "f08").stdout.count("right") == 3
