#include "runtime/client/destinations.h"

#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

/* A prompt in a file reaches no person at the terminal, but a program may be watching for it. */
static bool is_watched(int descriptor)
{
    struct stat file;
    return !isatty(STDIN_FILENO) || fstat(descriptor, &file) < 0 || !S_ISREG(file.st_mode);
}

static struct destination *open_standard(struct ev_loop *loop, int descriptor,
                                         void (*changed)(void *), void *context)
{
    struct destination *destination = memory_new(1, sizeof *destination);
    destination->sink = sink_new(loop, descriptor, changed, context);
    destination->merge = (struct merge){.terminal = isatty(descriptor), .ready.brief = true};
    destination->shows_prompts = is_watched(descriptor);
    return destination;
}

void destinations_open(struct destinations *destinations, struct ev_loop *loop,
                       void (*changed)(void *), void *context)
{
    struct destination *output = open_standard(loop, STDOUT_FILENO, changed, context);
    struct destination *errors =
        sink_streams_are_one() ? output : open_standard(loop, STDERR_FILENO, changed, context);
    *destinations = (struct destinations){.standard = {output, errors},
                                          .file_sink = sink_new(loop, -1, changed, context)};
}

void destinations_open_kept(struct destinations *destinations, const struct destinations *real)
{
    bool shared = real->standard[STREAM_OUTPUT] == real->standard[STREAM_ERRORS];
    struct destination *output = memory_new(1, sizeof *output);
    struct destination *errors = shared ? output : memory_new(1, sizeof *errors);
    *destinations =
        (struct destinations){.standard = {output, errors}, .file_sink = real->file_sink};
}

struct destination *destinations_standard_at(const struct destinations *destinations,
                                             const char *path)
{
    struct stat named;
    struct stat ours;
    if (stat(path, &named) < 0)
        return NULL;

    for (int stream = 0; stream < STREAMS; stream++) {
        if (fstat(stream == STREAM_OUTPUT ? STDOUT_FILENO : STDERR_FILENO, &ours) == 0 &&
            ours.st_dev == named.st_dev && ours.st_ino == named.st_ino)
            return destinations->standard[stream];
    }
    return NULL;
}

struct destination *destinations_file(struct destinations *destinations, const char *path,
                                      bool *added)
{
    struct destination *file;
    HASH_FIND_STR(destinations->files, path, file);
    *added = !file;
    if (file)
        return file;

    file = memory_new(1, sizeof *file);
    file->path = memory_copy(path);
    file->sink = destinations->file_sink;
    file->merge.ready.brief = true;
    HASH_ADD_KEYPTR(hh, destinations->files, file->path, strlen(file->path), file);
    return file;
}

struct destination *destinations_next(const struct destinations *destinations,
                                      const struct destination *previous)
{
    if (!previous)
        return destinations->standard[STREAM_OUTPUT];
    if (previous == destinations->standard[STREAM_ERRORS])
        return destinations->files;
    return previous->path ? previous->hh.next : destinations->standard[STREAM_ERRORS];
}

void destination_write(struct destination *destination)
{
    if (destination->sink)
        sink_write(destination->sink, destination->path, &destination->merge.ready);
}

static void free_destination(struct destination *destination)
{
    spool_clear(&destination->merge.ready);
    spool_clear(&destination->merge.tails);
    if (!destination->path)
        sink_free(destination->sink);
    free(destination->path);
    free(destination);
}

void destinations_close_files(struct destinations *destinations)
{
    TABLE_CLEAR(destinations->files, free_destination);
}

void destinations_close(struct destinations *destinations)
{
    destinations_close_files(destinations);
    if (destinations->standard[STREAM_OUTPUT]->sink)
        sink_free(destinations->file_sink);
    if (destinations->standard[STREAM_ERRORS] != destinations->standard[STREAM_OUTPUT])
        free_destination(destinations->standard[STREAM_ERRORS]);
    free_destination(destinations->standard[STREAM_OUTPUT]);
}
