/* The srun commands that start one daemon on each of some nodes, with all that the allocation holds
 * there. One is enough, unless the job is heterogeneous or its nodes have different GPU counts. */
#ifndef RUNTIME_BOOTSTRAP_SRUN_STEPS_H
#define RUNTIME_BOOTSTRAP_SRUN_STEPS_H

#include "runtime/util/strv.h"

struct srun_step {
    struct strv nodes;
    struct strv command;
};

/* An array of `*count` steps. The caller frees it and their lists. */
struct srun_step *srun_steps_make(const struct strv *nodes, const char *daemon, size_t *count);

/* This process's environment, less what would reshape a step or describe another node. */
struct strv srun_environment(void);

#endif
