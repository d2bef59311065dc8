/* What travels from oobrun's environment to the ranks, and what each rank is told about itself. */
#ifndef RUNTIME_PLAN_ENVIRONMENT_H
#define RUNTIME_PLAN_ENVIRONMENT_H

#include <stdint.h>

#include "runtime/plan/plan.h"
#include "runtime/util/strv.h"

/* Appends the variables that do not belong to this host or to an enclosing job, and match no
 * NAME or PREFIX* of `withheld`. */
void environment_forward(struct strv *forwarded, char *const *environment,
                         const struct strv *withheld);

/* Appends each NAME=VALUE as it is, and for each NAME or PREFIX* what `environment` has of it. */
void environment_resolve(struct strv *resolved, const struct strv *asked, char *const *environment);

/* A rank's whole environment, for strv_clear(). Later sources win: `host` (the daemon's own, less
 * an enclosing job's variables), `defaults`, the forwarded variables, those of the command line,
 * PWD and the rank variables, and `overrides`. The three lists end with NULL, or are NULL. */
struct strv environment_for_rank(const struct plan *plan, uint32_t rank, char *const *host,
                                 char *const *defaults, char *const *overrides);

#endif
