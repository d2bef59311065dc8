/* A job that hangs: rank 2 waits for the file "go", while the others wait for it in a barrier. */
#include <stdio.h>
#include <unistd.h>

#include <mpi.h>

__attribute__((noinline)) static void read_mesh(void)
{
    while (access("go", F_OK) != 0)
        usleep(50000);
}

int main(void)
{
    int rank;
    int size;

    MPI_Init(NULL, NULL);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    if (rank == 2)
        read_mesh();
    MPI_Barrier(MPI_COMM_WORLD);
    if (rank == 0)
        printf("world %d\n", size);
    return MPI_Finalize();
}
