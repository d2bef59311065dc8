/* How a change of state gets the endpoint its next turn: by making the descriptor readable, unless
 * a call is under way, which sees to that once as it ends. */
#ifndef OOB_ENDPOINT_WAKEUP_H
#define OOB_ENDPOINT_WAKEUP_H

#include <stdbool.h>

#include "oob/endpoint/poller.h"

struct wakeup {
    struct poller *poller;
    bool in_call; /* between progress_enter() and progress_leave() */
};

static inline void wakeup_request(const struct wakeup *wakeup)
{
    if (!wakeup->in_call)
        poller_wake(wakeup->poller);
}

#endif
