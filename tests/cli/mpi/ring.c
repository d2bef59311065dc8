/* Each rank sends the next a message so large that MPI would rather read it from the sender's
 * memory, and prints whose it got. */
#include <stdio.h>

#include <mpi.h>

#define WORDS (1 << 20)

int main(int argc, char **argv)
{
    static int sent[WORDS];
    static int received[WORDS];
    int rank;
    int size;

    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    sent[WORDS - 1] = rank;
    MPI_Sendrecv(sent, WORDS, MPI_INT, (rank + 1) % size, 0, received, WORDS, MPI_INT,
                 MPI_ANY_SOURCE, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    printf("%d from %d\n", rank, received[WORDS - 1]);
    return MPI_Finalize();
}
