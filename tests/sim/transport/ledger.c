#include "tests/sim/transport/ledger.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <utlist.h>

#include "tests/sim/transport/heap.h"

#define MESSAGES_MAX 32768
#define PIECES_MAX 6
#define TEXT_SHIFTS 4096

/* Every byte of a secret starts with these four bits, so that a leak is cheap to spot. */
#define SECRET_BITS 0xe0e0e0e0e0e0e0e0U
#define SECRET_MASK 0xf0f0f0f0f0f0f0f0U

/* Its place in the book is its tag. */
struct message {
    struct channel *channel;
    struct message *previous; /* on that channel */
    const uint8_t *bytes;
    size_t size;
    uint8_t *lent; /* until its event */
    bool is_delivered, is_acknowledged;
};

struct hoarded {
    struct hoarded *prev, *next;
    oob_event *event;
};

struct ledger ledger;
static struct message messages[MESSAGES_MAX];
static size_t first_open; /* all before it are settled */
static struct program *programs;
static uint8_t texts[2][LEDGER_MESSAGE_MAX + TEXT_SHIFTS]; /* plain, and secret */

static void write_texts(void)
{
    uint64_t state = 0;

    for (size_t i = 0; i < sizeof texts[0]; i += 8) {
        uint64_t word = random_next(&state);
        uint64_t plain = word & 0x7f7f7f7f7f7f7f7fU;
        uint64_t secret = (word & ~SECRET_MASK) | SECRET_BITS;

        memcpy(texts[0] + i, &plain, 8);
        memcpy(texts[1] + i, &secret, 8);
    }
}

unsigned ledger_tap(const struct packet *packet)
{
    for (size_t i = 0; i + 16 <= packet->size; i += 8) {
        uint64_t words[2];

        memcpy(words, packet->bytes + i, sizeof words);
        if ((words[0] & SECRET_MASK) == SECRET_BITS && (words[1] & SECRET_MASK) == SECRET_BITS)
            CHECK(!memmem(texts[1], sizeof texts[1], words, sizeof words));
    }
    return 1;
}

void ledger_begin(uint64_t seed, size_t hosts)
{
    if (!texts[1][0])
        write_texts();
    world_begin(seed, hosts);
    network.tap = ledger_tap;
    ledger = (struct ledger){0};
    first_open = 0;
}

static struct channel *channel_of(struct program *program, oob_peer handle)
{
    struct channel *channel;

    LL_SEARCH_SCALAR(program->channels, channel, handle, handle);
    if (!channel) {
        channel = heap_own(sizeof *channel);
        channel->owner = program;
        channel->handle = handle;
        LL_PREPEND(program->channels, channel);
        program->channel_count++;
    }
    return channel;
}

static void meet(struct channel *channel, struct program *far_end)
{
    CHECK(!channel->far_host || channel->far_host == far_end->host);
    CHECK(!channel->far_end || channel->far_end == far_end);
    channel->far_host = far_end->host;
    channel->far_end = far_end;
}

static void take_message(struct channel *channel, const oob_event *event)
{
    CHECK(oob_event_tag(event) < ledger.sent);
    struct message *message = &messages[oob_event_tag(event)];
    struct channel *source = message->channel;

    CHECK(channel->is_connected && !channel->is_ended);
    CHECK(!message->is_delivered && (!message->previous || message->previous->is_delivered));
    CHECK(oob_event_size(event) == message->size);
    CHECK(memcmp(oob_event_data(event), message->bytes, message->size) == 0);
    CHECK(!source->far_handle || source->far_handle == channel->handle);

    meet(channel, source->owner);
    meet(source, channel->owner);
    source->far_handle = channel->handle;
    message->is_delivered = true;
    channel->received++;
    ledger.delivered++;
}

static void take_sent(const struct channel *channel, const oob_event *event)
{
    struct message *message = oob_event_context(event);

    CHECK(message->lent && message->channel == channel);
    CHECK(oob_event_size(event) == message->size && messages + oob_event_tag(event) == message);
    message->is_acknowledged = oob_event_status(event) == OOB_OK;
    CHECK(message->is_acknowledged || ledger.allows_endings);

    /* A later read of it now spoils a message, even without a sanitizer. */
    explicit_bzero(message->lent, message->size);
    free(message->lent);
    message->lent = NULL;
}

static void take_ending(struct channel *channel, const oob_event *event)
{
    int status = oob_event_status(event);

    CHECK(ledger.allows_endings && !channel->is_ended && oob_event_error(event));
    CHECK(status == OOB_CLOSED || status == OOB_TIMED_OUT || status == OOB_TOO_LARGE ||
          (status == OOB_NO_MEMORY && heap.failing));
    channel->is_ended = true;
    channel->status = status;
    snprintf(channel->topic, sizeof channel->topic, "%s", oob_error_topic(oob_event_error(event)));
    channel->ended_at = world.now;
}

