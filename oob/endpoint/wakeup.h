/* Who must be woken when a turn has work, or when an event has come. While a call is under way
 * nobody is, since the call sees to that once, as it ends or goes to sleep. */
#ifndef OOB_ENDPOINT_WAKEUP_H
#define OOB_ENDPOINT_WAKEUP_H

#include "oob/endpoint/poller.h"
#include "oob/endpoint/standby.h"

struct wakeup {
    struct poller *poller;
    struct standby *standby; /* NULL without a progress thread */
    bool in_call;            /* between progress_enter() and progress_leave(), and awake */

    /* Who may be asleep on the poller's descriptor. */
    bool is_exposed;     /* the program's own loop, through oob_fd() */
    bool has_sleeper;    /* one of the program's threads, inside a call */
    bool thread_watches; /* the progress thread */
};

/* Asks for a turn. */
static inline void wakeup_request(const struct wakeup *wakeup)
{
    if (!wakeup->in_call && (wakeup->is_exposed || wakeup->has_sleeper || wakeup->thread_watches))
        poller_wake(wakeup->poller);
}

/* Has the program look for events. The progress thread's turns would use up a plain request. */
static inline void wakeup_announce(const struct wakeup *wakeup)
{
    if (wakeup->in_call)
        return;
    if (wakeup->is_exposed && wakeup->standby)
        standby_signal(wakeup->standby, true);
    if (wakeup->has_sleeper || (wakeup->is_exposed && !wakeup->standby))
        poller_wake(wakeup->poller);
}

#endif
