#include "oob/endpoint/hello.h"

#include <errno.h>
#include <netdb.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <sodium.h>

#include "oob/endpoint/path_probe.h"
#include "oob/endpoint/routes.h"
#include "oob/link/ip.h"
#include "oob/link/worker.h"
#include "oob/proto/opening.h"

/* It may outlive its peer, on a worker's thread. */
struct lookup {
    struct worker_task task;
    struct peer *peer;
    struct target target;
    int failure; /* from getaddrinfo() */
};

struct hello {
    struct lookup *lookup; /* NULL once it is done */
    int failure;           /* the look-up's */
    struct target target;
    char name[ADDRESS_HOST_MAX + sizeof "[]:65535"];

    uint64_t challenge;
    uint8_t packet[WIRE_LONG_SIZE];
    uint32_t attempts;
    uint32_t silences; /* the connection's, at the latest attempt */
    bool heard_self;
    uint8_t refusals[LINKS][ADDRESSES_MAX]; /* the errno of each latest hello */
};

static int resolve(struct target *target, int flags)
{
    const struct addrinfo hints = {.ai_flags = flags, .ai_socktype = SOCK_DGRAM};
    struct addrinfo *found;
    int failure = getaddrinfo(target->host, NULL, &hints, &found);

    if (failure)
        return failure;
    for (const struct addrinfo *item = found; item; item = item->ai_next) {
        struct link_address address;

        if (!ip_from_socket_address(item->ai_addr, &address))
            continue;
        address.port = target->port;
        address_add(&target->addresses, &address);
    }
    freeaddrinfo(found);
    return 0;
}

static void lookup_run(struct worker_task *task)
{
    struct lookup *lookup = (struct lookup *)task;

    lookup->failure = resolve(&lookup->target, 0);
}

static void lookup_done(struct worker_task *task)
{
    struct lookup *lookup = (struct lookup *)task;
    struct peer *peer = lookup->peer;

    peer->hello->lookup = NULL;
    peer->hello->target = lookup->target;
    peer->hello->failure = lookup->failure;
    if (lookup->failure)
        deadlines_set(&endpoint_of(peer)->peers.deadlines, peer, endpoint_of(peer)->now);
    else
        peer_touch(peer);
    free(lookup);
}

static void lookup_discard(struct worker_task *task)
{
    free(task);
}

static int start_lookup(struct peer *peer)
{
    struct lookup *lookup = malloc(sizeof *lookup);

    if (!lookup)
        return ENOMEM;
    *lookup =
        (struct lookup){.task = {.run = lookup_run, .done = lookup_done, .discard = lookup_discard},
                        .peer = peer,
                        .target = peer->hello->target};

    int failure = worker_submit(endpoint_of(peer)->links.worker, &lookup->task);
    if (failure)
        free(lookup);
    else
        peer->hello->lookup = lookup;
    return failure;
}

int hello_start(struct peer *peer, const struct target *target)
{
    struct hello *hello = calloc(1, sizeof *hello);

    if (!hello)
        return ENOMEM;
    peer->hello = hello;
    hello->target = *target;
    snprintf(hello->name, sizeof hello->name, strchr(target->host, ':') ? "[%s]:%u" : "%s:%u",
             target->host, target->port);
    randombytes_buf(&hello->challenge, sizeof hello->challenge);
    opening_write_hello(peer->connection.protocol, peer->connection.slot, hello->challenge,
                        hello->packet);

    int failure = resolve(&hello->target, AI_NUMERICHOST) == 0 ? 0 : start_lookup(peer);
    if (failure)
        hello_free(peer);
    return failure;
}

void hello_free(struct peer *peer)
{
    if (peer->hello && peer->hello->lookup)
        worker_abandon(endpoint_of(peer)->links.worker, &peer->hello->lookup->task);
    free(peer->hello);
    peer->hello = NULL;
}

static void send_hellos(oob_endpoint *endpoint, enum link_index index, struct hello *hello)
{
    const struct address_list *listeners = &hello->target.addresses;
    struct link *link = endpoint->links.open[index];

    for (size_t i = 0; link && i < listeners->count; i++) {
        int failure = link->operations->send_hello(link, &listeners->items[i], hello->packet,
                                                   sizeof hello->packet);

        hello->refusals[index][i] = routes_refusal(failure);
        endpoint->links.packets_sent += failure == 0;
    }
}

void hello_serve(struct peer *peer)
{
    oob_endpoint *endpoint = endpoint_of(peer);
    struct hello *hello = peer->hello;
    uint32_t silences = peer->connection.traffic->silences;

    if (hello->lookup || (hello->attempts > 0 && hello->silences == silences))
        return;
    hello->silences = silences;

    /* UDP's answer is cheaper than librdmacm's and lists more, so it gets a head start. */
    send_hellos(endpoint, ON_UDP, hello);
    if (hello->attempts++ > 0 || !endpoint->links.open[ON_UDP])
        send_hellos(endpoint, ON_UD, hello);
}

