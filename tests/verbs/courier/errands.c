/* What the courier sends, and from which memory. */
#include "tests/verbs/courier/courier.h"

#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tests/support/random.h"

#define MIB ((size_t)1 << 20)
#define ROUNDS 4

static void fill(uint64_t *words, size_t size, uint64_t seed)
{
    for (size_t i = 0; i < size / sizeof(*words); i++)
        words[i] = random_next(&seed);
}

static bool is_filled(const uint64_t *words, size_t size, uint64_t seed)
{
    for (size_t i = 0; i < size / sizeof(*words); i++)
        if (words[i] != random_next(&seed))
            return false;
    return true;
}

static uint64_t *new_filled(size_t size, uint64_t seed)
{
    uint64_t *words = malloc(size);

    ENSURE(words);
    fill(words, size, seed);
    return words;
}

static void finish(struct courier *courier)
{
    while (!courier_step(courier))
        continue;
}

static void deliver(struct courier *courier, const void *data, size_t size)
{
    courier_send(courier, &(struct iovec){(void *)data, size}, 1);
    finish(courier);
}

/* A string literal, an empty piece, the file in a read-only mapping, and a mebibyte of heap. */
static void gather(struct courier *courier, const char *path)
{
    static const char literal[] = "This string lies in the program's read-only data. A device can "
                                  "send it only from a registration that asks for no write access.";
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    struct stat file;

    ENSURE(fd >= 0 && fstat(fd, &file) == 0);
    size_t size = (size_t)file.st_size;
    void *mapping = mmap(NULL, size, PROT_READ, MAP_PRIVATE, fd, 0);
    ENSURE(mapping != MAP_FAILED);

    struct iovec pieces[] = {
        {(void *)literal, sizeof(literal)}, {NULL, 0}, {mapping, size}, {new_filled(MIB, 1), MIB}};
    courier_send(courier, pieces, sizeof(pieces) / sizeof(pieces[0]));
    finish(courier);

    free(pieces[3].iov_base);
    munmap(mapping, size);
    close(fd);
}

static void heap(struct courier *courier, const char *mebibytes)
{
    size_t size = strtoul(mebibytes, NULL, 10) * MIB;
    uint64_t *words = new_filled(size, 1);

    deliver(courier, words, size);
    free(words);
}

static void zeros(struct courier *courier, const char *unused)
{
    static char bytes[MIB];

    (void)unused;
    deliver(courier, bytes, sizeof(bytes));
}

/* New pages at the old address for each send. A registration that lived on would read the old. */
static void remap(struct courier *courier, const char *unused)
{
    void *address = NULL;

    (void)unused;
    for (uint64_t round = 0; round < ROUNDS; round++) {
        int flags = MAP_PRIVATE | MAP_ANONYMOUS | (address ? MAP_FIXED : 0);
        oob_region *region = NULL;

        address = mmap(address, MIB, PROT_READ | PROT_WRITE, flags, -1, 0);
        ENSURE(address != MAP_FAILED);
        fill(address, MIB, round);

        if (round == 1)
            ENSURE(oob_register(courier->endpoint, address, MIB, &region, NULL) == OOB_OK);
        deliver(courier, address, MIB);
        oob_deregister(region);
    }
    munmap(address, MIB);
}

/* The child checks and overwrites its copy, but only once `gate` has closed. */
static pid_t fork_scribbler(uint64_t *words, size_t size, uint64_t seed, const int gate[2])
{
    pid_t child = fork();
    char byte;

    ENSURE(child >= 0);
    if (child > 0)
        return child;

    close(gate[1]);
    bool is_whole = read(gate[0], &byte, 1) == 0 && is_filled(words, size, seed);
    memset(words, 0, size);
    _exit(is_whole && words[0] == 0 ? EXIT_SUCCESS : EXIT_FAILURE);
}

/* Forks with a message in flight, whose first and last pages also hold other data. Each child
 * outlives a rewrite of the buffer, which is when the parent could be parted from pinned pages. */
static void fork_in_flight(struct courier *courier, const char *unused)
{
    enum {
        MARGIN_WORDS = 5
    };
    uint64_t *words = new_filled(2 * MIB, 0);
    struct iovec piece = {words + MARGIN_WORDS, 2 * MIB - sizeof(*words) * 2 * MARGIN_WORDS};
    oob_region *region;

    /* Half is pinned for good, and half lazily. */
    (void)unused;
    ENSURE(oob_register(courier->endpoint, piece.iov_base, MIB, &region, NULL) == OOB_OK);

    for (uint64_t round = 0; round < ROUNDS; round++) {
        uint64_t before = courier_counter(courier, "registrations");
        int gate[2];
        int status;

        courier_send(courier, &piece, 1);
        while (courier_counter(courier, "registrations") == before)
            ENSURE(!courier_step(courier));

        ENSURE(pipe(gate) == 0);
        pid_t child = fork_scribbler(words, 2 * MIB, round, gate);
        finish(courier);

        fill(words, 2 * MIB, round + 1);
        deliver(courier, piece.iov_base, MIB);
        close(gate[0]);
        close(gate[1]);
        ENSURE(waitpid(child, &status, 0) == child && status == 0);
    }

    oob_deregister(region);
    free(words);
}

/* Exchanges messages until it is killed, with another waiting for a peer that is not there. */
static void beside(struct courier *courier, const char *absent)
{
    oob_peer peer;

    ENSURE(oob_connect(courier->endpoint, absent, &peer, NULL) == OOB_OK);
    ENSURE(oob_send(courier->endpoint, peer, 0, NULL, 0, 0) == OOB_OK);
    for (uint64_t number = 0;; number++)
        deliver(courier, &number, sizeof(number));
}

/* Sends to each of the absent endpoints, and then has messages delivered to the server. */
static void past(struct courier *courier, const char *absent)
{
    static const char bytes[1 << 16];
    char *addresses = strdup(absent);
    oob_peer peer;

    for (char *rest = addresses; rest;) {
        ENSURE(oob_connect(courier->endpoint, strsep(&rest, " "), &peer, NULL) == OOB_OK);
        ENSURE(oob_send(courier->endpoint, peer, 0, bytes, sizeof(bytes), 0) == OOB_OK);
    }
    free(addresses);

    for (int i = 0; i < 100; i++)
        deliver(courier, bytes, sizeof(bytes));

    /* A shutdown would wait for the absent ones. */
    oob_close(courier->endpoint);
    exit(EXIT_SUCCESS);
}

bool courier_run_errand(struct courier *courier, const char *name, const char *argument)
{
    static const struct {
        const char *name;
        void (*run)(struct courier *courier, const char *argument);
    } errands[] = {
        {"gather", gather}, {"heap", heap}, {"remap", remap}, {"fork", fork_in_flight},
        {"beside", beside}, {"past", past}, {"zeros", zeros},
    };

    for (size_t i = 0; i < sizeof(errands) / sizeof(errands[0]); i++) {
        if (strcmp(name, errands[i].name) == 0) {
            errands[i].run(courier, argument ? argument : "");
            return true;
        }
    }
    return false;
}
