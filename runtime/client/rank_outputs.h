/* Labels what each rank writes, and hands it to the destinations that the settings name. */
#ifndef RUNTIME_CLIENT_RANK_OUTPUTS_H
#define RUNTIME_CLIENT_RANK_OUTPUTS_H

#include <stdbool.h>
#include <stdint.h>

#include "runtime/client/destinations.h"
#include "runtime/client/folding.h"
#include "runtime/plan/plan.h"

/* A job's ranks among those of its family. */
struct world {
    const struct plan *plan;
    uint32_t number; /* 0, or from 1 for those that were spawned */
    uint32_t first_rank;
};

/* The output of one attempt. Set the first two, and leave the rest zero. */
struct rank_outputs {
    const struct stdio_settings *settings;
    struct destinations *destinations;

    uint32_t attempt;
    double start_s;
    char *patterns[STREAMS];
    bool one_source; /* a lone rank's two streams share a destination, as without a launcher */
    struct outlet *outlets;
    struct folding folding;
};

/* Whether the stream is printed, and not only written to files. */
bool rank_outputs_print(const struct stdio_settings *settings, enum stream stream);

/* Begins the next attempt, of which the world is the first, or adds a spawned world to this one.
 * NULL, or a report on a file that could not be made. */
struct help_report *rank_outputs_add_world(struct rank_outputs *outputs, const struct world *world);

/* What the world's source wrote, where nothing is its end; or whole lines said in its name. */
void rank_outputs_add(struct rank_outputs *outputs, const struct world *world, int source,
                      const char *bytes, size_t size);
void rank_outputs_say(struct rank_outputs *outputs, const struct world *world, int source,
                      const char *lines, size_t size);

/* The rank is waiting for input, so an unfinished line of its own is a prompt. */
void rank_outputs_prompt(struct rank_outputs *outputs, uint32_t rank);

/* Ends the world's sources. Once all have ended, flushing queues all that was held back. */
void rank_outputs_end_world(struct rank_outputs *outputs, const struct world *world);
void rank_outputs_flush(struct rank_outputs *outputs);

/* Indented lines, for free(), that name the file with this rank's errors and quote its end. NULL if
 * it wrote none, or they went to no file. */
char *rank_outputs_quote_errors(const struct rank_outputs *outputs, uint32_t rank);

void rank_outputs_clear(struct rank_outputs *outputs);

#endif
