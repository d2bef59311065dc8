/* Merges the ranks' output into one stream without mixing their lines. It does no I/O and is handed
 * the time.
 *
 * Most pieces are whole lines, and pass straight through. A source whose unfinished line has been
 * shown holds the floor: other sources wait until that line ends, or until patience does. */
#ifndef RUNTIME_CLIENT_MERGE_H
#define RUNTIME_CLIENT_MERGE_H

#include <stdbool.h>
#include <stddef.h>

#include "runtime/messages/job.h"

/* oobrun's own reports, which always start a line and have no label. */
#define SOURCE_LAUNCHER (-2)

enum merge_label {
    MERGE_LABEL_NONE,
    MERGE_LABEL_RANK, /* "[3] " */
    MERGE_LABEL_TAG   /* "[1,3]<stdout>:" */
};

struct merge_settings {
    enum merge_label label;
    bool tidy;         /* add a newline wherever one source would go on with another's line */
    double patience_s; /* after this, an open line that others wait for is given a newline */
    void (*write)(void *context, const char *bytes, size_t size);
    void *context;
};

struct piece {
    int source;
    enum piece_ending ending;
    const char *bytes;
    size_t size;
};

struct merge;

struct merge *merge_new(const struct merge_settings *settings);
void merge_free(struct merge *merge);

void merge_add(struct merge *merge, const struct piece *piece, double now_s);

/* When to call merge_expire(), or 0 if nothing waits. */
double merge_deadline(const struct merge *merge);
void merge_expire(struct merge *merge, double now_s);

/* The rest of the open line could not have come until now: patience starts again. */
void merge_excuse(struct merge *merge, double now_s);

/* While too much waits, the one source that should be read; otherwise SOURCE_NONE. */
int merge_floor(const struct merge *merge);

/* Writes all that waits, as no more will come. */
void merge_flush(struct merge *merge);

#endif
