#include "oob/endpoint/loans.h"

#include <stdlib.h>

#include <utlist.h>

#include "oob/endpoint/error.h"

struct oob_region {
    oob_endpoint *endpoint;
    struct link_region *registered; /* NULL if there was nothing to register */
    oob_region *prev, *next;
};

void shared_copy_release(struct shared_copy *copy)
{
    if (copy && --copy->references == 0)
        free(copy);
}

struct link_loan *loan_for(struct chunk *chunk, struct link *link)
{
    struct lent_send *lent = chunk->owner;

    if (!lent || !link->operations->lend)
        return NULL;
    if (!lent->offered)
        lent->loan = link->operations->lend(link, chunk->pieces, chunk->piece_count, lent);
    lent->offered = true;
    return lent->loan;
}

void loan_advance(struct connection *connection, struct chunk *chunk, size_t position)
{
    struct link *link = endpoint_of(peer_of(connection))->links.open[ON_UD];
    const struct lent_send *lent = chunk->owner;

    if (lent->loan)
        link->operations->acknowledged(link, lent->loan, position);
}

static void give_back(oob_endpoint *endpoint, struct lent_send *lent)
{
    free(lent->chunk);
    shared_copy_release(lent->shared);
    if (lent->shared)
        free(lent);
    else
        events_raise(&endpoint->events, &lent->sent);
}

void loan_end(struct connection *connection, struct chunk *chunk, int status)
{
    oob_endpoint *endpoint = endpoint_of(peer_of(connection));
    struct link *link = endpoint->links.open[ON_UD];
    struct lent_send *lent = chunk->owner;

    lent->sent.status = (int16_t)status;
    lent->chunk = chunk;
    if (!lent->loan || link->operations->recall(link, lent->loan))
        give_back(endpoint, lent);
    else
        DL_APPEND(endpoint->loans.recalled, lent);
}

void loan_take_back(oob_endpoint *endpoint, struct lent_send *lent)
{
    DL_DELETE(endpoint->loans.recalled, lent);
    give_back(endpoint, lent);
}

static int add_region(oob_endpoint *endpoint, const void *data, size_t size, oob_region **region,
                      oob_error **error)
{
    struct link *link = endpoint->links.open[ON_UD];
    struct help_report *report = NULL;

    if (!data || size == 0 || size > UINTPTR_MAX - (uintptr_t)data)
        return error_give(error, OOB_INVALID, help_report("region-invalid", NULL));

    oob_region *made = calloc(1, sizeof *made);
    if (!made)
        return error_no_memory(error);

    int failure = endpoint->settings.zero_copy && link && link->operations->add_region
                      ? link->operations->add_region(link, data, size, &made->registered, &report)
                      : 0;
    if (failure) {
        free(made);
        return error_give(error, error_status(failure), report);
    }
    made->endpoint = endpoint;
    DL_APPEND(endpoint->loans.regions, made);
    *region = made;
    return OOB_OK;
}

int oob_register(oob_endpoint *endpoint, const void *data, size_t size, oob_region **region,
                 oob_error **error)
{
    if (!lock_take(endpoint->lock))
        return error_inherited(error);
    int status = add_region(endpoint, data, size, region, error);
    lock_release(endpoint->lock);
    return status;
}

static void forget_region(oob_endpoint *endpoint, oob_region *region)
{
    DL_DELETE(endpoint->loans.regions, region);
    free(region);
}

void oob_deregister(oob_region *region)
{
    if (!region || !lock_take(region->endpoint->lock))
        return;

    oob_endpoint *endpoint = region->endpoint;
    struct link *link = endpoint->links.open[ON_UD];
    if (region->registered)
        link->operations->drop_region(link, region->registered);
    forget_region(endpoint, region);
    lock_release(endpoint->lock);
}

void loans_close(oob_endpoint *endpoint)
{
    while (endpoint->loans.recalled)
        loan_take_back(endpoint, endpoint->loans.recalled);
    while (endpoint->loans.regions)
        forget_region(endpoint, endpoint->loans.regions);
}
