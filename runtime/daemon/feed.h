/* Writes oobrun's standard input to those of a host's ranks that get it, at the slowest one's pace.
 */
#ifndef RUNTIME_DAEMON_FEED_H
#define RUNTIME_DAEMON_FEED_H

#include <stdint.h>

#include <ev.h>

#include "runtime/overlay/channel.h"

struct feed;

/* `input_rank` is as in struct job_settings. Input is kept until feed_seal(). */
struct feed *feed_new(struct ev_loop *loop, struct channel *channel, int input_rank);

/* Gives the descriptor that a rank reads, which for most is /dev/null; or -1 with errno. */
int feed_open(struct feed *feed, uint32_t rank);

/* No more ranks will be started. */
void feed_seal(struct feed *feed);

/* A rank has ended. What it left running must not hold up the other ranks' input. */
void feed_close(struct feed *feed, uint32_t rank);

/* Accepts NULL. */
void feed_free(struct feed *feed);

#endif
