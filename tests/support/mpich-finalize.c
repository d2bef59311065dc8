/* Link this into an MPICH 4.0 program that talks over TCP, or it may hang in MPI_Finalize under any
 * launcher (MPICH's pull request 6596).
 *
 * A rank that is still in its last collective answers a quicker rank's disconnection. That one then
 * blocks in the PMI barrier, and never answers in turn. An earlier barrier keeps them in step. */
#include <stdlib.h>
#include <unistd.h>

#include <mpi.h>

int MPI_Finalize(void)
{
    static const char request[] = "cmd=barrier_in\n";
    const char *variable = getenv("PMI_FD");
    int pmi = variable ? (int)strtol(variable, NULL, 10) : -1;
    char last = '\0';

    if (write(pmi, request, sizeof request - 1) < 0)
        return MPI_ERR_OTHER;
    while (last != '\n')
        if (read(pmi, &last, 1) != 1)
            return MPI_ERR_OTHER;
    return PMPI_Finalize();
}
