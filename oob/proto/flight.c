#include "oob/proto/flight.h"

#include <stdlib.h>

#define RING_FIRST 16    /* a power of two */
#define RING_MAX 4096    /* far above the congestion window */
#define REORDERING_MAX 3 /* packets */

/* A full queue also drops large packets and lets small ones by, so it must not pass for a narrow
 * path. But it does so only for a while. */
#define ROUNDS_A_STRIKE 2
#define ROUNDS_A_STRIKE_IN_A_QUEUE 6

static struct sent_packet *packet_at(const struct flight *flight, uint32_t index)
{
    return &flight->ring[(flight->first + index) & (flight->capacity - 1)];
}

bool flight_init(struct flight *flight, uint64_t received)
{
    *flight = (struct flight){.capacity = RING_FIRST, .received = received, .loss_at = NEVER};
    congestion_start(&flight->congestion);
    flight->ring = malloc(RING_FIRST * sizeof *flight->ring);
    return flight->ring;
}

void flight_free(struct flight *flight)
{
    free(flight->ring);
}

size_t flight_grow(struct flight *flight, size_t packets)
{
    while (flight->count + packets > flight->capacity && flight->capacity < RING_MAX) {
        struct sent_packet *ring = malloc(sizeof *ring * flight->capacity * 2);

        if (!ring)
            break;
        for (uint32_t i = 0; i < flight->count; i++)
            ring[i] = *packet_at(flight, i);
        free(flight->ring);
        flight->ring = ring;
        flight->first = 0;
        flight->capacity *= 2;
    }
    return MIN(packets, flight->capacity - flight->count);
}

void flight_add(struct flight *flight, const struct sent_packet *packet)
{
    *packet_at(flight, flight->count++) = *packet;
    flight->with_data += packet->length > 0;
    if (flight->congestion.is_congested)
        congestion_pace(&flight->congestion, packet->length > 0, packet->sent_at);
}

static void settle(struct flight *flight, struct sent_packet *packet)
{
    packet->settled = true;
    flight->with_data -= packet->length > 0;
}

static void forget_settled(struct flight *flight)
{
    while (flight->count > 0 && packet_at(flight, 0)->settled) {
        flight->first++;
        flight->count--;
    }
}

static bool is_named(const struct wire_ack *ack, uint64_t number)
{
    uint64_t age = ack->largest - number;

    return age < 64 * ack->words && ack->seen[age / 64] >> (age % 64) & 1;
}

static bool data_arrived(const struct flight *flight, const struct sent_packet *packet)
{
    return packet->length > 0 && packet->offset + packet->length <= flight->received;
}

static void sample(struct flight *flight, struct rtt *rtt, uint64_t sent_at, uint64_t ack_delay,
                   uint64_t now)
{
    uint32_t latest_ns = rtt_sample(rtt, now - sent_at, ack_delay);

    if (latest_ns > 0)
        congestion_sample(&flight->congestion, latest_ns, rtt->smoothed_ns, sent_at);
}

void flight_acknowledge(struct flight *flight, const struct wire_ack *ack, struct rtt *rtt,
                        uint64_t now)
{
    uint32_t before = flight->with_data;
    uint16_t largest_size = 0;

    flight->received = MAX(flight->received, ack->received);
    if (flight->lost.count > 0)
        ranges_remove_below(&flight->lost, flight->received);

    for (uint32_t i = 0; i < flight->count && packet_at(flight, i)->number <= ack->largest; i++) {
        struct sent_packet *packet = packet_at(flight, i);

        if (packet->settled)
            continue;
        if (is_named(ack, packet->number))
            flight->newest_acknowledged = MAX(flight->newest_acknowledged, packet->number);
        else if (data_arrived(flight, packet))
            flight->lost_frames |= packet->frames; /* the data may have come in another packet */
        else
            continue;

        settle(flight, packet);
        largest_size = MAX(largest_size, packet->size);
        if (packet->size >= flight->lost_size)
            flight->strikes = flight->lossy_rounds = 0;
        if (packet->number == ack->largest)
            sample(flight, rtt, packet->sent_at, ack->delay_us * MICROSECOND, now);
    }

    forget_settled(flight);
    congestion_acknowledged(&flight->congestion, before - flight->with_data, largest_size, before);
    if (flight->congestion.is_congested)
        congestion_pace(&flight->congestion, 0, now);
}

static void lose(struct flight *flight, struct sent_packet *packet)
{
    settle(flight, packet);
    flight->lost_frames |= packet->frames;
    if (packet->length > 0 && !data_arrived(flight, packet))
        ranges_add(&flight->lost, MAX(packet->offset, flight->received),
                   packet->offset + packet->length);
}

static void suspect_size(struct flight *flight, const struct sent_packet *lost,
                         uint64_t next_number)
{
    if (lost->size <= WIRE_PACKET_MIN)
        return;
    if (lost->number < flight->next_lossy_round) {
        flight->lost_size = MAX(flight->lost_size, lost->size);
        return;
    }

    flight->next_lossy_round = next_number;
    flight->lost_size = lost->size;
    if (++flight->lossy_rounds >= (congestion_is_possible(&flight->congestion)
                                       ? ROUNDS_A_STRIKE_IN_A_QUEUE
                                       : ROUNDS_A_STRIKE)) {
        flight->lossy_rounds = 0;
        flight->strikes += flight->strikes < UINT8_MAX;
    }
}

void flight_detect_losses(struct flight *flight, const struct rtt *rtt, uint64_t next_number,
                          uint64_t now)
{
    flight->loss_at = NEVER;
    if (flight->count == 0)
        return;

    uint64_t delay = rtt_loss_delay(rtt);
    for (uint32_t i = 0; i < flight->count; i++) {
        struct sent_packet *packet = packet_at(flight, i);

        if (packet->number > flight->newest_acknowledged)
            break;
        if (packet->settled)
            continue;
        if (flight->newest_acknowledged - packet->number < REORDERING_MAX &&
            now < packet->sent_at + delay) {
            flight->loss_at = packet->sent_at + delay;
            break;
        }

        lose(flight, packet);
        suspect_size(flight, packet, next_number);

        /* If the size is to blame, further cuts would only slow the finding of that. */
        if (packet->length > 0 && flight->strikes == 0)
            congestion_lost(&flight->congestion, packet->number, next_number, now);
    }
    forget_settled(flight);
}

void flight_lose_all(struct flight *flight)
{
    for (uint32_t i = 0; i < flight->count; i++)
        if (!packet_at(flight, i)->settled)
            lose(flight, packet_at(flight, i));
    flight->count = 0;
    flight->loss_at = NEVER;
}

void flight_forget_path(struct flight *flight)
{
    congestion_start(&flight->congestion);
    flight->strikes = flight->lossy_rounds = 0;
}
