/* An MPI program that plays the scenes that its arguments name. Rank 0 prints what it saw. */
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <mpi.h>

#define MAX_RANKS 256
#define SERVICE "oob-test-service"

static int rank;
static int size;

static void print_from_all(const char *label, int value)
{
    int values[MAX_RANKS];
    MPI_Gather(&value, 1, MPI_INT, values, 1, MPI_INT, 0, MPI_COMM_WORLD);
    if (rank != 0)
        return;

    printf("%s", label);
    for (int i = 0; i < size; i++)
        printf(" %d", values[i]);
    printf("\n");
}

static void show_appnum(void)
{
    int *appnum;
    int found;
    MPI_Comm_get_attr(MPI_COMM_WORLD, MPI_APPNUM, (void *)&appnum, &found);
    print_from_all("appnum", found ? *appnum : -1);
}

/* For each rank, the lowest with which it shares memory. */
static void show_leaders(void)
{
    MPI_Comm host;
    int leader;
    MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &host);
    MPI_Allreduce(&rank, &leader, 1, MPI_INT, MPI_MIN, host);
    MPI_Comm_free(&host);
    print_from_all("leaders", leader);
}

#ifdef OPEN_MPI
/* For each rank, the lowest on its package, and the lowest on its core. */
static void show_locality(void)
{
    const int levels[] = {OMPI_COMM_TYPE_SOCKET, OMPI_COMM_TYPE_CORE};
    for (int i = 0; i < 2; i++) {
        MPI_Comm near;
        int leader;
        MPI_Comm_split_type(MPI_COMM_WORLD, levels[i], 0, MPI_INFO_NULL, &near);
        MPI_Allreduce(&rank, &leader, 1, MPI_INT, MPI_MIN, near);
        MPI_Comm_free(&near);
        print_from_all(i == 0 ? "packages" : "cores", leader);
    }
}
#endif

/* To reorder, Open MPI asks for the host of every rank. */
static void reorder_ring(void)
{
    MPI_Comm ring;
    int next = (rank + 1) % size;
    MPI_Dist_graph_create(MPI_COMM_WORLD, 1, &rank, (int[]){1}, &next, (int[]){1}, MPI_INFO_NULL, 1,
                          &ring);

    int sources;
    int destinations;
    MPI_Dist_graph_neighbors_count(ring, &sources, &destinations, &(int){0});
    MPI_Comm_free(&ring);
    print_from_all("neighbours", sources + destinations);
}

static void show_universe(void)
{
    int *slots;
    int found;
    MPI_Comm_get_attr(MPI_COMM_WORLD, MPI_UNIVERSE_SIZE, (void *)&slots, &found);
    print_from_all("universe", found ? *slots : -1);
}

static bool finds(const char *expected)
{
    char port[MPI_MAX_PORT_NAME];
    return MPI_Lookup_name(SERVICE, MPI_INFO_NULL, port) == MPI_SUCCESS &&
           strcmp(port, expected) == 0;
}

static void publish_and_look_up(void)
{
    static const char port[] = "tag#0$host=a:1234$";
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);

    if (rank == size - 1)
        MPI_Publish_name(SERVICE, MPI_INFO_NULL, port);
    MPI_Barrier(MPI_COMM_WORLD);
    print_from_all("published", finds(port));
    MPI_Barrier(MPI_COMM_WORLD);

    if (rank == size - 1)
        MPI_Unpublish_name(SERVICE, MPI_INFO_NULL, port);
    MPI_Barrier(MPI_COMM_WORLD);
    print_from_all("unpublished", finds(port));
}

