#include "tests/sim/transport/network.h"

#include <stdlib.h>
#include <string.h>

#include "tests/sim/transport/fake_link.h"
#include "tests/sim/transport/heap.h"
#include "tests/sim/transport/world.h"

#define UNDER_WAY_MAX (1 << 18)
#define HEADERS_SIZE 42 /* Ethernet, IP and UDP, in bytes */

struct network network;

/* A heap, by time of arrival and then by order of sending. */
static struct packet *under_way[UNDER_WAY_MAX];
static size_t count;
static uint64_t last_order;

void network_begin(void)
{
    network = (struct network){
        .latency = 50 * MICROSECOND, .queue_depth = SIZE_MAX, .inbox_depth = SIZE_MAX};
}

void network_end(void)
{
    while (count > 0)
        free(under_way[--count]);
}

/* 10.NET.x.y, where the generation is in the upper half of the second byte. Hosts past
 * 65,535 have higher ports. */
struct link_address network_address(const struct host *host, enum net net)
{
    const struct port *port = &host->ports[net];

    return (struct link_address){.host = {[10] = 0xff,
                                          0xff,
                                          10,
                                          (uint8_t)(port->generation << 4 | net),
                                          (uint8_t)(host->index >> 8),
                                          (uint8_t)host->index},
                                 .port = NETWORK_PORT + (uint32_t)(host->index >> 16),
                                 .mtu = port->mtu,
                                 .kind = net == NET_UD ? LINK_ROCE_V2 : LINK_UDP};
}

enum net network_net_of(const struct link_address *address)
{
    return MIN(address->host[13] & 0xf, NETS);
}

size_t network_host_of(const struct link_address *address)
{
    return (size_t)(address->port - NETWORK_PORT) << 16 | (size_t)address->host[14] << 8 |
           address->host[15];
}

struct packet *packet_new(const struct host *from, enum net net, const struct link_address *target,
                          size_t size)
{
    struct packet *packet = heap_own(sizeof *packet + size);

    packet->net = net;
    packet->from = from->index;
    packet->source = network_address(from, net);
    packet->target = *target;
    packet->size = size;
    return packet;
}

struct packet *packet_copy(const struct packet *packet)
{
    size_t size = sizeof *packet + packet->size;

    return memcpy(heap_own(size), packet, size);
}

static bool is_before(const struct packet *first, const struct packet *second)
{
    return first->arrives_at != second->arrives_at ? first->arrives_at < second->arrives_at
                                                   : first->order < second->order;
}

static void push(struct packet *packet, uint64_t delay)
{
    size_t place = count++;

    CHECK(count <= UNDER_WAY_MAX);
    packet->arrives_at = world.now + delay;
    packet->order = ++last_order;
    for (; place > 0 && is_before(packet, under_way[(place - 1) / 2]); place = (place - 1) / 2)
        under_way[place] = under_way[(place - 1) / 2];
    under_way[place] = packet;
}

static struct packet *pop(void)
{
    struct packet *first = under_way[0];
    struct packet *last = under_way[--count];
    size_t place = 0;

    for (size_t child = 1; child < count; place = child, child = 2 * child + 1) {
        child += child + 1 < count && is_before(under_way[child + 1], under_way[child]);
        if (!is_before(under_way[child], last))
            break;
        under_way[place] = under_way[child];
    }
    under_way[place] = last;
    return first;
}

void network_inject(struct packet *packet)
{
    push(packet, network.latency);
}

static void corrupt(struct packet *packet)
{
    if (world_percent(30))
        packet->size = world_between(0, packet->size - 1);
    else
        packet->bytes[world_between(0, packet->size - 1)] ^= (uint8_t)world_between(1, 255);
}

uint64_t network_squeeze(size_t size)
{
    struct bottleneck *link = &network.bottleneck;
    uint64_t idle_at =
        MAX(link->idle_at, world.now) + (size + HEADERS_SIZE) * SECOND / link->bytes_a_second;

    if (idle_at - world.now > link->queue_bytes * SECOND / link->bytes_a_second)
        return NEVER;
    link->idle_at = idle_at;
    return idle_at - world.now;
}

void network_send(struct packet *packet)
{
    const struct faults *faults = &network.faults[packet->net];
    unsigned copies = (network.tap ? network.tap(packet) : 1) + world_percent(faults->duplication);

    network.sent[packet->net]++;
    if (world.hosts[packet->from].ports[packet->net].is_mute || world.now < faults->silent_until ||
        (faults->path_mtu && packet->size > faults->path_mtu) || world_percent(faults->loss) ||
        copies == 0) {
        free(packet);
        return;
    }

    uint64_t queueing = network.bottleneck.bytes_a_second &&
                                network_host_of(&packet->target) == network.bottleneck.host
                            ? network_squeeze(packet->size)
                            : 0;
    if (queueing == NEVER) {
        free(packet);
        return;
    }

    while (copies-- > 0) {
        struct packet *copy = copies > 0 ? packet_copy(packet) : packet;

        if (world_percent(faults->corruption))
            corrupt(copy);
        push(copy, network.latency + queueing +
                       (world_percent(faults->reordering) ? world_between(0, faults->jitter) : 0));
    }
}

uint64_t network_next_arrival(void)
{
    return count > 0 ? under_way[0]->arrives_at : NEVER;
}

static struct fake_link *receiver_of(const struct packet *packet)
{
    size_t index = network_host_of(&packet->target);

    if (index >= world.host_count)
        return NULL;

    const struct host *host = &world.hosts[index];
    const struct port *port = &host->ports[packet->net];
    struct link_address address = network_address(host, packet->net);
    if (!port->is_present || port->is_down || port->is_deaf || packet->size > port->mtu ||
        memcmp(address.host, packet->target.host, sizeof address.host) != 0 ||
        address.port != packet->target.port)
        return NULL;
    return host->links[link_index_of(&address)];
}

void network_deliver(void)
{
    while (network_next_arrival() <= world.now) {
        struct packet *packet = pop();
        struct fake_link *link = receiver_of(packet);

        if (!link || !fake_link_take(link, packet))
            free(packet);
    }
}
