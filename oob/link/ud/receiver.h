/* The receiving half of a queue pair: a pool of buffers that starts small and grows under load. */
#ifndef OOB_LINK_UD_RECEIVER_H
#define OOB_LINK_UD_RECEIVER_H

#include <infiniband/verbs.h>
#include <stdalign.h>

#include "oob/link/ud/common.h"

#define UD_NETWORK_HEADER_SIZE 40 /* comes before every payload, filled in or not */
#define UD_RECEIVE_BLOCKS_MAX 8
#define UD_CACHE_LINE_SIZE 64

/* Every buffer takes the largest datagram of any port, whatever this one's MTU is now: a datagram
 * that does not fit would put the queue pair in error. */
struct ud_buffer {
    struct ibv_recv_wr request;
    struct ibv_sge element;
    uint8_t padding[UD_NETWORK_HEADER_SIZE];
    uint8_t network_header[UD_NETWORK_HEADER_SIZE];
    alignas(UD_CACHE_LINE_SIZE) uint8_t payload[UD_MTU_MAX];
};

struct ud_receiver {
    struct ud_common *common;
    struct ibv_pd *pd;
    struct ibv_qp *qp;
    struct ibv_cq *cq;

    size_t count;    /* buffers */
    size_t capacity; /* how many the queue can hold */
    size_t grown_bytes;
    struct {
        struct ibv_mr *memory;
        size_t count;
    } blocks[UD_RECEIVE_BLOCKS_MAX];
    size_t block_count;

    struct ibv_recv_wr *unposted;
    size_t unposted_count;
    size_t burst; /* datagrams since the completion queue was last empty */

    bool is_armed;
    bool is_low;             /* the pool should grow */
    uint64_t next_growth_ms; /* not before then, after a failure */
    bool has_failed;         /* the queue pair needs a repair */
};

static inline struct ud_buffer *ud_buffer_of(const struct ibv_wc *completion)
{
    return (struct ud_buffer *)(uintptr_t)completion->wr_id;
}

/* Makes the completion queue and the first `count` buffers. Without a channel it has to be polled.
 * The receiver must be zeroed, and is left for ud_receiver_close() on failure too. */
bool ud_receiver_open(struct ud_receiver *receiver, struct ud_common *common, struct ibv_pd *pd,
                      struct ibv_comp_channel *channel, size_t count, size_t capacity,
                      struct ud_failure *failure);
void ud_receiver_attach(struct ud_receiver *receiver, struct ibv_qp *qp,
                        const struct ibv_qp_cap *granted);

/* Only once the queue pair is destroyed. */
void ud_receiver_close(struct ud_receiver *receiver);

/* Posts the buffers that were handed out, and more if the pool ran low. */
void ud_receiver_replenish(struct ud_receiver *receiver);

/* Asks for an event when the next datagram arrives. */
bool ud_receiver_arm(struct ud_receiver *receiver);

/* Gives the completions of datagrams that arrived. After fewer than `capacity`, an event or a
 * wake-up announces the next. */
size_t ud_receiver_poll(struct ud_receiver *receiver, struct ibv_wc *completions, size_t capacity);

/* Takes back the buffers of a queue pair that has been reset. */
void ud_receiver_forget(struct ud_receiver *receiver);

#endif
