/* What went wrong between a client and its target: what was tried and seen, and what to check. */
#ifndef OOB_TOOLS_PING_DIAGNOSIS_H
#define OOB_TOOLS_PING_DIAGNOSIS_H

#include "oob/tools/ping/key.h"
#include "oob/tools/ping/probe.h"

/* Shows a report on a run of `seconds`, unless all went well, and gives the exit status. */
int diagnose(const struct probe *probe, const struct key_origin *key, uint64_t damaged,
             bool answered, double seconds);

#endif
