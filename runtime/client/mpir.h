/* The MPIR Process Acquisition Interface, version 1.1 of the MPI Forum: the symbols in a launcher
 * from which a parallel debugger learns where the ranks are. A process has one table. */
#ifndef RUNTIME_CLIENT_MPIR_H
#define RUNTIME_CLIENT_MPIR_H

#include <ev.h>

#include "runtime/overlay/channel.h"

struct mpir;

/* Whether a debugger has said that it is there. The ranks should then be started stopped. */
bool mpir_is_debugged(void);

/* Call once the job has been sent to its hosts. It fills in the table, stops at the breakpoint if
 * a debugger is there by then, and afterwards releases the ranks if they were `held`. */
struct mpir *mpir_new(struct ev_loop *loop, struct channel *channel, uint32_t size, bool held);

const struct channel *mpir_channel(const struct mpir *mpir);

/* Empties the table. Call before the channel is closed. Accepts NULL. */
void mpir_free(struct mpir *mpir);

#endif
