/* Packet headers and frames as bytes. docs/wire-format.md is the specification. */
#ifndef OOB_PROTO_WIRE_H
#define OOB_PROTO_WIRE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "oob/proto/bytes.h"

#define WIRE_VERSION 1

/* Sizes in bytes. A header's size includes the tag that comes before it. */
#define WIRE_TAG_SIZE 16
#define WIRE_SALT_SIZE 16
#define WIRE_SHORT_SIZE 29
#define WIRE_LONG_SIZE 86
#define WIRE_FRAME_HEAD_SIZE 3
#define WIRE_STREAM_HEAD_SIZE 9
#define WIRE_MESSAGE_HEAD_SIZE 8
#define WIRE_PACKET_MIN 256 /* every route carries this much */

/* Stream bytes that a sender may have ahead of what its peer has consumed, without asking. */
#define WIRE_FREE_WINDOW ((uint64_t)32 * 1024)

/* The same for the urgent stream, which cannot ask for more; and its largest message. */
#define WIRE_URGENT_WINDOW ((uint64_t)16 * 1024)
#define WIRE_URGENT_MAX 4096

#define WIRE_ACK_FIXED_SIZE 28 /* of its body, before the words */
#define WIRE_ACK_WORDS 4

enum wire_kind {
    WIRE_SHORT = 1, /* of a connection that both sides know */
    WIRE_LONG = 2,  /* of a connection, and readable without any state */
    WIRE_HELLO = 3, /* this and the next three belong to no connection */
    WIRE_HELLO_ANSWER = 4,
    WIRE_RESET = 5,
    WIRE_CHALLENGE = 6,
    WIRE_SHORT_AES = 7 /* as WIRE_SHORT, sealed with AES-GCM */
};

struct wire_header {
    enum wire_kind kind;
    bool encrypted;
    uint32_t slot; /* short: the receiver's name for the connection; long: the sender's */
    uint64_t number;

    /* Not in a short header. */
    bool initiator;
    uint64_t sender, receiver; /* incarnations */
    uint64_t serial;           /* of the sender's half of the connection */
    uint64_t echo;             /* the receiver's serial, or 0 before it is known */
    uint64_t epoch;            /* from the receiver's latest challenge */
    uint8_t salt[WIRE_SALT_SIZE];
};

enum wire_frame_type {
    WIRE_STREAM = 1,
    WIRE_ACK = 2,
    WIRE_PING = 3,
    WIRE_WANT = 4,
    WIRE_CREDIT = 5,
    WIRE_ROUTES = 6,
    WIRE_PROBE = 7,
    WIRE_PROBE_ANSWER = 8,
    WIRE_CLOSE = 9,
    WIRE_DOUBT = 10,
    WIRE_PADDING = 128, /* this and all above are skipped by a reader that does not know them */
    WIRE_FEATURES = 129,
    WIRE_URGENT = 130,
    WIRE_URGENT_ACK = 131
};

/* The sender of a WANT frame is shutting down, so its wish will not grow. */
#define WIRE_WANT_FINAL 1

/* What the sender of a FEATURES frame can take. */
enum wire_feature {
    WIRE_FEATURE_URGENT = 1,
    WIRE_FEATURE_AES = 2
};

enum wire_close_reason {
    WIRE_CLOSE_NORMAL = 0,
    WIRE_CLOSE_TIMED_OUT = 1,
    WIRE_CLOSE_PROTOCOL = 2,
    WIRE_CLOSE_TOO_LARGE = 3,
    WIRE_CLOSE_NO_MEMORY = 4
};

struct wire_ack {
    uint64_t largest;  /* packet number */
    uint32_t delay_us; /* since that packet came */
    uint64_t received; /* stream bytes without a gap */
    uint64_t limit;    /* the stream may go up to here */
    size_t words;
    uint64_t seen[WIRE_ACK_WORDS]; /* bit i: packet `largest - i` came */
};

struct wire_frame {
    enum wire_frame_type type;
    union {
        struct wire_ack ack;
        struct {
            uint64_t need, wish;
            uint8_t flags; /* WIRE_WANT_FINAL, and later releases' */
        } want;
        struct {
            uint32_t token, size; /* size: in an answer only */
        } probe;
        struct {
            uint64_t received, limit;
            uint64_t final_end; /* of the sender's own urgent stream, in a shutdown; or 0 */
        } urgent_ack;
        uint8_t features;  /* enum wire_feature */
        uint64_t offset;   /* STREAM, URGENT */
        uint64_t limit;    /* CREDIT */
        uint32_t sequence; /* ROUTES */
        uint8_t reason;    /* CLOSE */
        uint64_t age_ns;   /* DOUBT */
    };

    /* STREAM, URGENT: the data. ROUTES, PROBE: addresses, which mean nothing at this layer. PADDING
     * has only a size. */
    const uint8_t *bytes;
    size_t size;
};

static inline bool wire_is_short(enum wire_kind kind)
{
    return kind == WIRE_SHORT || kind == WIRE_SHORT_AES;
}

static inline size_t wire_header_size(enum wire_kind kind)
{
    return wire_is_short(kind) ? WIRE_SHORT_SIZE : WIRE_LONG_SIZE;
}

/* Writes a header at the start of a packet, leaving the tag's place alone. */
void wire_write_header(uint8_t *packet, const struct wire_header *header);

/* False if the packet is too short, or of an unknown kind or version. */
bool wire_read_header(const uint8_t *packet, size_t size, struct wire_header *header);

/* Returns the place after the frame; the caller has made room. A stream frame's data is not
 * written: it is whatever follows, up to the end of the packet. */
uint8_t *wire_write_frame(uint8_t *place, const struct wire_frame *frame);

/* The same for the two frames that nearly every packet has. */
static inline uint8_t *wire_write_ack(uint8_t *place, const struct wire_ack *ack)
{
    *place = WIRE_ACK;
    place = bytes_put(place + 1, WIRE_ACK_FIXED_SIZE + 8 * ack->words, 2);
    place = bytes_put(place, ack->largest, 8);
    place = bytes_put(place, ack->delay_us, 4);
    place = bytes_put(place, ack->received, 8);
    place = bytes_put(place, ack->limit, 8);
    for (size_t i = 0; i < ack->words; i++)
        place = bytes_put(place, ack->seen[i], 8);
    return place;
}

static inline uint8_t *wire_write_stream_head(uint8_t *place, uint64_t offset)
{
    *place = WIRE_STREAM;
    return bytes_put(place + 1, offset, 8);
}

/* Reads the frame at `*place`, which is before `end`, and moves past it. An unknown extension reads
 * as padding. False if the frame is cut short, or unknown and not to be skipped. */
bool wire_read_frame(const uint8_t **place, const uint8_t *end, struct wire_frame *frame);

#endif
