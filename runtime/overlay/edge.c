#include "runtime/overlay/edge.h"

#include <endian.h>
#include <stdlib.h>
#include <string.h>

#include <utlist.h>

#include "runtime/util/memory.h"

/* What a piece costs beyond its bytes, so that a window of tiny messages is small in memory too. */
#define OVERHEAD_BYTES ((size_t)256)

/* Short exchanges end before they owe this much, and so cause no credit frames at all. */
#define GRANT_BYTES (EDGE_WINDOW_BYTES / 4)

struct edge_entry {
    struct parcel *parcel;
    struct edge_entry *prev, *next;
};

static bool is_secret(enum lane lane)
{
    return lane != LANE_WIREUP && lane != LANE_FILES;
}

static void drop_first(struct edge_lane *state)
{
    struct edge_entry *first = state->queue;

    DL_DELETE(state->queue, first);
    parcel_release(first->parcel);
    free(first);
    state->offset = 0;
}

static bool send_piece(struct edge *edge, enum lane lane)
{
    struct edge_lane *state = &edge->lanes[lane];
    struct parcel *parcel = state->queue->parcel;
    size_t limit = lane == LANE_CONTROL ? MESSAGE_DATA_MAX : EDGE_PIECE_BYTES;
    size_t rest = parcel_size(parcel) - state->offset;
    size_t size = rest < limit ? rest : limit;
    struct tree_frame frame = {
        .tag = lane | (size == rest ? EDGE_TAG_LAST : 0),
        .secret = is_secret(lane),
        .parcel = parcel,
    };

    frame.part_count = parcel_slice(parcel, state->offset, size, frame.parts);
    if (!edge->transport->send(edge->context, edge->peer, &frame))
        return false;

    if (lane != LANE_CONTROL)
        state->unpaid += size + OVERHEAD_BYTES;
    state->offset += size;
    state->backlog -= size;
    if (size == rest) {
        state->backlog -= OVERHEAD_BYTES;
        drop_first(state);
    }
    return true;
}

void edge_flush(struct edge *edge)
{
    if (edge->peer == TREE_PEER_NONE)
        return;

    for (enum lane lane = LANE_CONTROL; lane < LANES; lane++) {
        const struct edge_lane *state = &edge->lanes[lane];

        while (state->queue && state->unpaid < EDGE_WINDOW_BYTES)
            if (!send_piece(edge, lane))
                return;
    }
}

void edge_send(struct edge *edge, enum lane lane, struct parcel *parcel)
{
    if (edge->closed)
        return;

    struct edge_entry *entry = memory_new(1, sizeof *entry);

    entry->parcel = parcel_share(parcel);
    DL_APPEND(edge->lanes[lane].queue, entry);
    edge->lanes[lane].backlog += parcel_size(parcel) + OVERHEAD_BYTES;
    edge_flush(edge);
}

bool edge_has_room(const struct edge *edge, enum lane lane)
{
    return edge->lanes[lane].backlog < EDGE_PIECE_BYTES;
}

bool edge_owes(const struct edge *edge, enum lane lane)
{
    return edge->lanes[lane].owed >= GRANT_BYTES;
}

void edge_grant(struct edge *edge, enum lane lane)
{
    uint32_t credit = htobe32((uint32_t)edge->lanes[lane].owed);
    struct tree_frame frame = {
        .tag = lane | EDGE_TAG_CREDIT,
        .parts = {{&credit, sizeof credit}},
        .part_count = 1,
    };

    if (edge->transport->send(edge->context, edge->peer, &frame))
        edge->lanes[lane].owed = 0;
}

static enum edge_arrival take_credit(struct edge_lane *state, const void *bytes, size_t size)
{
    uint32_t credit;

    if (size != sizeof credit)
        return EDGE_MALFORMED;
    memcpy(&credit, bytes, sizeof credit);
    if (be32toh(credit) > state->unpaid)
        return EDGE_MALFORMED;

    state->unpaid -= be32toh(credit);
    return EDGE_CREDIT;
}

enum edge_arrival edge_receive(struct edge *edge, uint32_t tag, const void *bytes, size_t size,
                               struct parcel **whole)
{
    uint32_t lane = tag & EDGE_TAG_LANE;
    uint32_t flags = tag & ~EDGE_TAG_LANE;

    if (lane >= LANES)
        return EDGE_MALFORMED;

    struct edge_lane *state = &edge->lanes[lane];

    if (flags == EDGE_TAG_CREDIT)
        return take_credit(state, bytes, size);
    if (flags & ~EDGE_TAG_LAST)
        return EDGE_MALFORMED;

    if (lane != LANE_CONTROL) {
        if (size > EDGE_PIECE_BYTES || state->owed >= EDGE_WINDOW_BYTES)
            return EDGE_MALFORMED;
        state->owed += size + OVERHEAD_BYTES;
    }
    if (flags == EDGE_TAG_LAST && !state->arriving)
        return EDGE_MESSAGE;

    if (!state->arriving)
        state->arriving = parcel_new();
    if (state->arriving->size + size > PARCEL_SIZE_MAX)
        return EDGE_MALFORMED;
    parcel_append(state->arriving, bytes, size);
    if (flags != EDGE_TAG_LAST)
        return EDGE_PIECE;

    *whole = state->arriving;
    state->arriving = NULL;
    return EDGE_MESSAGE;
}

void edge_close(struct edge *edge)
{
    for (enum lane lane = LANE_CONTROL; lane < LANES; lane++) {
        struct edge_lane *state = &edge->lanes[lane];

        while (state->queue)
            drop_first(state);
        parcel_release(state->arriving);
        *state = (struct edge_lane){0};
    }
    edge->peer = TREE_PEER_NONE;
    edge->closed = true;
}
