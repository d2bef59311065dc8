/* Fault-tolerant MPI: the last rank dies, and the others shrink their communicator and finish.
 *
 *     survivors rank     it kills itself
 *     survivors host     it kills its parent, and with that its host's part of the job
 *     survivors leave    it returns 0 without MPI_Finalize */
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include <mpi.h>

#ifdef OPEN_MPI
#include <mpi-ext.h>
#endif

int main(int argc, char **argv)
{
    int rank;
    int size;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    MPI_Barrier(MPI_COMM_WORLD);

    if (rank == size - 1 && strcmp(argv[1], "leave") == 0)
        _exit(0);
    if (rank == size - 1) {
        kill(strcmp(argv[1], "host") == 0 ? getppid() : getpid(), SIGKILL);
        pause();
    }

    int kind;
    MPI_Error_class(MPI_Recv(NULL, 0, MPI_INT, size - 1, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE),
                    &kind);

    MPI_Comm rest;
    int informed;
    MPIX_Comm_shrink(MPI_COMM_WORLD, &rest);
    MPI_Allreduce(&(int){kind == MPIX_ERR_PROC_FAILED}, &informed, 1, MPI_INT, MPI_SUM, rest);
    if (rank == 0)
        printf("%d of %d heard of it\n", informed, size);

    MPI_Comm_free(&rest);
    MPI_Finalize();
    return 0;
}
