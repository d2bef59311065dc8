/* Shares an endpoint's receive budget among its senders.
 *
 * Each sender has WIRE_FREE_WINDOW bytes for nothing. For more it asks, and is admitted in turn, up
 * to the end of a message. The turn comes whenever the budget is not used up, so at most one
 * message exceeds it, and no mix of sizes can deadlock. */
#ifndef OOB_PROTO_CREDIT_H
#define OOB_PROTO_CREDIT_H

#include <sys/param.h>

#include "oob/proto/wire.h"

/* How far a sender asks ahead, and the most that it is given beyond its need, in bytes. */
#define CREDIT_AHEAD ((uint64_t)4 << 20)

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
    uint64_t need; /* the end of the first message that the limit cuts short */
    uint64_t wish; /* the end of all that the sender has */
};

struct budget {
    uint64_t size;
    uint64_t used; /* beyond the free windows */
    struct credit_request *queue;
};

/* Queues a request, or updates it in its place. */
void budget_request(struct budget *budget, struct credit_request *request, uint64_t need,
                    uint64_t wish);
void budget_cancel(struct budget *budget, struct credit_request *request);

/* Grants the oldest request and returns it, or returns NULL if none can be granted now. */
struct credit_request *budget_admit(struct budget *budget);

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
