/* A shell's side of debugging: it tells the client which processes the ranks are, and lets go those
 * that were started stopped. client/mpir.h is the other side. */
#ifndef RUNTIME_WIREUP_DEBUGGEE_H
#define RUNTIME_WIREUP_DEBUGGEE_H

#include "runtime/wireup/pmi_job.h"

struct debuggee {
    const struct pmi_job *job;
    uint32_t started; /* ranks, with those that could not start */
    bool asked;
};

void debuggee_init(struct debuggee *debuggee, const struct pmi_job *job);
void debuggee_clear(struct debuggee *debuggee);

/* Call once for each rank, when it has started or has failed to. */
void debuggee_count_rank(struct debuggee *debuggee);

#endif
