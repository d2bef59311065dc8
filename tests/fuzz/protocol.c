/* A peer that has the key and says anything, to a real endpoint in the simulated world.
 *
 * The input is a run of steps: an action, a length, and that many bytes. The endpoint must not
 * crash, spin or leak, must keep within its budget, and must return each lent send once. */
#include <stdlib.h>
#include <string.h>

#include "tests/fuzz/fuzz.h"
#include "tests/sim/transport/heap.h"
#include "tests/sim/transport/world.h"

#define FORGER 0x0123456789abcdefU
#define LENT_SIZE 70000
#define STEPS_MAX 200
#define MEMORY_MAX ((size_t)4 << 20)

enum action {
    SEND_SHORT,
    SEND_LONG, /* the first bytes choose its kind, serial, echo and epoch */
    PASS_TIME,
    USE_ENDPOINT
};

static struct host *victim;
static uint64_t last_number;
static oob_peer latest_peer;
static size_t loans;

static void take_events(struct host *host)
{
    oob_event *event;

    while ((event = oob_next_event(host->endpoint))) {
        if (oob_event_type(event) == OOB_EVENT_CONNECTED)
            latest_peer = oob_event_peer(event);
        if (oob_event_type(event) == OOB_EVENT_SENT)
            CHECK(loans-- > 0);
        oob_event_free(event);
    }
}

static void forge(struct wire_header *header, enum net net, const uint8_t *frames, size_t size)
{
    const struct protocol *protocol = &victim->endpoint->protocol;
    struct link_address target = network_address(victim, net);
    size_t header_size = wire_header_size(header->kind);
    struct packet *packet = packet_new(&world.hosts[1], net, &target, header_size + size);
    struct seal_key key;

    header->sender = FORGER;
    header->receiver = header->kind == WIRE_HELLO ? 0 : protocol->incarnation;
    header->number = ++last_number;
    memcpy(packet->bytes + header_size, frames, size);
    seal_derive(&key, &protocol->job_key, FORGER, header->receiver, header->salt);
    seal_packet(&key, header, packet->bytes, packet->size);
    network_inject(packet);
    world_run(2 * network.latency);
}

static void use_endpoint(uint8_t choice, size_t size)
{
    static uint8_t text[LENT_SIZE];
    struct iovec piece = {text, sizeof text};
    oob_endpoint *endpoint = victim->endpoint;
    oob_table *routes = NULL;

    if (choice == 0)
        oob_send(endpoint, latest_peer, 0, text, size * size, size % 2 ? OOB_URGENT : 0);
    else if (choice == 1)
        loans += oob_sendv(endpoint, latest_peer, 0, &piece, 1, 0, NULL) == OOB_OK;
    else if (choice == 2)
        oob_ping(endpoint, latest_peer, 100);
    else if (choice == 3)
        oob_disconnect(endpoint, latest_peer);
    else if (oob_list_routes(endpoint, latest_peer, &routes) == OOB_OK)
        oob_table_free(routes);
}

static void take_step(uint8_t action, const uint8_t *bytes, size_t size)
{
    struct wire_header header = {.kind = WIRE_SHORT, .encrypted = action & 8};
    enum net net = action & 4 ? NET_UDP : NET_UD;

    if (action % 4 == SEND_SHORT) {
        last_number += (action >> 4) * (action >> 4);
        forge(&header, net, bytes, size);
    } else if (action % 4 == SEND_LONG && size >= 4) {
        header.kind = WIRE_LONG + bytes[0] % 5;
        header.serial = bytes[1];
        header.echo = bytes[2];
        header.epoch = bytes[3];
        header.initiator = action & 16;
        forge(&header, net, bytes + 4, size - 4);
    } else if (action % 4 == PASS_TIME) {
        world_run(100 * MICROSECOND << (action >> 4));
    } else {
        use_endpoint((action >> 2) % 5, size);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const uint8_t opening[] = {0, 1, 0, 0, WIRE_PING, 0, 0};
    const uint8_t *end = data + size;

    world_begin(1, 2);
    victim = &world.hosts[0];
    victim->after_turn = take_events;
    last_number = latest_peer = loans = 0;
    CHECK(world_open(victim, OPTIONS("max_message", "256K", "send_budget", "256K", "receive_budget",
                                     "256K", "peer_timeout", "1s", "zero_copy", "yes")) == OOB_OK);
    take_step(SEND_LONG, opening, sizeof opening);

    for (size_t steps = 0; end - data >= 2 && steps < STEPS_MAX; steps++) {
        size_t length = MIN(data[1], (size_t)(end - data) - 2);

        take_step(data[0], data + 2, length);
        CHECK(heap.bytes < MEMORY_MAX);
        data += 2 + length;
    }

    oob_shutdown(victim->endpoint, 10, NULL);
    take_events(victim);
    CHECK(loans == 0 && victim->endpoint->protocol.budget.used == 0);
    world_end();
    return 0;
}
