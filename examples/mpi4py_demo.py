"""Python objects, NumPy arrays and threads over mpi4py. Each part checks its result.

Run it as: mpirun -n 4 python -m mpi4py mpi4py_demo.py
"""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
from mpi4py import MPI

WORLD = MPI.COMM_WORLD
RANK, SIZE = WORLD.rank, WORLD.size
NEXT, PREVIOUS = (RANK + 1) % SIZE, (RANK - 1) % SIZE
THREADS = 4


def check(holds: bool, what: str) -> None:
    if not holds:
        raise RuntimeError(f"rank {RANK}: wrong result from {what}")


def objects() -> None:
    """The lower-case methods carry anything that can be pickled."""
    letter = WORLD.sendrecv({"from": RANK, "text": "x" * 100_000}, NEXT, source=PREVIOUS)
    check(letter == {"from": PREVIOUS, "text": "x" * 100_000}, "sendrecv")
    check(WORLD.bcast({1, 2, 3} if RANK == 0 else None) == {1, 2, 3}, "bcast")
    check(WORLD.allgather(str(RANK)) == [str(rank) for rank in range(SIZE)], "allgather")


def arrays() -> None:
    """The capitalised methods work on an array's own memory."""
    side = 1000
    base = np.arange(side * side, dtype=np.float64).reshape(side, side)
    mine, theirs = base + RANK, np.empty_like(base)
    MPI.Request.Waitall([WORLD.Irecv(theirs, PREVIOUS), WORLD.Isend(mine, NEXT)])
    check(np.array_equal(theirs, base + PREVIOUS), "Isend and Irecv")

    column_type = MPI.DOUBLE.Create_vector(side, 1, side).Commit()
    column = np.empty(side)
    WORLD.Sendrecv((mine, 1, column_type), NEXT, recvbuf=column, source=PREVIOUS)
    column_type.Free()
    check(np.array_equal(column, theirs[:, 0]), "sending a column")

    WORLD.Allreduce(MPI.IN_PLACE, mine)
    check(np.array_equal(mine, base * SIZE + sum(range(SIZE))), "Allreduce")


def converse(tag: int) -> None:
    for turn in range(100):
        reply = WORLD.sendrecv((RANK, tag, turn), NEXT, tag, source=PREVIOUS, recvtag=tag)
        check(reply == (PREVIOUS, tag, turn), f"thread {tag}")


def threads() -> None:
    """Each thread holds its own conversation, told apart by its tag."""
    check(MPI.Query_thread() == MPI.THREAD_MULTIPLE, "Query_thread")
    with ThreadPoolExecutor(THREADS) as pool:
        list(pool.map(converse, range(THREADS)))


def main() -> None:
    if RANK == 0:
        print(MPI.Get_library_version().splitlines()[0].rstrip("\0"))
    for part in (objects, arrays, threads):
        part()
        WORLD.Barrier()
        if RANK == 0:
            print(f"{part.__name__}: right on {SIZE} ranks")


if __name__ == "__main__":
    main()
