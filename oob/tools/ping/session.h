/* A process's one endpoint, for code that reads from top to bottom: during each wait the responder
 * answers other hosts, and signals are noted. */
#ifndef OOB_TOOLS_PING_SESSION_H
#define OOB_TOOLS_PING_SESSION_H

#include <stdbool.h>
#include <stdint.h>

#include <oob.h>

#include "oob/tools/ping/options.h"
#include "oob/tools/ping/responder.h"

struct session {
    const struct ping_options *options;
    oob_endpoint *endpoint;
    struct responder responder;
    unsigned interrupts; /* SIGINT and SIGTERM so far */
};

/* Seconds on the monotonic clock, the scale of every deadline. INFINITY is never. */
double session_now(void);

/* Exits with a report on failure. */
void session_open(struct session *session, const struct ping_options *options);
void session_close(struct session *session);

/* The next event that is not the responder's, for oob_event_free(). NULL at the deadline or on a
 * signal; a deadline in the past still does one round of work. */
oob_event *session_next(struct session *session, double deadline);

/* Drops events until `descriptor` can be read. False on a signal. */
bool session_await_input(struct session *session, int descriptor);

uint64_t session_counter(const struct session *session, const char *name);

#endif
