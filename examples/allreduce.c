/* The smallest MPI program that shows a launch went right: it sums the ranks' numbers and counts
 * the hosts. A broken launch often runs many worlds of one rank each, and this makes that plain.
 *
 *     mpicc examples/allreduce.c -o allreduce
 *     oobrun -H node1:2,node2:2 ./allreduce
 *     world 4 hosts 2 sum 6 */
#include <stdio.h>

#include <mpi.h>

/* A host is a set of ranks that can share memory. */
static int count_hosts(void)
{
    MPI_Comm host;
    int rank_on_host;
    MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &host);
    MPI_Comm_rank(host, &rank_on_host);
    MPI_Comm_free(&host);

    int first = rank_on_host == 0;
    int hosts;
    MPI_Allreduce(&first, &hosts, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    return hosts;
}

int main(int argc, char **argv)
{
    int rank;
    int size;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);

    long long mine = rank;
    long long sum;
    MPI_Allreduce(&mine, &sum, 1, MPI_LONG_LONG, MPI_SUM, MPI_COMM_WORLD);

    int hosts = count_hosts();
    if (rank == 0)
        printf("world %d hosts %d sum %lld\n", size, hosts, sum);

    MPI_Finalize();
    return sum == (long long)size * (size - 1) / 2 ? 0 : 1;
}
