/* The packets that await an acknowledgement, and the verdict on each (RFC 9002 section 6.1). */
#ifndef OOB_PROTO_FLIGHT_H
#define OOB_PROTO_FLIGHT_H

#include "oob/proto/congestion.h"
#include "oob/proto/ranges.h"
#include "oob/proto/rtt.h"
#include "oob/proto/wire.h"

struct sent_packet {
    uint64_t number;
    uint64_t sent_at;
    uint64_t offset; /* of its stream data */
    uint16_t length;
    uint16_t size;  /* of the whole packet */
    uint8_t frames; /* the sender's own marks for what else it must repeat if this is lost */
    bool settled;
};

struct flight {
    struct sent_packet *ring; /* in order of number; the oldest is never settled */
    uint32_t capacity, first, count;
    uint32_t with_data; /* unsettled packets that the congestion window counts */
    struct congestion congestion;

    uint64_t newest_acknowledged; /* packet number */
    uint64_t received;            /* stream bytes that the peer has without a gap */
    uint64_t loss_at;             /* when flight_detect_losses() has more to find, or NEVER */

    /* What was lost, until the sender takes it. */
    struct ranges lost;
    uint8_t lost_frames;

    /* Round trips in a row that lost a large packet while none as large got through. A few of them
     * make a strike, the sign of a narrower path. */
    uint64_t next_lossy_round; /* the first packet number sent since the latest */
    uint16_t lost_size;
    uint8_t lossy_rounds;
    uint8_t strikes;
};

/* False without memory. */
bool flight_init(struct flight *flight, uint64_t received);
void flight_free(struct flight *flight);

/* Makes room for packets, and returns for how many, which may be fewer. */
size_t flight_grow(struct flight *flight, size_t packets);

/* The same, without a call while there is room. */
static inline size_t flight_reserve(struct flight *flight, size_t packets)
{
    return flight->count + packets <= flight->capacity ? packets : flight_grow(flight, packets);
}

void flight_add(struct flight *flight, const struct sent_packet *packet);

/* Settles what an acknowledgement names, and samples the round trip. */
void flight_acknowledge(struct flight *flight, const struct wire_ack *ack, struct rtt *rtt,
                        uint64_t now);

void flight_detect_losses(struct flight *flight, const struct rtt *rtt, uint64_t next_number,
                          uint64_t now);

/* The path or its MTU has changed, so what was learnt of it no longer holds. */
void flight_forget_path(struct flight *flight);

/* Gives up on every packet, without blaming congestion. */
void flight_lose_all(struct flight *flight);

#endif
