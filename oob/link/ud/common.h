/* What every part of the UD link shares: the endpoint's services, the clock and the notices. */
#ifndef OOB_LINK_UD_COMMON_H
#define OOB_LINK_UD_COMMON_H

#include <errno.h>
#include <stdlib.h>

#include <infiniband/verbs.h>

#include "oob/link/link.h"

#define UD_MTU_MAX 4096 /* no port carries more */
#define UD_DEVICES_MAX 32

enum ud_notice {
    UD_NOTICE_MEMLOCK,
    UD_NOTICE_REGISTRATION,
    UD_NOTICE_DEVICE_LOST,
    UD_NOTICE_START_FAILED,
    UD_NOTICE_CM
};

struct ud_common {
    struct link link;
    struct link_options options;
    struct link_host *host;

    size_t memlock_limit; /* in bytes; SIZE_MAX for none */
    size_t port_count;    /* that share it, with those about to start */
    size_t queue_bytes;   /* that the providers' own queues are reckoned to take of it */
    size_t start_bytes;   /* that the ports started with, queues included */
    size_t grown_bytes;   /* that their pools have added since */

    uint64_t renumbered_ms; /* when a queue pair last came back under a new number, or 0 */
    bool has_polled_ports;  /* whose completions raise no events */

    bool needs_attention;
    unsigned raised_notices; /* a bit for each enum ud_notice */

    int alarm_fd;
    uint64_t alarm_ms; /* 0 if not set */
};

/* The call that refused, for a report. */
struct ud_failure {
    const char *call;
    int error;
};

/* Records a failure and returns false. Some providers fail without setting errno. */
static inline bool ud_fail(struct ud_failure *failure, const char *call, int error)
{
    *failure = (struct ud_failure){call, error > 0 ? error : EIO};
    return false;
}

/* Repairs are put off to the start of the next receive(), the only moment at which the endpoint
 * holds none of our buffers. This brings that call about. */
void ud_request_attention(struct ud_common *common);

/* If not, the queue is polled at every receive(). */
static inline bool ud_raises_events(const struct ud_common *common, const struct ibv_cq *cq)
{
    return cq->channel && !common->options.busy_poll;
}

uint64_t ud_now_ms(void);

/* Makes `alarm_fd` readable no later than `when_ms`. */
void ud_set_alarm(struct ud_common *common, uint64_t when_ms);

/* Makes a descriptor non-blocking and has the endpoint watch it. Returns 0 or an errno. */
int ud_watch(struct ud_common *common, int fd);

/* Passes on the first report of each kind, and frees the others. */
void ud_notify(struct ud_common *common, enum ud_notice notice, struct help_report *report);

#endif
