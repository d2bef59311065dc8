/* The files that --preload and --preload-binary name, as they are found on this host. */
#ifndef RUNTIME_CMD_PRELOADED_H
#define RUNTIME_CMD_PRELOADED_H

#include "runtime/cmd/options.h"
#include "runtime/copy/source.h"
#include "runtime/plan/plan.h"

/* Gives 0, with *files NULL if there are none; or prints a report and gives an exit status. */
int preloaded_open(struct options *options, const struct plan *plan, struct copy_source **files);

#endif
