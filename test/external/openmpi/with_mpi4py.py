"""Objects, buffers, a derived type, threads and collectives. Each rank prints "right"."""

from concurrent.futures import ThreadPoolExecutor

import numpy
from mpi4py import MPI

world = MPI.COMM_WORLD
left, right = (world.rank - 1) % world.size, (world.rank + 1) % world.size


def pass_an_object(tag: int) -> None:
    """mpi4py receives an object by a matched probe."""
    sending = world.isend((world.rank, "x" * 10**tag), right, tag)
    assert world.recv(source=left, tag=tag) == (left, "x" * 10**tag)
    sending.wait()


assert MPI.Query_thread() == MPI.THREAD_MULTIPLE
with ThreadPoolExecutor(4) as pool:
    list(pool.map(pass_an_object, range(7)))

matrix = numpy.arange(500.0 * 500).reshape(500, 500) + world.rank
received = numpy.empty(500)
column = MPI.DOUBLE.Create_vector(500, 1, 500).Commit()
world.Sendrecv([matrix, 1, column], right, 0, received, left, 0)
column.Free()
assert (received == matrix[:, 0] - world.rank + left).all()

unwanted = world.Issend(received, right, 9)
unwanted.Cancel()
status = MPI.Status()
unwanted.Wait(status)
assert status.Is_cancelled()

world.Allreduce(MPI.IN_PLACE, matrix, MPI.MAX)
assert matrix[1, 1] == 501 + world.size - 1
assert world.allgather(world.rank) == list(range(world.size))
print("right")
