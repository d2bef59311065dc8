/* What an MPI does as it starts, in bare PMI-1: each rank puts a kilobyte, all meet in a fence, and
 * each gets and checks every rank's value. Rank 0 prints the size of the job and the seconds from a
 * first fence, which leaves the launch out, to a last one. */
#include <err.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#define VALUE_BYTES 1000 /* Hydra allows 1023 */
#define LINE_BYTES 2048

static FILE *replies;

static int number_variable(const char *name)
{
    const char *value = getenv(name);

    if (!value)
        errx(EXIT_FAILURE, "%s is not set: run this under a launcher", name);
    return (int)strtol(value, NULL, 10);
}

static double now(void)
{
    struct timespec time;

    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

/* Sends a line, and returns the word that follows `expected` in the reply, until the next call. */
__attribute__((format(printf, 2, 3))) static const char *ask(const char *expected,
                                                             const char *format, ...)
{
    static char reply[LINE_BYTES];
    va_list arguments;

    va_start(arguments, format);
    vdprintf(fileno(replies), format, arguments);
    va_end(arguments);

    char *found = fgets(reply, sizeof reply, replies) ? strstr(reply, expected) : NULL;

    if (!found)
        errx(EXIT_FAILURE, "expected %s in: %s", expected, reply);
    found += strlen(expected);
    found[strcspn(found, " \n")] = '\0';
    return found;
}

static void fence(void)
{
    ask("barrier_out", "cmd=barrier_in\n");
}

static const char *value_of(int rank)
{
    static char value[VALUE_BYTES + 1];

    snprintf(value, sizeof value, "%0*d", VALUE_BYTES, rank);
    return value;
}

int main(void)
{
    int rank = number_variable("PMI_RANK");
    int size = number_variable("PMI_SIZE");
    char space[LINE_BYTES];

    replies = fdopen(number_variable("PMI_FD"), "r");
    if (!replies)
        err(EXIT_FAILURE, "PMI_FD");

    ask("rc=0", "cmd=init pmi_version=1 pmi_subversion=1\n");
    snprintf(space, sizeof space, "%s", ask("kvsname=", "cmd=get_my_kvsname\n"));
    fence();

    double start = now();

    ask("rc=0", "cmd=put kvsname=%s key=card-%d value=%s\n", space, rank, value_of(rank));
    fence();
    for (int other = 0; other < size; other++) {
        const char *value = ask("value=", "cmd=get kvsname=%s key=card-%d\n", space, other);

        if (strcmp(value, value_of(other)) != 0)
            errx(EXIT_FAILURE, "the value of rank %d is wrong", other);
    }
    fence();

    if (rank == 0)
        printf("size %d seconds %f\n", size, now() - start);
    ask("finalize_ack", "cmd=finalize\n");
    return EXIT_SUCCESS;
}
