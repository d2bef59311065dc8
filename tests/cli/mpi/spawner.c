/* An MPI program that spawns copies of itself, in the scenes that its arguments name. Each child
 * sends a line about itself, and rank 0 prints those in order.
 *
 * Children go to the host in SPAWN_HOST and the folder in SPAWN_FOLDER, where a scene asks for one.
 * The scene "spread" gives the info key in SPAWN_KEY the value in SPAWN_VALUE. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <mpi.h>

#define LINE_SIZE 1024
#define WORDS(...) ((char *[]){__VA_ARGS__, NULL})

static char program[LINE_SIZE];
static int rank;
static int size;

/* MPICH 5 lets a child disconnect and end while a slow parent is still connecting to it. */
static void part_from(MPI_Comm others)
{
    MPI_Barrier(others);
    MPI_Comm_disconnect(&others);
}

/* Rank 0 of the parent's side gets the children's lines, joined by semicolons. */
static void hear(MPI_Comm children, char line[LINE_SIZE])
{
    int count;
    int own_rank;
    MPI_Comm_remote_size(children, &count);
    MPI_Comm_rank(children, &own_rank);

    int length = snprintf(line, LINE_SIZE, "%d children", count);
    for (int child = 0; own_rank == 0 && child < count; child++) {
        char words[LINE_SIZE];
        MPI_Recv(words, LINE_SIZE, MPI_CHAR, child, 0, children, MPI_STATUS_IGNORE);
        length += snprintf(line + length, (size_t)(LINE_SIZE - length), "; %s", words);
    }
    part_from(children);
}

static void print_from(const char *scene, MPI_Comm children)
{
    char line[LINE_SIZE];
    hear(children, line);
    if (rank == 0)
        printf("%s: %s\n", scene, line);
}

static MPI_Comm spawn(MPI_Comm parents, const char *name, char **words, int count, MPI_Info info)
{
    MPI_Comm children;
    MPI_Comm_spawn(name, words, count, info, 0, parents, &children, MPI_ERRCODES_IGNORE);
    return children;
}

static MPI_Info info_of(const char *key, const char *value)
{
    MPI_Info info;
    MPI_Info_create(&info);
    MPI_Info_set(info, key, value);
    return info;
}

static int count_merged(MPI_Comm both, int high)
{
    MPI_Comm merged;
    int count;
    MPI_Intercomm_merge(both, high, &merged);
    MPI_Allreduce(&(int){1}, &count, 1, MPI_INT, MPI_SUM, merged);
    MPI_Comm_free(&merged);
    return count;
}

/* ---- The child ---- */

static void be_child(MPI_Comm parent, int argc, char **argv)
{
    const char *role = argv[1];
    char line[LINE_SIZE];
    char other[LINE_SIZE / 2];
    int *appnum;
    MPI_Comm_get_attr(MPI_COMM_WORLD, MPI_APPNUM, (void *)&appnum, &(int){0});

    if (strcmp(role, "merge") == 0) {
        snprintf(line, sizeof line, "%d of %d with <%s> <%s> among %d", rank, size, argv[2],
                 argv[argc - 1], count_merged(parent, 1));
    } else if (strcmp(role, "host") == 0) {
        snprintf(line, sizeof line, "app %d on %s", *appnum, getenv("OOB_HOST"));
    } else if (strcmp(role, "folder") == 0) {
        snprintf(line, sizeof line, "app %d in %s", *appnum, getcwd(other, sizeof other));
    } else if (strcmp(role, "nest") == 0) {
        hear(spawn(MPI_COMM_WORLD, program, WORDS("echo", "grandchild"), 1, MPI_INFO_NULL), line);
    } else if (strcmp(role, "fail") == 0) {
        fputs("the child gives up\n", stderr);
        exit(5);
    } else {
        snprintf(line, sizeof line, "%s", argv[2]);
    }

    MPI_Send(line, (int)strlen(line) + 1, MPI_CHAR, 0, 0, parent);
    part_from(parent);
}

/* ---- The parent's scenes ---- */

static void merge(void)
{
    MPI_Comm children =
        spawn(MPI_COMM_WORLD, program, WORDS("merge", "two words", "x=y"), 2, MPI_INFO_NULL);
    count_merged(children, 0);
    print_from("merge", children);
}

