#include "oob/proto/wire.h"

#include <sys/param.h>

#define KIND_MASK 0x3f
#define INITIATOR_BIT 0x40
#define ENCRYPTED_BIT 0x80

/* What each frame holds at least, after its type and length. */
static const uint8_t fixed_sizes[] = {
    [WIRE_ACK] = WIRE_ACK_FIXED_SIZE,
    [WIRE_PING] = 0,
    [WIRE_WANT] = 16,
    [WIRE_CREDIT] = 8,
    [WIRE_ROUTES] = 4,
    [WIRE_PROBE] = 4,
    [WIRE_PROBE_ANSWER] = 8,
    [WIRE_CLOSE] = 1,
    [WIRE_DOUBT] = 8,
    [WIRE_FEATURES] = 1,
    [WIRE_URGENT] = 8,
    [WIRE_URGENT_ACK] = 16,
};

void wire_write_header(uint8_t *packet, const struct wire_header *header)
{
    uint8_t *place = packet + WIRE_TAG_SIZE;

    *place++ = (uint8_t)(header->kind | (header->initiator ? INITIATOR_BIT : 0) |
                         (header->encrypted ? ENCRYPTED_BIT : 0));
    if (!wire_is_short(header->kind)) {
        *place++ = WIRE_VERSION;
        place = bytes_put(place, header->sender, 8);
        place = bytes_put(place, header->receiver, 8);
        place = bytes_put(place, header->serial, 8);
        place = bytes_put(place, header->echo, 8);
        place = bytes_put(place, header->epoch, 8);
        place = mempcpy(place, header->salt, WIRE_SALT_SIZE);
    }
    place = bytes_put(place, header->slot, 4);
    bytes_put(place, header->number, 8);
}

bool wire_read_header(const uint8_t *packet, size_t size, struct wire_header *header)
{
    if (size < WIRE_SHORT_SIZE)
        return false;

    const uint8_t *place = packet + WIRE_TAG_SIZE;
    uint8_t first = *place++;
    header->kind = first & KIND_MASK;
    header->initiator = first & INITIATOR_BIT;
    header->encrypted = first & ENCRYPTED_BIT;
    if (header->kind < WIRE_SHORT || header->kind > WIRE_SHORT_AES)
        return false;

    if (!wire_is_short(header->kind)) {
        if (size < WIRE_LONG_SIZE || *place++ != WIRE_VERSION)
            return false;
        header->sender = bytes_take(&place, 8);
        header->receiver = bytes_take(&place, 8);
        header->serial = bytes_take(&place, 8);
        header->echo = bytes_take(&place, 8);
        header->epoch = bytes_take(&place, 8);
        memcpy(header->salt, place, WIRE_SALT_SIZE);
        place += WIRE_SALT_SIZE;
    }
    header->slot = (uint32_t)bytes_take(&place, 4);
    header->number = bytes_take(&place, 8);
    return true;
}

static uint8_t *write_body(uint8_t *place, const struct wire_frame *frame)
{
    switch (frame->type) {
    case WIRE_WANT:
        place = bytes_put(bytes_put(place, frame->want.need, 8), frame->want.wish, 8);
        return frame->want.flags ? bytes_put(place, frame->want.flags, 1) : place;
    case WIRE_CREDIT:
        return bytes_put(place, frame->limit, 8);
    case WIRE_ROUTES:
        return mempcpy(bytes_put(place, frame->sequence, 4), frame->bytes, frame->size);
    case WIRE_PROBE:
        return mempcpy(bytes_put(place, frame->probe.token, 4), frame->bytes, frame->size);
    case WIRE_PROBE_ANSWER:
        return bytes_put(bytes_put(place, frame->probe.token, 4), frame->probe.size, 4);
    case WIRE_CLOSE:
        return bytes_put(place, frame->reason, 1);
    case WIRE_DOUBT:
        return bytes_put(place, frame->age_ns, 8);
    case WIRE_FEATURES:
        return bytes_put(place, frame->features, 1);
    case WIRE_URGENT:
        place = bytes_put(place, frame->offset, 8);
        return (uint8_t *)memmove(place, frame->bytes, frame->size) + frame->size;
    case WIRE_URGENT_ACK:
        place = bytes_put(place, frame->urgent_ack.received, 8);
        place = bytes_put(place, frame->urgent_ack.limit, 8);
        return frame->urgent_ack.final_end ? bytes_put(place, frame->urgent_ack.final_end, 8)
                                           : place;
    case WIRE_PADDING:
        memset(place, 0, frame->size);
        return place + frame->size;
    default:
        return place;
    }
}

