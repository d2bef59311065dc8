/* The standard streams of one job's ranks on this host, as the daemon forwards them. */
#ifndef RUNTIME_DAEMON_JOB_STDIO_H
#define RUNTIME_DAEMON_JOB_STDIO_H

#include <stdbool.h>
#include <stdint.h>

#include <ev.h>

#include "runtime/messages/stdio.h"

struct job_stdio;

/* Handles the client's stdio messages on the channel, and takes the `room` callbacks of the output
 * and error lanes. Make it before any of those can arrive. */
struct job_stdio *job_stdio_new(struct ev_loop *loop, struct channel *channel,
                                const struct stdio_settings *settings);

/* Takes the daemon's ends of a rank's descriptors 0 to 2; -1 stands for none. */
void job_stdio_adopt(struct job_stdio *stdio, uint32_t rank, const int ends[3]);

/* Sends whole lines as if the rank had written them to standard error. False, with nothing sent, if
 * `droppable` and the lane has no room. */
bool job_stdio_say(struct job_stdio *stdio, uint32_t rank, const char *lines, bool droppable);

/* No more ranks will start. Input is kept until then. */
void job_stdio_seal(struct job_stdio *stdio);

/* The rank has ended, or could not be started. */
void job_stdio_rank_ended(struct job_stdio *stdio, uint32_t rank);

/* All ranks have ended. MESSAGE_DONE follows once what they left running has closed their output,
 * or has long been idle. This may be called more than once. */
void job_stdio_finish(struct job_stdio *stdio);

/* The job is being ended, and gets KILL in `grace_s`, or 0 for now. What the ranks left running is
 * not waited for much beyond that. Call it for each signal, before or after job_stdio_finish(). */
void job_stdio_terminate(struct job_stdio *stdio, double grace_s);

/* Call it before the channel is closed. Accepts NULL. */
void job_stdio_free(struct job_stdio *stdio);

#endif
