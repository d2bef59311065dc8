/* Lazy registration of the messages that the endpoint lends.
 *
 * A window is a stretch of a loan's memory, registered with one device when its first packet is
 * about to leave. It goes once the peer has acknowledged it and the device has read it, and never
 * serves another loan: what an address holds can change between sends. Whatever has no window is
 * copied. */
#ifndef OOB_LINK_UD_LOANS_H
#define OOB_LINK_UD_LOANS_H

#include "oob/link/ud/regions.h"

#define UD_SPANS_MAX 64 /* in a train */

struct ud_loans {
    struct ud_common *common;
    struct ud_regions regions;
    struct link_loan *all;
    struct ud_window *draining; /* no longer needed, but perhaps still being read */
    size_t pinned_bytes;

    bool has_checked_fork;
    bool survives_fork;
};

void ud_loans_open(struct ud_loans *loans, struct ud_common *common);

/* From now on no loan is reported as returned. */
void ud_loans_disown(struct ud_loans *loans);

/* Only once every device has been left. */
void ud_loans_close(struct ud_loans *loans);

/* Whether users' memory may be registered at all. */
bool ud_loans_may_pin(struct ud_loans *loans);

/* As lend(), acknowledged() and recall() of a link. */
struct link_loan *ud_loans_lend(struct ud_loans *loans, const struct iovec *pieces, size_t count,
                                void *owner);
void ud_loans_acknowledge(struct ud_loans *loans, struct link_loan *loan, size_t position);
bool ud_loans_recall(struct ud_loans *loans, struct link_loan *loan);

/* Registers what is worth it of a train that is about to be queued on `port`, and returns how many
 * spans are registered. */
size_t ud_loans_cover(struct ud_loans *loans, struct ud_port *port, const struct link_train *train,
                      struct ud_span spans[UD_SPANS_MAX]);

/* Ends the windows, and the loans, that were only waiting for the device. */
void ud_loans_sweep(struct ud_loans *loans);

/* Deregisters everything from a device whose ports are halted. */
void ud_loans_leave(struct ud_loans *loans, const struct ud_device *device);

#endif