static void spawn_multiple(void)
{
    MPI_Comm children;
    MPI_Info infos[] = {info_of("host", getenv("SPAWN_HOST")),
                        info_of("wdir", getenv("SPAWN_FOLDER"))};
    MPI_Comm_spawn_multiple(2, WORDS(program, program), (char **[]){WORDS("host"), WORDS("folder")},
                            (int[]){1, 1}, infos, 0, MPI_COMM_WORLD, &children,
                            MPI_ERRCODES_IGNORE);
    print_from("multiple", children);
}

static void spawn_there(void)
{
    MPI_Info info = info_of("host", getenv("SPAWN_HOST"));
    print_from("there", spawn(MPI_COMM_WORLD, program, WORDS("host"), 1, info));
}

static void spread(void)
{
    MPI_Info info = info_of(getenv("SPAWN_KEY"), getenv("SPAWN_VALUE"));
    print_from("spread", spawn(MPI_COMM_WORLD, program, WORDS("host"), 2, info));
}

/* The folder holds the program under the name "hidden". */
static void search_path(void)
{
    MPI_Info info = info_of("path", getenv("SPAWN_FOLDER"));
    print_from("path", spawn(MPI_COMM_WORLD, "hidden", WORDS("echo", "found"), 1, info));
}

static void nest(void)
{
    print_from("nest", spawn(MPI_COMM_WORLD, program, WORDS("nest"), 1, MPI_INFO_NULL));
}

/* Every rank spawns at once, and must meet its own child. */
static void spawn_concurrently(void)
{
    char name[LINE_SIZE / 2];
    char line[LINE_SIZE];
    snprintf(name, sizeof name, "child of %d", rank);
    hear(spawn(MPI_COMM_SELF, program, WORDS("echo", name), 1, MPI_INFO_NULL), line);

    int met;
    MPI_Reduce(&(int){strstr(line, name) != NULL}, &met, 1, MPI_INT, MPI_SUM, 0, MPI_COMM_WORLD);
    if (rank == 0)
        printf("concurrent: %d met their child\n", met);
}

static void refuse(const char *scene, const char *name, MPI_Info info)
{
    MPI_Comm children;
    MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
    if (rank == 0 && MPI_Comm_spawn(name, WORDS("host"), 1, info, 0, MPI_COMM_SELF, &children,
                                    MPI_ERRCODES_IGNORE) != MPI_SUCCESS)
        printf("%s: refused\n", scene);
}

static void spawn_missing(void)
{
    refuse("missing", "no-such-program", MPI_INFO_NULL);
}

static void spawn_nowhere(void)
{
    refuse("nowhere", program, info_of("host", "no-such-host"));
}

static void spawn_failing(void)
{
    print_from("fail", spawn(MPI_COMM_WORLD, program, WORDS("fail"), 1, MPI_INFO_NULL));
}

static void spawn_stranger(void)
{
    print_from("stranger", spawn(MPI_COMM_WORLD, "true", MPI_ARGV_NULL, 1, MPI_INFO_NULL));
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*play)(void);
    } scenes[] = {
        {"merge", merge},
        {"multiple", spawn_multiple},
        {"there", spawn_there},
        {"spread", spread},
        {"path", search_path},
        {"nest", nest},
        {"concurrent", spawn_concurrently},
        {"missing", spawn_missing},
        {"nowhere", spawn_nowhere},
        {"fail", spawn_failing},
        {"stranger", spawn_stranger},
    };

    if (readlink("/proc/self/exe", program, sizeof program - 1) < 0)
        return 1;
    setvbuf(stdout, NULL, _IOLBF, 0);
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);

    MPI_Comm parent;
    MPI_Comm_get_parent(&parent);
    if (parent != MPI_COMM_NULL)
        be_child(parent, argc, argv);
    for (int i = 1; parent == MPI_COMM_NULL && i < argc; i++)
        for (size_t scene = 0; scene < sizeof scenes / sizeof *scenes; scene++)
            if (strcmp(argv[i], scenes[scene].name) == 0)
                scenes[scene].play();

    MPI_Finalize();
    return 0;
}
