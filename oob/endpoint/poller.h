/* All that an endpoint asks of the system besides its links: the clock, and one descriptor that is
 * readable for any link's descriptor, for a timer, and on request. */
#ifndef OOB_ENDPOINT_POLLER_H
#define OOB_ENDPOINT_POLLER_H

#include "oob/proto/time.h"

#define POLLER_EVENTS_MAX 16

struct poller;

struct poller_event {
    int fd;
    int owner; /* as given to poller_watch(), or POLLER_WOKEN */
};

#define POLLER_WOKEN (-1)

/* This and poller_watch() return 0 or an errno. */
int poller_open(struct poller **poller);
void poller_close(struct poller *poller);

/* Never 0. */
uint64_t poller_now(void);

int poller_watch(struct poller *poller, int fd, int owner);
void poller_unwatch(struct poller *poller, int fd);

/* The descriptor, for those who sleep outside poller_wait(). */
int poller_fd(const struct poller *poller);

/* An eventfd through which other threads cause a POLLER_WOKEN event. */
int poller_wake_fd(const struct poller *poller);

/* Makes the descriptor readable now. */
void poller_wake(struct poller *poller);

/* Makes it readable at `deadline` or earlier. */
void poller_arm(struct poller *poller, uint64_t deadline);

/* Returns how many events came, which may be none, or -1 if a signal handler ran. One thread at a
 * time may be in here, while another makes the calls above. */
int poller_wait(struct poller *poller, int timeout_ms,
                struct poller_event events[POLLER_EVENTS_MAX]);

#endif
