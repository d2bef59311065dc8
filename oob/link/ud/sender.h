/* The sending half of a queue pair: the staging ring, chained posts and their completions.
 *
 * Requests are numbered as they are issued. The last of every chain is signalled, so each request
 * is soon known to be over. Completions are polled when something depends on them, and wake the
 * endpoint only while something waits for them. */
#ifndef OOB_LINK_UD_SENDER_H
#define OOB_LINK_UD_SENDER_H

#include "oob/link/ud/common.h"
#include "oob/link/ud/planner.h"

#define UD_QUEUE_KEY 0x4f4f4231 /* "OOB1". A Q_Key with its top bit set would need privilege. */
#define UD_SEND_DEPTH_MAX 256
#define UD_STAGING_BYTES_MAX ((size_t)256 * 1024)
#define UD_ELEMENTS_MAX 8
#define UD_CHAIN_MAX LINK_TRAIN_MAX

struct ud_sender {
    struct ud_common *common;
    struct ibv_qp *qp;
    struct ibv_cq *cq;
    struct ud_limits limits;
    size_t depth;
    bool is_unordered; /* EFA: completions come in any order, and none may be left out */
    bool is_awaited;   /* the next completion raises an event */
    bool has_failed;   /* the queue pair needs a repair */

    uint64_t check_ms;     /* when to see whether its sends have completed, or 0 */
    uint64_t check_issued; /* how many there were when that was set */

    /* A ring with one datagram's slack at its end, so that no datagram has to wrap. */
    struct ibv_mr *staging;
    size_t staging_size; /* a power of two, without the slack */
    uint64_t staged_bytes;
    uint64_t freed_bytes;
    bool is_cramped; /* the ring has been full, and should grow */
    size_t grown_bytes;
    uint64_t next_growth_ms; /* not before then, after a failure */

    uint64_t issued;
    uint64_t retired; /* the device is done with every request below this number */
    uint64_t awaited; /* `retired` when `is_awaited` was set */
    struct {
        uint64_t staged_bytes; /* up to and with this request */
        bool is_complete;
    } slots[UD_SEND_DEPTH_MAX];

    size_t chain_length;
    struct ibv_send_wr chain[UD_CHAIN_MAX];
    struct ibv_sge elements[UD_CHAIN_MAX][UD_ELEMENTS_MAX];
};

/* The requests that refer to an address handle or a registration, which must outlive them. */
struct ud_use {
    struct ud_sender *sender; /* NULL if there were none */
    uint64_t until;           /* they are numbered below this */
};

struct ud_destination {
    struct ibv_ah *handle;
    uint32_t queue_pair;
};

/* Makes the completion queue and the ring. The sender must be zeroed or closed, and is left for
 * ud_sender_close() on failure too. Without a channel it has to be polled. */
bool ud_sender_open(struct ud_sender *sender, struct ud_common *common, struct ibv_pd *pd,
                    struct ibv_comp_channel *channel, size_t depth, size_t staging_size,
                    struct ud_failure *failure);
void ud_sender_attach(struct ud_sender *sender, struct ibv_qp *qp, const struct ibv_qp_cap *granted,
                      bool is_unordered);

/* Only once the queue pair is destroyed. Its requests are then over, and the numbers go on. */
void ud_sender_close(struct ud_sender *sender);

/* How many datagrams can be queued. After 0, an event or a repair follows. */
int ud_sender_room(struct ud_sender *sender);

void ud_sender_queue(struct ud_sender *sender, struct ud_destination destination,
                     struct ud_planner *planner);
void ud_sender_flush(struct ud_sender *sender);

/* A failed send can stop the queue pair with no event, and a side that only acknowledges would then
 * be deaf for good. So this takes in completions a while after each send, and returns whether some
 * are missing. */
bool ud_sender_is_overdue(struct ud_sender *sender);

/* Takes a larger ring, if the present one has been full and is empty now. */
void ud_sender_grow(struct ud_sender *sender);

/* Takes in the completions that have come. */
void ud_sender_reap(struct ud_sender *sender);

/* Stands in for the awaited event when the link polls. */
void ud_sender_poll_awaited(struct ud_sender *sender);

/* Writes off every request, once the queue pair has been reset. */
void ud_sender_forget(struct ud_sender *sender);

static inline bool ud_sender_is_idle(const struct ud_sender *sender)
{
    return sender->retired == sender->issued;
}

/* Whether the device is done with the requests. If not, an event or a repair follows. */
bool ud_use_is_over(const struct ud_use *use);

#endif
