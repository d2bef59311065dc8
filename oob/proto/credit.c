#include "oob/proto/credit.h"

#include <utlist.h>

static void raise_limit(struct budget *budget, struct credit *credit, uint64_t limit)
{
    if (limit <= credit->limit)
        return;
    budget->used += limit - credit->limit;
    credit->limit = limit;
}

void budget_request(struct budget *budget, struct credit_request *request)
{
    if (!request->prev)
        DL_APPEND(budget->queue, request);
}

void budget_cancel(struct budget *budget, struct credit_request *request)
{
    if (!request->prev)
        return;
    if (budget->passed == request)
        budget->passed = request == budget->queue ? NULL : request->prev;
    DL_DELETE(budget->queue, request);
    request->prev = NULL;
}

/* What counts against the budget when the next sender is admitted. */
static uint64_t counted(const struct budget *budget)
{
    return budget->used - MIN(budget->used, budget->aside + budget->excess_size);
}

/* What admitting a request adds to that. */
static uint64_t cost(const struct credit_request *request)
{
    return request->need - MIN(request->need, request->credit->limit) + request->aside;
}

static void set_aside(struct budget *budget, struct credit_request *request, uint64_t size)
{
    budget->aside += size - request->aside;
    request->aside = size;
}

static void end_excess(struct budget *budget)
{
    budget->excess = budget->passed = NULL;
    budget->excess_size = 0;
}

/* The request whose turn it is, if there is room for it. */
static struct credit_request *next_in_turn(struct budget *budget)
{
    if (!budget->excess)
        return counted(budget) < budget->size ? budget->queue : NULL;

    /* Large messages keep their places at the front, but do not stop smaller ones. */
    struct credit_request *request = budget->passed ? budget->passed->next : budget->queue;
    for (; request && cost(request) > budget->size / 2; request = request->next)
        budget->passed = request;
    return request && counted(budget) + cost(request) <= budget->size ? request : NULL;
}

void budget_grant(struct budget *budget, struct credit_request *request)
{
    budget_cancel(budget, request);
    set_aside(budget, request, 0);
    raise_limit(budget, request->credit, request->need);
}

struct credit_request *budget_admit(struct budget *budget)
{
    struct credit_request *request = next_in_turn(budget);

    if (!request)
        return NULL;

    struct credit *credit = request->credit;
    if (counted(budget) + cost(request) > budget->size) {
        budget->excess = request;
        budget->excess_size = cost(request);
        budget->excess_end = request->need;
    }
    budget_grant(budget, request);

    /* Credit ahead of need keeps a stream moving, but may end inside a message. It stays within
     * half the budget, so that unfinished messages never block the queue. */
    if (!budget->queue && counted(budget) < budget->size / 2) {
        uint64_t extra = MIN(CREDIT_AHEAD, budget->size / 2 - counted(budget));

        raise_limit(budget, credit, MIN(request->wish, credit->limit + extra));
    }
    return request;
}

/* The part of an account's charge that is for messages not yet whole. */
static uint64_t unfinished(const struct credit *credit, uint64_t delivered)
{
    return MIN(credit_charge(credit), credit->limit - MIN(credit->limit, delivered));
}

bool budget_set_aside(struct budget *budget, struct credit_request *request, uint64_t heard,
                      uint64_t delivered, uint64_t aside_max)
{
    struct credit *credit = request->credit;
    struct credit kept = {MAX(heard, credit->consumed + WIRE_FREE_WINDOW), credit->consumed};

    if (budget->aside - request->aside + unfinished(&kept, delivered) > aside_max)
        return false;

    budget->used -= credit->limit - kept.limit;
    *credit = kept;
    set_aside(budget, request, unfinished(credit, delivered));
    budget_cancel(budget, request);
    if (budget->excess == request)
        end_excess(budget);
    return true;
}

void budget_settle(struct budget *budget, struct credit_request *request, uint64_t delivered)
{
    set_aside(budget, request, MIN(request->aside, unfinished(request->credit, delivered)));
    if (budget->excess == request && delivered >= budget->excess_end)
        end_excess(budget);
}

void budget_close(struct budget *budget, const struct credit *credit, uint64_t delivered)
{
    budget->used -= credit_charge(credit);
    budget->used += delivered - credit->consumed;
}
