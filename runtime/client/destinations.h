/* The places that merged output goes to: our standard output and error, and files. */
#ifndef RUNTIME_CLIENT_DESTINATIONS_H
#define RUNTIME_CLIENT_DESTINATIONS_H

#include <stdbool.h>
#include <stdint.h>

#include <ev.h>

#include "runtime/client/merge.h"
#include "runtime/client/sink.h"
#include "runtime/messages/stdio.h"
#include "runtime/util/table.h"

struct destination {
    UT_hash_handle hh;
    char *path;        /* NULL for a standard stream */
    struct sink *sink; /* NULL if what is ready is kept */
    struct merge merge;
    bool shows_prompts;
};

struct destinations {
    struct destination *standard[STREAMS]; /* the same one twice when they are one file */
    struct destination *files;
    struct sink *file_sink;
};

/* `changed` is as for sink_new(). */
void destinations_open(struct destinations *destinations, struct ev_loop *loop,
                       void (*changed)(void *), void *context);

/* Stand-ins for `real`, which keep what is meant for its standard streams. Files are written. */
void destinations_open_kept(struct destinations *destinations, const struct destinations *real);

/* The standard stream that `path` is another name of, such as /dev/stdout; or NULL. */
struct destination *destinations_standard_at(const struct destinations *destinations,
                                             const char *path);

/* Sets *added if it is new. */
struct destination *destinations_file(struct destinations *destinations, const char *path,
                                      bool *added);

/* Each destination once, starting from NULL and ending with it. */
struct destination *destinations_next(const struct destinations *destinations,
                                      const struct destination *previous);

/* Hands what its merge has ready to its sink. */
void destination_write(struct destination *destination);

/* Every source must have ended. */
void destinations_close_files(struct destinations *destinations);
void destinations_close(struct destinations *destinations);

#endif
