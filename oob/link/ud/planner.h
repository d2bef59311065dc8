/* Cuts a train into work requests and their gather lists. It calls no verb and allocates nothing.
 *
 * Bytes that are registered are gathered from where they lie. The rest, and whatever would need
 * more gather elements than the queue pair has, is copied to staging memory. */
#ifndef OOB_LINK_UD_PLANNER_H
#define OOB_LINK_UD_PLANNER_H

#include <infiniband/verbs.h>

#include "oob/link/cursor.h"
#include "oob/link/link.h"

/* What the queue pair was granted. */
struct ud_limits {
    int elements;         /* in a work request; at least 1 */
    size_t inline_bytes;  /* may be 0 */
    uint32_t staging_key; /* the lkey of the staging memory */
};

/* Registered bytes, counted from the start of the train's range. */
struct ud_span {
    size_t start;
    size_t end;
    uint32_t key;
};

struct ud_planner {
    const struct link_train *train;
    const struct ud_span *span; /* the spans ahead: in order, not empty, and apart */
    const struct ud_span *spans_end;

    struct link_cursor cursor;
    const uint8_t *head;
    size_t planned;  /* bytes of the range so far */
    size_t gathered; /* those of them that were not copied */
};

static inline struct ud_planner ud_planner_start(const struct link_train *train,
                                                 const struct ud_span *spans, size_t span_count)
{
    return (struct ud_planner){
        .train = train,
        .span = spans,
        .spans_end = spans + span_count,
        .cursor = {train->pieces, train->offset},
        .head = train->heads,
    };
}

static inline bool ud_planner_is_done(const struct ud_planner *planner)
{
    return planner->planned == planner->train->length;
}

/* Plans the next datagram: fills `request->sg_list`, and sets `num_sge` and `send_flags`.
 * `staging` has room for the whole datagram; returns how much of it was used. */
size_t ud_plan_datagram(struct ud_planner *planner, const struct ud_limits *limits,
                        uint8_t *staging, struct ibv_send_wr *request);

#endif
