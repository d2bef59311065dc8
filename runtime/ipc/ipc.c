#include "runtime/ipc/ipc.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "runtime/ipc/socket.h"
#include "runtime/overlay/channel_backend.h"
#include "runtime/util/memory.h"
#include "runtime/util/table.h"

#define WINDOW_BYTES ((size_t)1 << 20)
#define GRANT_BYTES (WINDOW_BYTES / 4)

/* What a message costs beyond its data, so that a window of tiny ones is small in memory too. */
#define OVERHEAD_BYTES ((size_t)256)

struct flow {
    size_t unpaid; /* sent, and not yet credited by the other end */
    size_t owed;   /* received, and not yet credited by us */
    bool held;

    /* Of a relay. */
    bool holds_overlay;
    bool awaits_overlay; /* has set the lane's room callback there */
    int target;          /* of the last message that it passed to the overlay */
};

struct ipc_channel {
    struct channel channel;
    struct ipc *ipc;
    uint32_t id;
    char *name;
    struct flow flows[LANES];
    struct channel *overlay; /* of a relay */
    bool moved;
    UT_hash_handle hh;
};

struct ipc {
    struct ipc_socket *socket;
    struct ipc_events events;
    struct ipc_channel *channels;
    struct ipc_channel *own;
    uint32_t last_id;
};

/* Those of the message that is being handled. Not in its ipc, which the handler may free. */
static int descriptors_at_hand[FRAME_DESCRIPTORS_MAX];

static struct ipc_channel *find_channel(const struct ipc *ipc, uint32_t id)
{
    struct ipc_channel *channel;

    HASH_FIND(hh, ipc->channels, &id, sizeof id, channel);
    return channel;
}

/* ---- Sending ---- */

static void write_frame(struct ipc_channel *channel, struct frame_header header,
                        const struct message *message, const int *descriptors)
{
    if (header.type <= FRAME_GATHER && message->lane != LANE_CONTROL)
        channel->flows[message->lane].unpaid += message->size + OVERHEAD_BYTES;

    header.channel = channel->id;
    ipc_socket_write(channel->ipc->socket, header, message, descriptors);
}

static void send_message(struct channel *channel, int target, const struct message *message,
                         bool lend)
{
    (void)lend;
    write_frame((struct ipc_channel *)channel, (struct frame_header){.address = target}, message,
                NULL);
}

void ipc_send_descriptors(struct channel *channel, const struct message *message,
                          const int *descriptors, size_t count)
{
    write_frame((struct ipc_channel *)channel,
                (struct frame_header){.address = CHANNEL_PEER, .descriptors = (uint8_t)count},
                message, descriptors);
}

static void send_part(struct channel *channel, const char *id, const struct span *members,
                      size_t member_count, const struct message *message)
{
    json_t *pairs = members ? memory_check(json_array()) : NULL;
    struct message part = *message;

    for (size_t i = 0; members && i < member_count; i++) {
        if (json_array_append_new(pairs, json_pack("[ii]", members[i].first, members[i].count)))
            memory_exhausted();
    }
    part.head =
        memory_check(json_pack("{ss so* so*}", "id", id, "members", pairs, "head", message->head));
    write_frame((struct ipc_channel *)channel, (struct frame_header){.type = FRAME_GATHER}, &part,
                NULL);
}

/* ---- Credit ---- */

static bool has_room(const struct channel *channel, int target, enum lane lane)
{
    (void)target;
    return ((const struct ipc_channel *)channel)->flows[lane].unpaid < WINDOW_BYTES;
}

static void on_overlay_room(void *context);

static void offer_credit(struct ipc_channel *channel, enum lane lane)
{
    struct flow *flow = &channel->flows[lane];

    if (flow->owed < GRANT_BYTES || flow->held)
        return;

    if (channel->overlay && !channel_has_room(channel->overlay, flow->target, lane)) {
        flow->awaits_overlay = true;
        channel_on_room(channel->overlay, lane, on_overlay_room, channel);
        return;
    }
    write_frame(channel, (struct frame_header){.type = FRAME_CREDIT, .bytes = flow->owed},
                &(struct message){.kind = "", .lane = lane}, NULL);
    flow->owed = 0;
}

static void on_overlay_room(void *context)
{
    for (enum lane lane = 0; lane < LANES; lane++)
        offer_credit(context, lane);
}

static void hold(struct channel *channel, enum lane lane, bool held)
{
    ((struct ipc_channel *)channel)->flows[lane].held = held;
    offer_credit((struct ipc_channel *)channel, lane);
}

static void hold_overlay(struct ipc_channel *relay, enum lane lane, bool held)
{
    if (relay->flows[lane].holds_overlay != held) {
        relay->flows[lane].holds_overlay = held;
        channel_hold(relay->overlay, lane, held);
    }
}

