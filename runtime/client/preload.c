#include "runtime/client/preload.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "help/help.h"
#include "runtime/messages/job.h"
#include "runtime/util/memory.h"
#include "runtime/util/status.h"

#define PIECE_BYTES ((size_t)256 << 10)

struct source {
    char *name;
    const char *bytes; /* NULL for an empty file */
    size_t size;
    struct stat status;
};

struct preload {
    struct channel *channel;
    struct source *sources;
    size_t count;
    size_t current; /* count + 1 once the end is sent */
    size_t offset;
    bool announced;
};

/* Returns NULL, or why not. O_NONBLOCK is there so that a FIFO is refused rather than waited on. */
static const char *map(const char *path, struct source *source)
{
    int file = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    const char *cause = NULL;
    char byte;

    if (file < 0)
        return strerror(errno);

    if (fstat(file, &source->status) != 0 || !S_ISREG(source->status.st_mode)) {
        cause = "It is not a regular file";
    } else if (source->status.st_size > 0) {
        size_t size = (size_t)source->status.st_size;

        /* Private, because Linux 6.1 refuses to register a shared mapping that is read-only. */
        void *bytes = mmap(NULL, size, PROT_READ, MAP_PRIVATE, file, 0);

        if (bytes == MAP_FAILED) {
            cause = strerror(errno);
        } else {
            source->bytes = bytes;
            source->size = size;
        }
    } else if (read(file, &byte, sizeof byte) != 0) {
        cause = "Its size is unknown, as under /proc, so only a copy of it can be sent";
    }
    close(file);
    return cause;
}

static void unmap(struct source *source)
{
    if (source->bytes)
        munmap((void *)source->bytes, source->size);
    free(source->name);
}

/* The same file may be named twice, as a program is when it runs on both sides of a colon. */
static bool add_source(struct preload *preload, const char *path)
{
    struct source source = {0};
    const char *cause = map(path, &source);

    if (cause) {
        help_show("preload-unreadable", HELP_ARGS("file", path, "cause", cause));
        return false;
    }
    source.name = memory_copy(basename(path));

    for (size_t index = 0; index < preload->count; index++) {
        const struct source *other = &preload->sources[index];
        bool same = other->status.st_dev == source.status.st_dev &&
                    other->status.st_ino == source.status.st_ino;

        if (strcmp(other->name, source.name) != 0)
            continue;
        if (!same)
            help_show("preload-name-clash", HELP_ARGS("file", path, "name", source.name));
        unmap(&source);
        return same;
    }
    preload->sources[preload->count++] = source;
    return true;
}

struct preload *preload_open(const char *const *paths, size_t count)
{
    struct preload *preload = memory_new(1, sizeof *preload);

    preload->sources = memory_new(count + 1, sizeof *preload->sources);
    for (size_t index = 0; index < count; index++)
        if (!add_source(preload, paths[index])) {
            preload_free(preload);
            return NULL;
        }
    return preload;
}

static void send_next(struct preload *preload)
{
    const struct source *source = &preload->sources[preload->current];
    struct message message = {.lane = LANE_FILES};

    if (preload->current == preload->count) {
        message.kind = MESSAGE_FILES_END;
        preload->current++;
    } else if (!preload->announced) {
        message.kind = MESSAGE_FILE;
        message.head = memory_check(json_pack(
            "{sb}", "executable", source->status.st_mode & (S_IXUSR | S_IXGRP | S_IXOTH)));
        message.data = source->name;
        message.size = strlen(source->name);
        preload->announced = true;
    } else if (preload->offset < source->size) {
        size_t rest = source->size - preload->offset;

        message.kind = MESSAGE_FILE_PIECE;
        message.data = source->bytes + preload->offset;
        message.size = rest < PIECE_BYTES ? rest : PIECE_BYTES;
        preload->offset += message.size;
    } else {
        preload->current++;
        preload->offset = 0;
        preload->announced = false;
        return;
    }
    channel_lend(preload->channel, CHANNEL_ALL, &message);
}

static void on_room(void *context)
{
    struct preload *preload = context;

    while (preload->current <= preload->count &&
           channel_has_room(preload->channel, CHANNEL_ALL, LANE_FILES))
        send_next(preload);
}

static const struct preload *sending;

/* Reading a mapping past the end of its file faults, in the middle of sealing a packet. There is no
 * going on from there, but no lock is held either, and the daemons have their lifelines. */
static void on_bus_error(int number, siginfo_t *fault, void *machine)
{
    (void)machine;
    for (size_t index = 0; sending && index < sending->count; index++) {
        const struct source *source = &sending->sources[index];

        if ((uintptr_t)fault->si_addr - (uintptr_t)source->bytes < source->size) {
            help_show("preload-cut-short", HELP_ARGS("name", source->name));
            _exit(STATUS_LAUNCHER);
        }
    }
    (void)raise(number);
}

void preload_send(struct preload *preload, struct channel *channel)
{
    struct sigaction action = {.sa_sigaction = on_bus_error, .sa_flags = SA_SIGINFO | SA_RESETHAND};

    sending = preload;
    sigaction(SIGBUS, &action, NULL);

    preload->channel = channel;
    preload->current = preload->offset = 0;
    preload->announced = false;
    channel_on_room(channel, LANE_FILES, on_room, preload);
    on_room(preload);
}

void preload_free(struct preload *preload)
{
    if (!preload)
        return;

    sending = NULL;
    for (size_t index = 0; index < preload->count; index++)
        unmap(&preload->sources[index]);
    free(preload->sources);
    free(preload);
}
