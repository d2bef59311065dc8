#include "oob/endpoint/link_host.h"

#include <errno.h>
#include <stdlib.h>

#include "oob/endpoint/error.h"
#include "oob/endpoint/input.h"
#include "oob/endpoint/loans.h"
#include "oob/link/ud/ud.h"
#include "oob/link/udp/udp.h"

static oob_endpoint *owner_of(struct link_host *host)
{
    return ((struct link_context *)host)->endpoint;
}

static int index_of(struct link_host *host)
{
    return (int)((struct link_context *)host - owner_of(host)->links.contexts);
}

static int on_watch(struct link_host *host, struct link *link, int fd)
{
    (void)link;
    return poller_watch(owner_of(host)->wakeup.poller, fd, index_of(host));
}

static void on_unwatch(struct link_host *host, int fd)
{
    poller_unwatch(owner_of(host)->wakeup.poller, fd);
}

static void on_wake(struct link_host *host, struct link *link)
{
    (void)link;
    owner_of(host)->links.receivable[index_of(host)] = true;
    wakeup_request(&owner_of(host)->wakeup);
}

static void on_writable(struct link_host *host)
{
    oob_endpoint *endpoint = owner_of(host);

    while (endpoint->peers.blocked)
        peer_touch(endpoint->peers.blocked);
    if (endpoint->replies.first) {
        endpoint->replies.may_go = true;
        wakeup_request(&endpoint->wakeup);
    }
}

static void on_changed(struct link_host *host)
{
    owner_of(host)->links.changed = true;
    wakeup_request(&owner_of(host)->wakeup);
}

static void on_returned(struct link_host *host, void *owner)
{
    loan_take_back(owner_of(host), owner);
}

static void on_notice(struct link_host *host, struct help_report *report)
{
    events_notice(&owner_of(host)->events, report);
}

static size_t on_hello(struct link_host *host, const struct link_address *local, uint8_t *bytes,
                       size_t size, uint8_t answer[LINK_HELLO_MAX])
{
    return input_answer_hello(owner_of(host), local, bytes, size, answer);
}

/* Returns 0, or an errno with a report. */
static int open_one(oob_endpoint *endpoint, enum link_index index, struct help_report **report)
{
    struct link_context *context = &endpoint->links.contexts[index];
    struct link *link = NULL;

    if (!endpoint->settings.allowed[index])
        return 0;
    *context = (struct link_context){{endpoint->links.worker, on_watch, on_unwatch, on_wake,
                                      on_writable, on_changed, on_returned, on_notice, on_hello},
                                     endpoint};

    int failure = (index == ON_UD ? ud_open : udp_open)(&endpoint->settings.link, &context->host,
                                                        &link, report);
    endpoint->links.open[index] = failure ? NULL : link;
    endpoint->links.receivable[index] &= !failure;
    return failure;
}

int link_host_open(oob_endpoint *endpoint, oob_error **error)
{
    const struct settings *settings = &endpoint->settings;
    struct help_report *report = NULL;

    endpoint->settings.link.rendezvous_port = link_rendezvous_port(endpoint->protocol.incarnation);
    endpoint->links.address_text_size = settings->max_address + 1;
    endpoint->links.address_text = malloc(endpoint->links.address_text_size);
    if (!endpoint->links.address_text)
        return error_no_memory(error);

    int failure = open_one(endpoint, ON_UD, &report);
    if (failure && !settings->allowed[ON_UDP])
        return error_give(error, error_status(failure), report);
    if (failure == ENODEV && !*settings->link.devices)
        help_report_free(report);
    else if (failure)
        events_notice(&endpoint->events, report);

    failure = open_one(endpoint, ON_UDP, &report);
    if (failure && (failure != ENODEV || !endpoint->links.open[ON_UD]))
        return error_give(error, error_status(failure), report);
    if (failure)
        events_notice(&endpoint->events, report);

    links_read_addresses(&endpoint->links, endpoint->protocol.incarnation);
    return OOB_OK;
}
