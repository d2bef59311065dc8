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

    bool is_retry; /* of a task, whose folder has the files of its earlier attempts */
    uint32_t attempt;
    double start_s;
    char *patterns[STREAMS];
    struct destination *printed[STREAMS]; /* NULL if the stream goes only to files */
    bool one_source; /* a lone rank's two streams share a destination, as without a launcher */
    struct outlet *outlets;
    struct folding folding;
};

/* Whether the stream is printed, and not only written to files. */
bool rank_outputs_print(const struct stdio_settings *settings, enum stream stream);

/* Begins the next attempt, of which the world is the first, or adds a spawned world to this one.
 * NULL, or a report on a file that could not be made. */
struct help_report *rank_outputs_add_world(struct rank_outputs *outputs, const struct world *world);

/* Takes the world's MESSAGE_OUTPUT or MESSAGE_SAID. False if it is malformed. */
bool rank_outputs_take(struct rank_outputs *outputs, const struct world *world,
                       const struct message *message);

/* The rank is waiting for input, so an unfinished line of its own is a prompt. */
void rank_outputs_prompt(struct rank_outputs *outputs, uint32_t rank);

/* Ends the world's sources. Once all have ended, flushing queues all that was held back. */
void rank_outputs_end_world(struct rank_outputs *outputs, const struct world *world);
void rank_outputs_flush(struct rank_outputs *outputs);

/* A copy, for free(), of a report on those ranks. If one's errors went to a file, the copy names
 * that and quotes its end. */
char *rank_outputs_explain(const struct rank_outputs *outputs, const char *text,
                           const uint32_t *ranks, size_t count);

void rank_outputs_clear(struct rank_outputs *outputs);

#endif
