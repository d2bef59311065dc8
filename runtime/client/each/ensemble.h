/* Runs the tasks of `oob each` as jobs of an instance: as many at once as it has slots for, and
 * each again if it fails and may be retried. */
#ifndef RUNTIME_CLIENT_EACH_ENSEMBLE_H
#define RUNTIME_CLIENT_EACH_ENSEMBLE_H

#include "runtime/client/each/settings.h"

/* Runs the loop until all tasks have ended and their output is written, and if we started the
 * instance, until that has stopped. Returns the exit status. */
int ensemble_run(struct ev_loop *loop, const struct ensemble_settings *settings);

#endif
