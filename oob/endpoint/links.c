#include "oob/endpoint/links.h"

#include <errno.h>

#include "oob/endpoint/error.h"
#include "oob/endpoint/events.h"
#include "oob/endpoint/input.h"
#include "oob/endpoint/loans.h"
#include "oob/endpoint/peers.h"
#include "oob/endpoint/poller.h"
#include "oob/endpoint/progress.h"
#include "oob/endpoint/routes.h"
#include "oob/link/ud/ud.h"
#include "oob/link/udp/udp.h"

#define RECHECK_INTERVAL (500 * MILLISECOND)

static oob_endpoint *owner_of(struct link_host *host)
{
    return ((struct seat *)host)->endpoint;
}

static int index_of(struct link_host *host)
{
    return (int)((struct seat *)host - owner_of(host)->seats);
}

static int on_watch(struct link_host *host, struct link *link, int fd)
{
    (void)link;
    return poller_watch(owner_of(host)->poller, fd, index_of(host));
}

static void on_unwatch(struct link_host *host, int fd)
{
    poller_unwatch(owner_of(host)->poller, fd);
}

static void on_wake(struct link_host *host, struct link *link)
{
    (void)link;
    owner_of(host)->receivable[index_of(host)] = true;
    progress_request(owner_of(host));
}

static void on_writable(struct link_host *host)
{
    oob_endpoint *endpoint = owner_of(host);

    while (endpoint->blocked)
        peer_touch(endpoint->blocked);
    if (endpoint->replies) {
        endpoint->replies_may_go = true;
        progress_request(endpoint);
    }
}

static void on_changed(struct link_host *host)
{
    owner_of(host)->links_changed = true;
    progress_request(owner_of(host));
}

static void on_returned(struct link_host *host, void *owner)
{
    loan_take_back(owner_of(host), owner);
}

static void on_notice(struct link_host *host, struct help_report *report)
{
    event_notice(owner_of(host), report);
}

static size_t on_hailed(struct link_host *host, const struct link_address *local, uint8_t *bytes,
                        size_t size, uint8_t answer[LINK_HAIL_MAX])
{
    return input_hail(owner_of(host), local, bytes, size, answer);
}

/* Returns 0, or an errno with a report. */
static int open_one(oob_endpoint *endpoint, enum link_index index, struct help_report **report)
{
    struct seat *seat = &endpoint->seats[index];
    struct link *link = NULL;

    if (!endpoint->settings.allowed[index])
        return 0;
    *seat = (struct seat){{endpoint->worker, on_watch, on_unwatch, on_wake, on_writable, on_changed,
                           on_returned, on_notice, on_hailed},
                          endpoint};

    int failure =
        (index == ON_UD ? ud_open : udp_open)(&endpoint->settings.link, &seat->host, &link, report);
    endpoint->links[index] = failure ? NULL : link;
    endpoint->receivable[index] &= !failure;
    return failure;
}

int links_open(oob_endpoint *endpoint, oob_error **error)
{
    const struct settings *settings = &endpoint->settings;
    struct help_report *report = NULL;
    int failure = open_one(endpoint, ON_UD, &report);

    if (failure && !settings->allowed[ON_UDP])
        return error_give(error, error_status(failure), report);
    if (failure == ENODEV && !*settings->link.devices)
        help_report_free(report);
    else if (failure)
        event_notice(endpoint, report);

    failure = open_one(endpoint, ON_UDP, &report);
    if (failure && (failure != ENODEV || !endpoint->links[ON_UD]))
        return error_give(error, error_status(failure), report);
    if (failure)
        event_notice(endpoint, report);

    links_refresh(endpoint);
    return OOB_OK;
}

void links_close(oob_endpoint *endpoint)
{
    for (size_t i = 0; i < LINKS; i++)
        if (endpoint->links[i])
            endpoint->links[i]->operations->close(endpoint->links[i]);
}

/* Whether they have changed. While there are none, the last ones are the best guess. */
static bool read_addresses(oob_endpoint *endpoint)
{
    struct address_list list = {0};
    uint8_t packed[ADDRESSES_PACKED_MAX];

    for (size_t i = 0; i < LINKS; i++) {
        struct link *link = endpoint->links[i];
        size_t count = 0;
        const struct link_local *locals = link ? link->operations->locals(link, &count) : NULL;

        for (size_t local = 0; local < count; local++)
            address_add(&list, &locals[local].address);
    }

    size_t size = address_pack(list.items, list.count, packed);
    if (endpoint->addresses_version > 0 &&
        (size == 0 ||
         (size == endpoint->addresses_size && memcmp(packed, endpoint->addresses, size) == 0)))
        return false;
    memcpy(endpoint->addresses, packed, size);
    endpoint->addresses_size = size;
    endpoint->addresses_version++;
    address_format(endpoint->protocol.incarnation, &list, endpoint->address_text);
    return true;
}

void links_refresh(oob_endpoint *endpoint)
{
    endpoint->links_changed = false;
    bool is_news = read_addresses(endpoint);

    for (uint32_t slot = 0; slot < endpoint->slot_count; slot++) {
        struct peer *peer = peer_in_slot(endpoint, slot);

        if (!peer)
            continue;
        routes_reconsider(peer);
        if (is_news)
            connection_make_due(&peer->connection, DUE_ROUTES);
        if (peer->connection.traffic)
            peer_touch(peer);
    }
}

void links_recheck(oob_endpoint *endpoint)
{
    if (endpoint->now < endpoint->recheck_at)
        return;
    endpoint->recheck_at = endpoint->now + RECHECK_INTERVAL;
    for (size_t i = 0; i < LINKS; i++)
        if (endpoint->links[i])
            endpoint->links[i]->operations->recheck(endpoint->links[i]);
}

void links_describe(struct protocol *protocol, struct wire_frame *frame, size_t capacity)
{
    const oob_endpoint *endpoint = CONTAINER_OF(protocol, oob_endpoint, protocol);
    size_t size = address_fit(endpoint->addresses, endpoint->addresses_size, capacity);

    *frame = (struct wire_frame){.type = WIRE_ROUTES,
                                 .sequence = 2 * endpoint->addresses_version +
                                             (size == endpoint->addresses_size),
                                 .bytes = endpoint->addresses,
                                 .size = size};
}
