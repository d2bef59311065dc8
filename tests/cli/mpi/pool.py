"""mpi4py's pool, which spawns a worker for each free slot."""

import os

from mpi4py import MPI
from mpi4py.futures import MPIPoolExecutor


def square(number):
    return number * number, MPI.COMM_WORLD.size, os.getpid()


if __name__ == "__main__":
    with MPIPoolExecutor() as pool:
        squares, sizes, processes = zip(*pool.map(square, range(10)))
    print(f"sum {sum(squares)} workers {sizes[0]} apart {os.getpid() not in processes}")