static bool take_credit(struct ipc_channel *channel, enum lane lane, uint64_t bytes)
{
    if (bytes > channel->flows[lane].unpaid)
        return false;

    channel->flows[lane].unpaid -= bytes;
    if (channel->overlay)
        hold_overlay(channel, lane, !has_room(&channel->channel, CHANNEL_PEER, lane));
    else
        channel_offer_room(&channel->channel, lane);
    return true;
}

/* ---- Opening and closing ---- */

static void free_channel(struct ipc_channel *channel)
{
    if (channel->overlay)
        channel_handle_rest(channel->overlay, NULL, NULL);

    for (enum lane lane = 0; lane < LANES; lane++) {
        if (channel->flows[lane].awaits_overlay)
            channel_on_room(channel->overlay, lane, NULL, NULL);
        hold_overlay(channel, lane, false);
    }
    channel_clear(&channel->channel);
    free(channel->name);
    free(channel);
}

static void close_channel(struct channel *closing)
{
    struct ipc_channel *channel = (struct ipc_channel *)closing;

    write_frame(channel, (struct frame_header){.type = FRAME_CLOSE}, &(struct message){.kind = ""},
                NULL);
    HASH_DEL(channel->ipc->channels, channel);
    free_channel(channel);
}

static struct ipc_channel *add_channel(struct ipc *ipc, uint32_t id, int self, int host_count,
                                       const char *name)
{
    static const struct channel_backend backend = {.send = send_message,
                                                   .has_room = has_room,
                                                   .hold = hold,
                                                   .gather = send_part,
                                                   .close = close_channel};
    struct ipc_channel *channel = memory_new(1, sizeof *channel);

    channel->name = memory_copy(name);
    channel->channel = (struct channel){
        .backend = &backend, .self = self, .host_count = host_count, .name = channel->name};
    channel->ipc = ipc;
    channel->id = id;
    HASH_ADD(hh, ipc->channels, id, sizeof id, channel);
    return channel;
}

/* ---- Relaying ---- */

static bool pass_from_overlay(void *context, const struct message *message)
{
    struct ipc_channel *relay = context;

    json_incref(message->head);
    write_frame(relay,
                (struct frame_header){.address = message->source,
                                      .amount = message->parts,
                                      .bytes = message->dropped},
                message, NULL);

    relay->moved |= message->lane != LANE_CONTROL;
    if (!has_room(&relay->channel, CHANNEL_PEER, message->lane))
        hold_overlay(relay, message->lane, true);
    return true;
}

struct channel *ipc_relay(struct ipc *ipc, struct channel *overlay)
{
    struct ipc_channel *relay = add_channel(ipc, ++ipc->last_id, channel_self(overlay),
                                            channel_host_count(overlay), channel_name(overlay));

    relay->overlay = overlay;
    for (enum lane lane = 0; lane < LANES; lane++)
        relay->flows[lane].target = CHANNEL_ROOT;
    channel_handle_rest(overlay, pass_from_overlay, relay);

    write_frame(relay,
                (struct frame_header){.type = FRAME_OPEN,
                                      .address = relay->channel.self,
                                      .amount = (uint32_t)relay->channel.host_count},
                &(struct message){.kind = relay->name}, NULL);
    return &relay->channel;
}

bool ipc_relay_is_busy(struct channel *channel)
{
    struct ipc_channel *relay = (struct ipc_channel *)channel;
    bool busy = relay->moved;

    for (enum lane lane = 0; lane < LANES; lane++)
        busy |= relay->flows[lane].holds_overlay;
    relay->moved = false;
    return busy;
}

static bool pass_to_overlay(struct ipc_channel *relay, int target, const struct message *message)
{
    int lowest = relay->channel.self == CHANNEL_ROOT ? CHANNEL_ALL : CHANNEL_ROOT;

    /* The root's own end is the manager, which takes no orders this way. */
    if (target < lowest || target >= relay->channel.host_count ||
        (target == CHANNEL_ROOT && relay->channel.self == CHANNEL_ROOT))
        return false;

    relay->flows[message->lane].target = target;
    offer_credit(relay, message->lane);
    json_incref(message->head);
    channel_send(relay->overlay, target, message);
    return true;
}