static void hoard(struct program *program, oob_event *event)
{
    struct hoarded *hoarded = heap_own(sizeof *hoarded);
    size_t allowed =
        program->host->endpoint->settings.receive_budget +
        MAX(ledger.largest + WIRE_MESSAGE_HEAD_SIZE, OUTBOX_SHARED_MAX) +
        program->channel_count * (WIRE_FREE_WINDOW + (ledger.has_urgent ? WIRE_URGENT_WINDOW : 0)) +
        program->most_aside;

    hoarded->event = event;
    DL_APPEND(program->hoard, hoarded);
    program->hoard_bytes += oob_event_size(event);
    CHECK(program->hoard_bytes <= allowed);
}

void ledger_release(struct program *program, size_t count)
{
    while (program->hoard && count-- > 0) {
        struct hoarded *hoarded = program->hoard;

        program->hoard_bytes -= oob_event_size(hoarded->event);
        oob_event_free(hoarded->event);
        DL_DELETE(program->hoard, hoarded);
        free(hoarded);
    }
}

static void take_event(struct program *program, const oob_event *event)
{
    if (oob_event_type(event) == OOB_EVENT_WRITABLE) {
        CHECK(program->awaits_writable);
        program->awaits_writable = false;
        return;
    }

    struct channel *channel = channel_of(program, oob_event_peer(event));
    switch (oob_event_type(event)) {
    case OOB_EVENT_MESSAGE:
        take_message(channel, event);
        break;
    case OOB_EVENT_SENT:
        take_sent(channel, event);
        break;
    case OOB_EVENT_CONNECTED:
        CHECK(!channel->is_connected && !channel->is_ended);
        channel->is_connected = true;
        break;
    case OOB_EVENT_PINGED:
        CHECK(channel->pings-- > 0);
        break;
    default:
        CHECK(oob_event_type(event) == OOB_EVENT_DISCONNECTED);
        take_ending(channel, event);
    }
}

static void take_events(struct host *host)
{
    struct program *program = host->context;
    oob_event *event;

    program->most_aside = MAX(program->most_aside, host->endpoint->protocol.budget.aside);
    while ((event = oob_next_event(host->endpoint))) {
        take_event(program, event);
        if (program->hoards && oob_event_type(event) == OOB_EVENT_MESSAGE)
            hoard(program, event);
        else
            oob_event_free(event);
    }
}

static bool went_well(int status)
{
    CHECK(status == OOB_OK || (status == OOB_NO_MEMORY && heap.failing));
    return status == OOB_OK;
}

struct program *ledger_start(struct host *host, const char *const *options)
{
    if (!went_well(world_open(host, options)))
        return NULL;

    struct program *program = heap_own(sizeof *program);
    program->host = host;
    LL_PREPEND(programs, program);
    host->context = program;
    host->after_turn = take_events;
    return program;
}

void ledger_stop(struct program *program, bool crashes)
{
    struct host *host = program->host;
    struct port ports[NETS];

    take_events(host);
    memcpy(ports, host->ports, sizeof ports);
    for (size_t net = 0; net < NETS; net++)
        host->ports[net].is_mute |= crashes;
    world_close(host);
    memcpy(host->ports, ports, sizeof ports);

    /* Events outlive their endpoint. */
    ledger_release(program, SIZE_MAX);
    program->is_over = true;
    host->context = NULL;
}

int ledger_shutdown(struct program *program, int timeout_ms)
{
    uint64_t start = world.now;
    size_t pending[MESSAGES_MAX / 64];
    size_t count = 0;

    take_events(program->host);
    for (size_t i = first_open; i < ledger.sent && count < sizeof pending / sizeof *pending; i++)
        if (messages[i].channel->owner == program && !messages[i].channel->is_ended)
            pending[count++] = i;

    int status = oob_shutdown(program->host->endpoint, timeout_ms, NULL);
    take_events(program->host);
    CHECK(timeout_ms < 0 || world.now - start <= (uint64_t)(timeout_ms + 60) * MILLISECOND);
    while (count-- > 0)
        CHECK(!messages[pending[count]].lent &&
              (status != OOB_OK || messages[pending[count]].is_delivered));
    ledger_stop(program, false);
    return status;
}

struct channel *ledger_connect(struct program *program, struct host *far_host, enum net net)
{
    char listener[ADDRESS_NAME_MAX];
    oob_peer handle;

    if (net != NETS) {
        struct link_address address = network_address(far_host, net);

        address.kind = LINK_UDP;
        address_name(&address, listener);
    }

    int status =
        oob_connect(program->host->endpoint,
                    net == NETS ? oob_address(far_host->endpoint) : listener, &handle, NULL);
    if (status == OOB_NO_ROUTE || !went_well(status))
        return NULL;

    struct channel *channel = channel_of(program, handle);
    CHECK(!channel->is_ended);
    channel->far_host = far_host;
    if (net == NETS)
        meet(channel, far_host->context);
    return channel;
}

