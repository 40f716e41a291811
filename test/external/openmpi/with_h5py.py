"""The ranks write a dataset's columns in turn, and all read it back. Each prints "right"."""

import h5py  # type: ignore[import-not-found]
import numpy
from mpi4py import MPI

world = MPI.COMM_WORLD
whole = numpy.arange(400.0 * 100 * world.size).reshape(400, -1)
mine = numpy.s_[:, world.rank :: world.size]

with h5py.File("columns.h5", "w", driver="mpio", comm=world) as file:
    dataset = file.create_dataset("whole", whole.shape, "f8")
    with dataset.collective:
        dataset[mine] = whole[mine]

with h5py.File("columns.h5", "r", driver="mpio", comm=world) as file:
    assert (file["whole"][...] == whole).all()
print("right")
