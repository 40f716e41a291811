"""A script that is started with no launcher, and spawns its own pool of workers."""

import os

from mpi4py.futures import MPIPoolExecutor


def square(number: int) -> tuple[int, int]:
    return number * number, os.getpid()


if __name__ == "__main__":
    with MPIPoolExecutor(max_workers=2) as pool:
        squares, processes = zip(*pool.map(square, range(100)), strict=True)
    assert squares == tuple(number * number for number in range(100))
    assert os.getpid() not in processes
    print("MPIPoolExecutor: right")