/* The first and the last rank meet through a port, as separate programs would. */
static void connect_ends(void)
{
    char port[MPI_MAX_PORT_NAME];
    if (rank == 0) {
        MPI_Open_port(MPI_INFO_NULL, port);
        MPI_Publish_name(SERVICE, MPI_INFO_NULL, port);
    }
    MPI_Barrier(MPI_COMM_WORLD);

    MPI_Comm pair = MPI_COMM_NULL;
    if (rank == 0) {
        MPI_Comm_accept(port, MPI_INFO_NULL, 0, MPI_COMM_SELF, &pair);
    } else if (rank == size - 1) {
        MPI_Lookup_name(SERVICE, MPI_INFO_NULL, port);
        MPI_Comm_connect(port, MPI_INFO_NULL, 0, MPI_COMM_SELF, &pair);
    }

    int other = -1;
    if (pair != MPI_COMM_NULL) {
        MPI_Sendrecv(&rank, 1, MPI_INT, 0, 0, &other, 1, MPI_INT, 0, 0, pair, MPI_STATUS_IGNORE);
        MPI_Comm_disconnect(&pair);
    }
    print_from_all("met", other);
}

#if MPI_VERSION >= 4 || OMPI_MAJOR_VERSION >= 5
/* Sums the ranks in `group`, over a communicator that owes nothing to MPI_COMM_WORLD. */
static int sum_over(MPI_Group group, const char *tag)
{
    MPI_Comm communicator;
    int sum;
    MPI_Comm_create_from_group(group, tag, MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &communicator);
    MPI_Allreduce(&rank, &sum, 1, MPI_INT, MPI_SUM, communicator);
    MPI_Comm_free(&communicator);
    MPI_Group_free(&group);
    return sum;
}

static void use_session(void)
{
    MPI_Session session;
    MPI_Group world;
    MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &session);
    MPI_Group_from_session_pset(session, "mpi://WORLD", &world);
    MPI_Group_rank(world, &rank);
    MPI_Group_size(world, &size);

    int sets;
    MPI_Session_get_num_psets(session, MPI_INFO_NULL, &sets);
    if (sets < 2)
        printf("only %d process sets\n", sets);

#if defined(MPICH) && MPICH_NUMVERSION < 50000000
    /* Older releases stop on an assertion unless the first communicator spans the job. */
    MPI_Group first;
    MPI_Group_from_session_pset(session, "mpi://WORLD", &first);
    sum_over(first, "first");
#endif

    MPI_Group alike;
    MPI_Group_range_incl(world, 1, (int[][3]){{rank % 2, size - 1, 2}}, &alike);
    int sum_of_alike = sum_over(alike, rank % 2 ? "odd" : "even");
    int sum = sum_over(world, "all");
    if (rank == 0)
        printf("world %d sum %d even %d\n", size, sum, sum_of_alike);
    MPI_Session_finalize(&session);
}
#else
static void use_session(void)
{
    puts("this MPI has no sessions");
}
#endif

/* The others are still connecting to it, or about to send it much, and so they abort. */
static _Noreturn void lose_last_rank(void)
{
    static char much[1 << 22];
    if (rank == size - 1)
        exit(3);
    for (;;)
        MPI_Bcast(much, sizeof much, MPI_CHAR, 0, MPI_COMM_WORLD);
}

static void play(const char *scene)
{
    static const struct {
        const char *name;
        void (*play)(void);
    } scenes[] = {
        {"appnum", show_appnum},     {"leaders", show_leaders},   {"names", publish_and_look_up},
        {"connect", connect_ends},   {"universe", show_universe}, {"reorder", reorder_ring},
#ifdef OPEN_MPI
        {"locality", show_locality},
#endif
    };
    for (size_t i = 0; i < sizeof scenes / sizeof *scenes; i++)
        if (strcmp(scene, scenes[i].name) == 0)
            scenes[i].play();
}

int main(int argc, char **argv)
{
    const char *scene = argc > 1 ? argv[1] : "";
    if (strcmp(scene, "session") == 0) {
        use_session();
        return 0;
    }

    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    bool last = rank == size - 1;

    if (strcmp(scene, "exit") == 0)
        lose_last_rank();

#ifdef MPICH
    /* Its MPI_Init connects to every rank, and aborts by itself if one has already gone. */
    MPI_Barrier(MPI_COMM_WORLD);
#endif

    if (strcmp(scene, "abort") == 0 && last)
        MPI_Abort(MPI_COMM_WORLD, (int)strtol(argv[2], NULL, 0));
    if (strcmp(scene, "leave") == 0 && last)
        return 0;
    for (int i = 1; i < argc; i++)
        play(argv[i]);

    MPI_Finalize();
    return 0;
}
