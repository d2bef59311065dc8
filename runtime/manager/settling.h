/* After a failure the ranks are left alone while more of its kind come, so that one report names
 * them all. Once every rank has been started, there is a limit to that; a roll call tells when. */
#ifndef RUNTIME_MANAGER_SETTLING_H
#define RUNTIME_MANAGER_SETTLING_H

#include <stdbool.h>

#include <ev.h>

#include "runtime/overlay/channel.h"

/* The silence after which no more failures of a kind are expected. */
#define SETTLING_QUIET_S 0.4

struct settling {
    /* Set by the caller. */
    struct ev_loop *loop;
    struct channel *channel;
    void (*settled)(void *context); /* at most once */
    void *context;

    ev_timer quiet;
    bool over;
    bool roll_called;
    double started_at_s; /* when the roll call was answered, or 0 */
    double failed_at_s;
};

/* The first failure begins the wait, and those that are like it prolong it. */
void settling_add_failure(struct settling *settling, bool like_the_first);

/* Asks for MESSAGE_STARTED unless that has been done, and takes note of its coming. */
void settling_call_roll(struct settling *settling);
void settling_hear_started(struct settling *settling);

/* `settled` will not be called. */
void settling_cancel(struct settling *settling);

#endif