uint8_t *wire_write_frame(uint8_t *place, const struct wire_frame *frame)
{
    if (frame->type == WIRE_STREAM)
        return wire_write_stream_head(place, frame->offset);
    if (frame->type == WIRE_ACK)
        return wire_write_ack(place, &frame->ack);

    *place = (uint8_t)frame->type;
    uint8_t *body = place + WIRE_FRAME_HEAD_SIZE;
    uint8_t *end = write_body(body, frame);
    bytes_put(place + 1, (uint64_t)(end - body), 2);
    return end;
}

static void read_ack(const uint8_t **place, const uint8_t *end, struct wire_ack *ack)
{
    ack->largest = bytes_take(place, 8);
    ack->delay_us = (uint32_t)bytes_take(place, 4);
    ack->received = bytes_take(place, 8);
    ack->limit = bytes_take(place, 8);
    ack->words = MIN((size_t)(end - *place) / 8, WIRE_ACK_WORDS);
    for (size_t i = 0; i < ack->words; i++)
        ack->seen[i] = bytes_take(place, 8);
}

static void read_body(const uint8_t *place, const uint8_t *end, struct wire_frame *frame)
{
    switch (frame->type) {
    case WIRE_STREAM:
    case WIRE_URGENT:
        frame->offset = bytes_take(&place, 8);
        break;
    case WIRE_ACK:
        read_ack(&place, end, &frame->ack);
        break;
    case WIRE_WANT:
        frame->want.need = bytes_take(&place, 8);
        frame->want.wish = bytes_take(&place, 8);
        frame->want.flags = place < end ? *place : 0;
        break;
    case WIRE_CREDIT:
        frame->limit = bytes_take(&place, 8);
        break;
    case WIRE_ROUTES:
        frame->sequence = (uint32_t)bytes_take(&place, 4);
        break;
    case WIRE_PROBE:
        frame->probe.token = (uint32_t)bytes_take(&place, 4);
        break;
    case WIRE_PROBE_ANSWER:
        frame->probe.token = (uint32_t)bytes_take(&place, 4);
        frame->probe.size = (uint32_t)bytes_take(&place, 4);
        break;
    case WIRE_CLOSE:
        frame->reason = *place++;
        break;
    case WIRE_DOUBT:
        frame->age_ns = bytes_take(&place, 8);
        break;
    case WIRE_FEATURES:
        frame->features = *place++;
        break;
    case WIRE_URGENT_ACK:
        frame->urgent_ack.received = bytes_take(&place, 8);
        frame->urgent_ack.limit = bytes_take(&place, 8);
        frame->urgent_ack.final_end = end - place >= 8 ? bytes_take(&place, 8) : 0;
        break;
    default:
        break;
    }
    frame->bytes = place;
    frame->size = (size_t)(end - place);
}

bool wire_read_frame(const uint8_t **place, const uint8_t *end, struct wire_frame *frame)
{
    size_t left = (size_t)(end - *place);
    uint8_t type = *(*place)++;

    if (type == WIRE_STREAM) {
        if (left < WIRE_STREAM_HEAD_SIZE)
            return false;
    } else {
        if (left < WIRE_FRAME_HEAD_SIZE)
            return false;
        size_t size = bytes_take(place, 2);
        if (size > left - WIRE_FRAME_HEAD_SIZE)
            return false;
        if (type > WIRE_URGENT_ACK)
            type = WIRE_PADDING;
        if (type == 0 || (type > WIRE_DOUBT && type < WIRE_PADDING) || size < fixed_sizes[type])
            return false;
        end = *place + size;
    }

    frame->type = type;
    read_body(*place, end, frame);
    *place = end;
    return true;
}
