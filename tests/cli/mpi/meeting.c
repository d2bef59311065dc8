/* One of two MPI jobs that meet through a port. Rank 0 of each prints what it heard.
 *
 *     meeting accept|connect [FILE]    the port goes through the file, or else by a published name
 *     meeting die                      connects by the name, and then fails */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <mpi.h>

#define SERVICE "oob-test-meeting"
#define PAUSE_US 100000

static void offer(char port[MPI_MAX_PORT_NAME], const char *path)
{
    MPI_Open_port(MPI_INFO_NULL, port);
    if (!path) {
        MPI_Publish_name(SERVICE, MPI_INFO_NULL, port);
        return;
    }

    FILE *file = fopen(path, "w");
    if (!file || fprintf(file, "%s\n", port) < 0 || fclose(file) != 0)
        exit(2);
}

static int read_port(char port[MPI_MAX_PORT_NAME], const char *path)
{
    FILE *file = fopen(path, "r");
    int found = file && fgets(port, MPI_MAX_PORT_NAME, file) && strchr(port, '\n');
    if (file)
        fclose(file);
    port[strcspn(port, "\n")] = '\0';
    return found;
}

static void find(char port[MPI_MAX_PORT_NAME], const char *path)
{
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
    while (path ? !read_port(port, path)
                : MPI_Lookup_name(SERVICE, MPI_INFO_NULL, port) != MPI_SUCCESS)
        usleep(PAUSE_US);
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_ARE_FATAL);
}

int main(int argc, char **argv)
{
    int rank;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);

    MPI_Comm others;
    char port[MPI_MAX_PORT_NAME] = "";
    int accepts = strcmp(argv[1], "accept") == 0;
    if (rank == 0)
        (accepts ? offer : find)(port, argv[2]);
    (accepts ? MPI_Comm_accept : MPI_Comm_connect)(port, MPI_INFO_NULL, 0, MPI_COMM_WORLD, &others);
    if (strcmp(argv[1], "die") == 0)
        return 3;

    /* Across two groups, each gets the other's sum. */
    int sum;
    MPI_Allreduce(&(int){accepts ? 10 : 1}, &sum, 1, MPI_INT, MPI_SUM, others);
    if (rank == 0)
        printf("%s heard %d\n", argv[1], sum);

    MPI_Comm_disconnect(&others);
    MPI_Finalize();
    return 0;
}
