/* The hosts that a batch system has allocated: Slurm's, PBS's, LSF's, Grid Engine's and
 * others', from their variables. */
#ifndef RUNTIME_HOSTS_BATCH_H
#define RUNTIME_HOSTS_BATCH_H

#include <stdbool.h>

#include "runtime/hosts/hostline.h"

/* Reads into an empty list and sets reader->source. Outside an allocation it does neither. */
bool batch_read(struct host_reader *reader, char *const *environment);

#endif