void ledger_disconnect(struct channel *channel)
{
    oob_endpoint *endpoint = channel->owner->host->endpoint;

    channel->is_ended = true;
    CHECK(oob_disconnect(endpoint, channel->handle) == OOB_OK);
    CHECK(oob_disconnect(endpoint, channel->handle) == OOB_CLOSED);
    take_events(channel->owner->host);
}

void ledger_ping(struct channel *channel, int timeout_ms)
{
    channel->pings +=
        went_well(oob_ping(channel->owner->host->endpoint, channel->handle, timeout_ms));
}

static int lend(struct message *message, unsigned flags)
{
    struct iovec pieces[PIECES_MAX];
    size_t count = world_between(1, PIECES_MAX);
    size_t used = 0;

    message->lent = memcpy(heap_own(message->size + 1), message->bytes, message->size);
    for (size_t i = 0; i < count; i++) {
        size_t left = message->size - used;

        pieces[i].iov_base = message->lent + used;
        pieces[i].iov_len = i + 1 == count ? left : world_percent(20) ? 0 : world_between(0, left);
        used += pieces[i].iov_len;
    }
    return oob_sendv(message->channel->owner->host->endpoint, message->channel->handle,
                     (uint32_t)(message - messages), pieces, count, flags, message);
}

int ledger_send(struct channel *channel, size_t size, unsigned how)
{
    struct program *program = channel->owner;
    struct message *message = &messages[ledger.sent];
    bool is_urgent = how & SEND_URGENT;
    bool may_show = how == SEND_LENT && program->host->endpoint->settings.zero_copy;
    unsigned flags = (how & SEND_SECRET ? OOB_ENCRYPT : 0) | (is_urgent ? OOB_URGENT : 0);

    /* An unread OOB_EVENT_WRITABLE would answer an earlier refusal than this one. */
    take_events(program->host);
    CHECK(ledger.sent < MESSAGES_MAX && size <= LEDGER_MESSAGE_MAX);
    *message = (struct message){.channel = channel,
                                .previous = channel->last_sent[is_urgent],
                                .bytes = texts[!may_show] + ledger.sent % TEXT_SHIFTS,
                                .size = size};

    int status = how & SEND_LENT ? lend(message, flags)
                                 : oob_send(program->host->endpoint, channel->handle,
                                            (uint32_t)ledger.sent, message->bytes, size, flags);
    CHECK((status == OOB_CLOSED) == channel->is_ended);
    program->awaits_writable |= status == OOB_AGAIN;
    if (status == OOB_AGAIN || status == OOB_CLOSED || !went_well(status)) {
        free(message->lent);
        return status;
    }
    channel->last_sent[is_urgent] = message;
    ledger.largest = MAX(ledger.largest, size);
    ledger.has_urgent |= is_urgent;
    ledger.sent++;
    return status;
}

static bool is_settled(const struct message *message)
{
    return message->channel->owner->is_over ||
           (!message->lent && (message->is_delivered || message->channel->is_ended));
}

static bool is_all_settled(void)
{
    while (first_open < ledger.sent && is_settled(&messages[first_open]))
        first_open++;
    if (first_open < ledger.sent)
        return false;

    for (const struct program *program = programs; program; program = program->next) {
        if (program->is_over)
            continue;
        if (program->awaits_writable)
            return false;
        for (const struct channel *channel = program->channels; channel; channel = channel->next)
            if (channel->pings > 0 || !(channel->is_connected || channel->is_ended))
                return false;
    }
    return true;
}

uint64_t ledger_settle(uint64_t limit)
{
    uint64_t start = world.now;

    while (!is_all_settled())
        CHECK(world_step(start + limit));
    return world.now - start;
}

void ledger_rest(void)
{
    uint64_t until = world.now + 100 * SECOND;

    while (world_step(NEVER))
        CHECK(world.now < until);

    for (size_t i = 0; i < world.host_count; i++) {
        const oob_endpoint *endpoint = world.hosts[i].endpoint;

        if (!endpoint)
            continue;
        CHECK(endpoint->protocol.queued == 0 && endpoint->protocol.budget.used == 0);
        CHECK(endpoint->protocol.outboxes == 0 && endpoint->protocol.budget.aside == 0);
        CHECK(!endpoint->loans.recalled && !endpoint->replies.first && !endpoint->peers.blocked);
        for (uint32_t slot = 0; slot < endpoint->peers.slot_count; slot++)
            CHECK(!peers_in_slot(&endpoint->peers, slot) ||
                  !peers_in_slot(&endpoint->peers, slot)->connection.traffic);
    }
}

void ledger_end(void)
{
    for (struct program *program = programs; program; program = program->next)
        if (!program->is_over)
            ledger_stop(program, false);
    for (size_t i = 0; i < ledger.sent; i++) {
        CHECK(messages[i].is_delivered || !messages[i].is_acknowledged);
        free(messages[i].lent);
    }

    while (programs) {
        struct program *program = programs;

        while (program->channels) {
            struct channel *next = program->channels->next;

            free(program->channels);
            program->channels = next;
        }
        programs = program->next;
        free(program);
    }
    world_end();
}
