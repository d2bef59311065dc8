/* On the files lane, each file is an announcement with its name and mode, and then its bytes
 * in pieces; one more message ends the lot. Inner daemons pass each piece on before they write it,
 * so all levels of the tree work at once. */
#include "runtime/tree/preload.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "runtime/job/status.h"
#include "runtime/plan/memory.h"

#define PIECE_BYTES ((size_t)256 << 10)

struct source {
    char *name;
    const char *bytes; /* NULL for an empty file */
    size_t size;
    struct stat status;
};

struct preload {
    struct tree *tree;

    /* oobrun's. */
    struct source *sources;
    size_t count;
    size_t current; /* count + 1 once the end is sent */
    size_t offset;
    bool announced;

    /* oobd's. */
    char *folder;
    char *path;
    int file;           /* or -1 */
    preload_done *done; /* NULL once it was called */
    void *context;
};

static struct preload *preload_new(void)
{
    struct preload *preload = memory_new(1, sizeof *preload);

    preload->file = -1;
    return preload;
}

/* ---- Sending ---- */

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
    struct preload *preload = preload_new();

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
    struct tree_message message = {.lane = TREE_FILES};

    if (preload->current == preload->count) {
        message.kind = "preload.end";
        preload->current++;
    } else if (!preload->announced) {
        message.kind = "preload.file";
        message.head = memory_check(json_pack(
            "{sb}", "executable", source->status.st_mode & (S_IXUSR | S_IXGRP | S_IXOTH)));
        message.data = source->name;
        message.size = strlen(source->name);
        preload->announced = true;
    } else if (preload->offset < source->size) {
        size_t rest = source->size - preload->offset;

        message.kind = "preload.piece";
        message.data = source->bytes + preload->offset;
        message.size = rest < PIECE_BYTES ? rest : PIECE_BYTES;
        preload->offset += message.size;
    } else {
        preload->current++;
        preload->offset = 0;
        preload->announced = false;
        return;
    }
    tree_lend(preload->tree, TREE_BELOW, &message);
}

static void on_room(void *context)
{
    struct preload *preload = context;

    while (preload->current <= preload->count &&
           tree_has_room(preload->tree, TREE_BELOW, TREE_FILES))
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

void preload_send(struct preload *preload, struct tree *tree)
{
    struct sigaction action = {.sa_sigaction = on_bus_error, .sa_flags = SA_SIGINFO | SA_RESETHAND};

    sending = preload;
    sigaction(SIGBUS, &action, NULL);

    preload->tree = tree;
    tree_on_room(tree, TREE_FILES, on_room, preload);
    on_room(preload);
}

/* ---- Receiving ---- */

static void finish(struct preload *preload, int error)
{
    preload_done *done = preload->done;
    struct help_report *failure =
        error
            ? help_report("preload-unwritable", HELP_ARGS("host", tree_name(preload->tree), "file",
                                                          preload->path, "cause", strerror(error)))
            : NULL;

    preload->done = NULL;
    done(preload->context, failure);
    if (failure)
        help_report_free(failure);
}

/* False if the transfer is over. Network file systems report a full disk as late as this. */
static bool close_file(struct preload *preload)
{
    int error = preload->file >= 0 && close(preload->file) != 0 ? errno : 0;

    preload->file = -1;
    if (error && preload->done)
        finish(preload, error);
    return preload->done != NULL;
}

static bool on_file(void *context, const struct tree_message *message)
{
    struct preload *preload = context;
    bool executable = json_is_true(json_object_get(message->head, "executable"));

    if (message->size == 0 || memchr(message->data, '/', message->size))
        return false;
    if (!close_file(preload))
        return true;

    free(preload->path);
    preload->path =
        memory_format("%s/%.*s", preload->folder, (int)message->size, (const char *)message->data);
    preload->file = open(preload->path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC,
                         executable ? S_IRWXU : S_IRUSR | S_IWUSR);
    if (preload->file < 0)
        finish(preload, errno);
    return true;
}

static bool on_piece(void *context, const struct tree_message *message)
{
    struct preload *preload = context;

    for (size_t written = 0; preload->done && written < message->size;) {
        ssize_t size =
            write(preload->file, (const char *)message->data + written, message->size - written);

        if (size >= 0)
            written += (size_t)size;
        else if (errno != EINTR)
            finish(preload, errno);
    }
    return true;
}

static bool on_end(void *context, const struct tree_message *message)
{
    (void)message;
    if (close_file(context))
        finish(context, 0);
    return true;
}

struct preload *preload_receive(struct tree *tree, const char *folder, preload_done *done,
                                void *context)
{
    struct preload *preload = preload_new();

    preload->tree = tree;
    preload->folder = memory_copy(folder);
    preload->done = done;
    preload->context = context;
    tree_handle(tree, "preload.file", on_file, preload);
    tree_handle(tree, "preload.piece", on_piece, preload);
    tree_handle(tree, "preload.end", on_end, preload);
    return preload;
}

void preload_free(struct preload *preload)
{
    if (!preload)
        return;

    sending = NULL;
    for (size_t index = 0; index < preload->count; index++)
        unmap(&preload->sources[index]);
    if (preload->file >= 0)
        close(preload->file);
    free(preload->sources);
    free(preload->folder);
    free(preload->path);
    free(preload);
}
