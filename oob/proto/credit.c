#include "oob/proto/credit.h"

#include <utlist.h>

static void raise_limit(struct budget *budget, struct credit *credit, uint64_t limit)
{
    if (limit <= credit->limit)
        return;
    budget->used += limit - credit->limit;
    credit->limit = limit;
}

void budget_request(struct budget *budget, struct credit_request *request, uint64_t need,
                    uint64_t wish)
{
    request->need = MAX(request->need, need);
    request->wish = MAX(request->wish, wish);
    if (!request->prev)
        DL_APPEND(budget->queue, request);
}

void budget_cancel(struct budget *budget, struct credit_request *request)
{
    if (!request->prev)
        return;
    DL_DELETE(budget->queue, request);
    request->prev = NULL;
}

struct credit_request *budget_admit(struct budget *budget)
{
    struct credit_request *request = budget->queue;

    if (!request || budget->used >= budget->size)
        return NULL;
    budget_cancel(budget, request);

    struct credit *credit = request->credit;
    raise_limit(budget, credit, request->need);

    /* Credit ahead of need keeps a stream moving, but may end inside a message. It stays within
     * half the budget, so that unfinished messages never block the queue. */
    if (!budget->queue && budget->used < budget->size / 2) {
        uint64_t extra = MIN(CREDIT_AHEAD, budget->size / 2 - budget->used);

        raise_limit(budget, credit, MIN(request->wish, credit->limit + extra));
    }
    return request;
}

void budget_close(struct budget *budget, const struct credit *credit, uint64_t delivered)
{
    budget->used -= credit_charge(credit);
    budget->used += delivered - credit->consumed;
}
