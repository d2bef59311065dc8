/* Reads what a host's ranks write, and sends it to oobrun in whole lines as the tree has room. */
#ifndef RUNTIME_DAEMON_CAPTURE_H
#define RUNTIME_DAEMON_CAPTURE_H

#include <stdint.h>

#include <ev.h>

#include "runtime/messages/job.h"

struct capture;

struct capture *capture_new(struct ev_loop *loop, struct channel *channel);

/* Makes a pipe for a source, and gives the end that the rank writes to, or -1 with errno. With
 * `terminal` it is a raw pseudo-terminal, to which a rank's libc writes each line at once. */
int capture_open(struct capture *capture, int source, bool terminal);

/* Sends a whole line in a source's name. */
void capture_say(struct capture *capture, int source, const char *line);

/* Of the streams whose bits are set, reads only `source` from now on; SOURCE_NONE lifts that.
 * oobrun asks for this when too much is waiting there for the end of that source's line. */
void capture_yield(struct capture *capture, int streams, int source);

/* Call once the ranks have ended. Sends MESSAGE_DONE when the pipes have ended too. What the ranks
 * left running has `linger_s` to finish writing. Call again to change that time. */
void capture_finish(struct capture *capture, double linger_s);

/* Accepts NULL. */
void capture_free(struct capture *capture);

#endif
