/* Shares an endpoint's receive budget among its senders.
 *
 * Each sender has WIRE_FREE_WINDOW bytes for nothing. For more it asks, and is admitted in turn, up
 * to the end of a message. The turn comes whenever the budget is not used up, so at most one
 * message exceeds it, and no mix of sizes can deadlock.
 *
 * No sender can hold the others up. Beside the message that exceeds the budget, those that fit go
 * on. A sender hears of its credit only a step at a time, and if it stalls, it loses the rest and
 * its turn. What it holds by then is set aside: that no longer counts against the budget. */
#ifndef OOB_PROTO_CREDIT_H
#define OOB_PROTO_CREDIT_H

#include <sys/param.h>

#include "oob/proto/wire.h"

/* How far a sender asks ahead, and the most that it is given beyond its need, in bytes. */
#define CREDIT_AHEAD ((uint64_t)4 << 20)

/* How much credit a sender hears of, past what has come from it, in bytes: the largest window. */
#define CREDIT_STEP ((uint64_t)8 << 20)

/* What a delivered message counts against the budget besides its stream bytes, until it is freed.
 */
#define CREDIT_MESSAGE_OVERHEAD 56

/* One sender's account, in stream offsets. */
struct credit {
    uint64_t limit;    /* it may send up to here */
    uint64_t consumed; /* this many bytes were delivered and freed */
};

/* What an account holds of the budget. */
static inline uint64_t credit_charge(const struct credit *credit)
{
    return credit->limit - credit->consumed - WIRE_FREE_WINDOW;
}

struct credit_request {
    struct credit_request *prev, *next; /* prev is NULL while it is not queued */
    struct credit *credit;
    uint64_t need;  /* the end of the first message that the limit cuts short */
    uint64_t wish;  /* the end of all that the sender has */
    uint64_t aside; /* bytes of its charge */
    bool is_final;  /* `wish` will not grow */
};

struct budget {
    uint64_t size;
    uint64_t used;  /* beyond the free windows */
    uint64_t aside; /* the part of that which stalled senders hold */
    struct credit_request *queue;

    /* The sender whose unfinished message exceeds the budget, or NULL. */
    struct credit_request *excess;
    uint64_t excess_size, excess_end;
    struct credit_request *passed; /* the last in the queue that must wait for it, or NULL */
};

/* Queues a request, unless it is queued already. */
void budget_request(struct budget *budget, struct credit_request *request);
void budget_cancel(struct budget *budget, struct credit_request *request);

/* Grants the oldest request and returns it, or returns NULL if none can be granted now. */
struct credit_request *budget_admit(struct budget *budget);

/* Grants a request its need, whatever the budget. */
void budget_grant(struct budget *budget, struct credit_request *request);

/* Takes back a stalled sender's credit above `heard`, and sets aside what it holds above
 * `delivered`. False, with nothing changed, if more than `aside_max` bytes would then be aside in
 * all. */
bool budget_set_aside(struct budget *budget, struct credit_request *request, uint64_t heard,
                      uint64_t delivered, uint64_t aside_max);

/* Whether budget_settle() must follow when the sender's messages are delivered or freed. */
static inline bool budget_tracks(const struct budget *budget, const struct credit_request *request)
{
    return request->aside > 0 || budget->excess == request;
}

/* The sender's messages up to `delivered` are whole, so they count as any others do. */
void budget_settle(struct budget *budget, struct credit_request *request, uint64_t delivered);

static inline void budget_deliver(struct budget *budget)
{
    budget->used += CREDIT_MESSAGE_OVERHEAD;
}

/* Returns the stream bytes of a freed message. `credit` is NULL once its account is closed. */
static inline void budget_release(struct budget *budget, struct credit *credit, uint64_t size)
{
    budget->used -= CREDIT_MESSAGE_OVERHEAD;
    if (!credit) {
        budget->used -= size;
        return;
    }
    budget->used -= MIN(size, credit_charge(credit));
    credit->consumed += size;
    credit->limit = MAX(credit->limit, credit->consumed + WIRE_FREE_WINDOW);
}

/* Closes an account. Its messages up to `delivered` count against the budget until each is freed,
 * so that a sender gains no more than a new free window by leaving and coming back. */
void budget_close(struct budget *budget, const struct credit *credit, uint64_t delivered);

#endif
