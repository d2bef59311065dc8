/* PMI-1's barriers on one host: who waits in which, and the puts that each takes along. */
#ifndef RUNTIME_WIREUP_PMI1_BARRIERS_H
#define RUNTIME_WIREUP_PMI1_BARRIERS_H

#include <stdbool.h>
#include <stdint.h>

#include "runtime/wireup/pmi1/store.h"
#include "runtime/wireup/pmi_job.h"

struct barriers;

/* Called for each rank of a barrier, once the store has the other hosts' puts. */
typedef void barrier_passed(void *context, uint32_t rank, const long *tag);

struct barriers *barriers_new(struct pmi_job *job, struct store *store, barrier_passed *passed,
                              void *context);
void barriers_free(struct barriers *barriers);

/* Goes on with the barriers that waited only for ranks that have since been excused. */
void barriers_review(struct barriers *barriers);

/* `tag` is NULL for a plain barrier. With tags, a rank's threads can each be in one. False if the
 * rank already waits in this one for others of its host. */
bool barriers_enter(struct barriers *barriers, uint32_t rank, const struct rankset *members,
                    const long *tag);

#endif
