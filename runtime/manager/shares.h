/* An allocation as its hosts are told it: which of their slots and GPUs the job has. */
#ifndef RUNTIME_MANAGER_SHARES_H
#define RUNTIME_MANAGER_SHARES_H

#include "runtime/manager/resources.h"

/* As `shares` in struct job_start: a new array, or NULL if the job has its hosts to itself. */
json_t *shares_of_slots(const struct resources *resources, const struct allocation *allocation);

/* As `gpus` there: a new array, or NULL if the job was given none. */
json_t *shares_of_gpus(const struct allocation *allocation);

#endif
