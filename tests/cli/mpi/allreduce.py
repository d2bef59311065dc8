"""examples/allreduce.c, in Python."""

from mpi4py import MPI

world = MPI.COMM_WORLD
total = world.allreduce(world.rank)
hosts = world.allreduce(int(world.Split_type(MPI.COMM_TYPE_SHARED).rank == 0))
if world.rank == 0:
    print(f"world {world.size} hosts {hosts} sum {total}")