static struct peer *asker(const oob_endpoint *endpoint, uint32_t slot, uint64_t challenge)
{
    struct peer *peer = peers_in_slot(&endpoint->peers, slot);

    return peer && peer_awaits_hello(peer) && peer->hello->challenge == challenge ? peer : NULL;
}

void hello_take_own(oob_endpoint *endpoint, const struct wire_header *header)
{
    struct peer *peer = asker(endpoint, header->slot, header->serial);

    if (peer)
        peer->hello->heard_self = true;
}

static void become_alias(oob_endpoint *endpoint, struct peer *peer, struct peer *principal)
{
    oob_event *connected = event_new(OOB_EVENT_CONNECTED, peer->handle);

    if (!connected || !connection_adopt(&principal->connection, &peer->connection)) {
        free(connected);
        return;
    }
    if (peer->connection.watch_ms != CONNECTION_UNWATCHED)
        principal->connection.watch_ms = peer->connection.watch_ms;
    principal->wants_room |= peer->wants_room;
    path_probe_hand_over(peer, principal);
    peer_touch(principal);

    path_probe_free(peer);
    hello_free(peer);
    peers_make_alias(&endpoint->peers, peer, principal);
    events_raise(&endpoint->events, connected);
}

/* UD is worth a try. Among UDP routes, the one that brought the answer is known to work. */
static void choose_first_route(struct peer *peer, const struct link_route *source)
{
    struct link_route routes[ROUTES_MAX];

    if (routes_list(peer, routes) > 0 && routes[0].remote.kind != LINK_UDP)
        routes_adopt(peer, &routes[0], false);
    else
        routes_adopt_source(peer, source);
}

/* Without memory the answer is dropped, and the next one will do. */
void hello_take_answer(oob_endpoint *endpoint, const struct wire_header *header,
                       const struct wire_frame *addresses, const struct link_route *source)
{
    struct peer *peer = asker(endpoint, header->slot, header->echo);
    struct peer *known = peers_by_incarnation(&endpoint->peers, header->sender);
    struct address_list list = {0};

    if (!peer)
        return;
    if (known) {
        become_alias(endpoint, peer, known);
        return;
    }

    address_unpack(addresses->bytes, addresses->size, &list);
    if (source->remote.kind) {
        struct link_address seen = source->remote;

        seen.mtu = ROUTE_MTU_UNLISTED;
        address_add(&list, &seen);
    }
    if (!routes_store(peer, &list))
        return;

    peers_identify(&endpoint->peers, peer, header->sender);
    hello_free(peer);
    peer->connection.epoch = header->epoch;
    if (source->remote.kind)
        choose_first_route(peer, source);
    peer_touch(peer);
}

const char *hello_failure(const struct peer *peer)
{
    return peer->hello->failure ? gai_strerror(peer->hello->failure) : NULL;
}

const char *hello_host(const struct peer *peer)
{
    return peer->hello->target.host;
}

const char *hello_name(const struct peer *peer)
{
    return peer->hello->name;
}

const struct address_list *hello_listeners(const struct peer *peer)
{
    return &peer->hello->target.addresses;
}

const char *hello_refusal(const struct peer *peer, enum link_index index, size_t listener)
{
    int refusal = peer->hello->refusals[index][listener];

    return refusal ? strerror(refusal) : NULL;
}

void hello_describe(const struct peer *peer, char *text, size_t size)
{
    const oob_endpoint *endpoint = endpoint_of(peer);
    const struct hello *hello = peer->hello;
    const char *ways = !endpoint->links.open[ON_UD]    ? "UDP"
                       : !endpoint->links.open[ON_UDP] ? "librdmacm"
                                                       : "UDP and librdmacm";
    char name[ADDRESS_NAME_MAX];
    size_t used = (size_t)snprintf(text, size, "%s",
                                   hello->lookup       ? "The name's look-up has not ended.\n"
                                   : hello->heard_self ? "One address is this endpoint's own.\n"
                                                       : "");

    for (size_t i = 0; i < hello->target.addresses.count && used < size; i++) {
        const char *refusal = hello_refusal(peer, ON_UDP, i);
        const char *verdict = hello_refusal(peer, ON_UD, i);

        used += (size_t)snprintf(
            text + used, size - used, "%sTried %s through %s.%s%s%s%s", i ? "\n" : "",
            address_name(&hello->target.addresses.items[i], name), ways,
            refusal ? " This host refused the datagram: " : "", refusal ? refusal : "",
            verdict ? "\nlibrdmacm says: " : "", verdict ? verdict : "");
    }
}