static bool pass_part(struct ipc_channel *relay, const struct message *wrapped)
{
    json_t *pairs = json_object_get(wrapped->head, "members");
    const char *id = json_string_value(json_object_get(wrapped->head, "id"));
    struct span *members = pairs ? memory_new(json_array_size(pairs) + 1, sizeof *members) : NULL;
    bool valid = id && relay->overlay && relay->channel.self != CHANNEL_ROOT;

    for (size_t i = 0; valid && i < json_array_size(pairs); i++)
        valid = json_unpack(json_array_get(pairs, i), "[ii]", &members[i].first,
                            &members[i].count) == 0;
    if (valid) {
        struct message part = *wrapped;

        relay->flows[part.lane].target = CHANNEL_ROOT;
        offer_credit(relay, part.lane);
        part.head = json_incref(json_object_get(wrapped->head, "head"));
        channel_gather(relay->overlay, id, members, json_array_size(pairs), &part);
    }
    free(members);
    return valid;
}

/* ---- Receiving ---- */

int ipc_take_descriptor(size_t index)
{
    int descriptor = descriptors_at_hand[index];

    descriptors_at_hand[index] = -1;
    return descriptor;
}

/* A handler may free the channel or the ipc, so nothing follows it but the message's own end. */
static bool take_message(struct ipc_channel *channel, const struct frame *frame)
{
    struct message message = {.kind = frame->kind,
                              .lane = frame->header.lane,
                              .head = frame_head(frame),
                              .data = frame->data,
                              .size = frame->header.data_size,
                              .source = frame->header.address,
                              .parts = frame->header.amount,
                              .dropped = frame->header.bytes};
    bool valid;

    if (!message.head)
        return false;
    if (message.lane != LANE_CONTROL)
        channel->flows[message.lane].owed += message.size + OVERHEAD_BYTES;

    if (frame->header.type == FRAME_GATHER) {
        valid = pass_part(channel, &message);
    } else if (channel->overlay && message.source != CHANNEL_PEER) {
        valid = pass_to_overlay(channel, message.source, &message);
    } else {
        offer_credit(channel, message.lane);
        valid = channel_deliver(&channel->channel, &message);
    }
    json_decref(message.head);
    return valid;
}

static bool take_open(struct ipc *ipc, const struct frame *frame)
{
    const struct frame_header *header = &frame->header;

    if (!ipc->events.opened || find_channel(ipc, header->channel) || header->amount > HOSTS_MAX)
        return false;

    struct ipc_channel *channel =
        add_channel(ipc, header->channel, header->address, (int)header->amount, frame->kind);

    ipc->events.opened(ipc->events.context, &channel->channel);
    return true;
}

static bool take_close(struct ipc *ipc, struct ipc_channel *channel)
{
    if (!ipc->events.closed || channel == ipc->own)
        return false;

    HASH_DEL(ipc->channels, channel);
    ipc->events.closed(ipc->events.context, &channel->channel);
    free_channel(channel);
    return true;
}

/* What comes for a channel that we have closed was on its way then. */
static bool take_frame(struct ipc *ipc, const struct frame *frame)
{
    struct ipc_channel *channel = find_channel(ipc, frame->header.channel);

    if (frame->header.type == FRAME_OPEN)
        return take_open(ipc, frame);
    if (!channel)
        return true;
    if (frame->header.type == FRAME_CLOSE)
        return take_close(ipc, channel);
    if (frame->header.type == FRAME_CREDIT)
        return take_credit(channel, frame->header.lane, frame->header.bytes);
    return take_message(channel, frame);
}

static bool on_frame(void *context, const struct frame *frame)
{
    memcpy(descriptors_at_hand, frame->descriptors, sizeof descriptors_at_hand);

    bool valid = take_frame(context, frame);

    for (size_t i = 0; i < FRAME_DESCRIPTORS_MAX; i++) {
        if (descriptors_at_hand[i] >= 0)
            close(ipc_take_descriptor(i));
    }
    return valid;
}

static void on_ended(void *context)
{
    const struct ipc *ipc = context;

    ipc->events.ended(ipc->events.context);
}

/* ---- The whole ---- */

struct ipc *ipc_new(struct ev_loop *loop, int socket, const struct ipc_events *events)
{
    struct ipc *ipc = memory_new(1, sizeof *ipc);

    ipc->events = *events;
    ipc->socket =
        ipc_socket_new(loop, socket, &(struct ipc_socket_events){on_frame, on_ended, ipc});
    ipc->own = add_channel(ipc, 0, CHANNEL_ROOT, 0, "");
    return ipc;
}

struct channel *ipc_channel(struct ipc *ipc)
{
    return &ipc->own->channel;
}

bool ipc_flush(struct ipc *ipc)
{
    return ipc_socket_flush(ipc->socket);
}

void ipc_free(struct ipc *ipc)
{
    if (!ipc)
        return;

    TABLE_CLEAR(ipc->channels, free_channel);
    ipc_socket_free(ipc->socket);
    free(ipc);
}
