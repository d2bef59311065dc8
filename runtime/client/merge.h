/* Merges the ranks' output into one stream, without mixing their lines and without making one
 * source wait for another.
 *
 * Whole lines pass straight through. An unfinished line is held back, unless somebody may be
 * waiting to see it. Its source then owns the line, and the other sources' lines are kept until it
 * ends. Only on a terminal is an owner's line ever broken to let them through. */
#ifndef RUNTIME_CLIENT_MERGE_H
#define RUNTIME_CLIENT_MERGE_H

#include <stdbool.h>
#include <stddef.h>

#include "runtime/client/spool.h"

#define MERGE_TICK_S 0.05

/* All zeros, with the first four set as needed, is a new merge. */
struct merge {
    bool terminal;
    bool labelled;
    bool sole;         /* it has one source, so there is nothing to hold back for */
    bool raw_terminal; /* so lines must end with CR and LF */

    struct spool ready; /* the merged stream, for the caller to take */

    struct merge_source *watched; /* those whose held line a tick may show */
    struct merge_source *last;    /* whose unfinished line ends the stream, if it is still open */
    bool within_line;
    bool after_binary;

    struct merge_source *owner;
    unsigned owned_ticks;
    struct spool waiting; /* whole lines */

    /* Last lines that have no newline. They go last, where no whole line can run into them. */
    struct spool tails;
    bool tails_binary;
};

/* All zeros, with the first three set as needed, is a new source. */
struct merge_source {
    const char *label; /* what starts each line, or NULL. It may change between calls. */
    bool may_prompt;   /* its rank reads our input */
    bool direct;       /* its rank has a terminal of its own, and is shown as it comes */

    struct merge_source *prev, *next;
    bool is_watched;
    struct spool held;    /* of the current line */
    uint64_t line_size;   /* so far */
    unsigned held_ticks;  /* since the oldest held byte */
    unsigned quiet_ticks; /* since the newest */
    bool begun;           /* the stream ends with a part of this line */
    bool broken;          /* we have ended that part with a newline */
    bool redraws;         /* the line has a carriage return, as a progress bar does */
    bool mid_block;       /* it stopped where a buffer was full, and not to ask something */
    bool binary;
    size_t sampled; /* bytes looked at for that */
};

void merge_add(struct merge *merge, struct merge_source *source, const char *bytes, size_t size);

/* Adds whole lines that belong to no source. `label` may be NULL. */
void merge_add_lines(struct merge *merge, const char *label, const char *lines, size_t size);

/* Adds all of `bytes`, which end with a newline and are left empty. */
void merge_add_spool(struct merge *merge, struct spool *bytes);

/* Adds what another merge, which has been flushed, has ready. This one must have no sources. */
void merge_add_merged(struct merge *merge, struct merge *other);

/* Makes way for anything but the rest of an unfinished line that ends the stream. */
void merge_end_line(struct merge *merge);

/* No more will come from the source, which is as new afterwards. */
void merge_end(struct merge *merge, struct merge_source *source);

/* While merge_needs_ticks(), call merge_tick() every MERGE_TICK_S. It gives true, now and then,
 * while a held line could be a prompt. If its rank does wait for input, call merge_prompt(). */
bool merge_needs_ticks(const struct merge *merge);
bool merge_tick(struct merge *merge);
void merge_prompt(struct merge *merge, struct merge_source *source);

/* A person has typed a line, so a prompt holds nobody up any longer. */
void merge_answer(struct merge *merge);

/* Call once every source has ended: all that was kept becomes ready. */
void merge_flush(struct merge *merge);

#endif
