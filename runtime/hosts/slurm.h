/* A Slurm allocation, as its variables describe it: the nodes, and the tasks that each is to run.
 *
 * A heterogeneous job has several components, numbered from 0. Any other job is one component. */
#ifndef RUNTIME_HOSTS_SLURM_H
#define RUNTIME_HOSTS_SLURM_H

#include <stdbool.h>
#include <stdint.h>

#include "runtime/hosts/hostline.h"

bool slurm_in_allocation(char *const *environment);

/* Whether this process is a task that srun started, and so may have only a share of its node. A
 * batch script and salloc's shell are not. */
bool slurm_in_step(char *const *environment);

/* 0 unless the job is heterogeneous. */
uint32_t slurm_het_size(char *const *environment);

/* A component's value of a variable such as SLURM_JOB_NODELIST; NULL if it is unset or empty. */
const char *slurm_get(char *const *environment, uint32_t component, const char *name);

bool slurm_holds(char *const *environment, const char *node);

/* Reads the nodes of all components into an empty list, and sets reader->source. */
bool slurm_read(struct host_reader *reader, char *const *environment);

#endif
