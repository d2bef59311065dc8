/* How connections begin, and the packets that belong to none: hello, reset and challenge. */
#ifndef OOB_PROTO_OPENING_H
#define OOB_PROTO_OPENING_H

#include "oob/proto/connection.h"

enum opening_verdict {
    OPENING_BELONGS,  /* to the connection as it is */
    OPENING_BINDS,    /* it is the first from the peer: make a connection if there is none */
    OPENING_REPLACES, /* the peer has started again: end the connection, and judge again */
    OPENING_STALE,    /* answer with a reset */
    OPENING_UNPROVEN  /* answer with a challenge */
};

/* Judges an authentic packet of kind WIRE_LONG. `connection` is ours with its sender, or NULL. */
enum opening_verdict opening_judge(const struct protocol *protocol,
                                   const struct connection *connection,
                                   const struct wire_header *header);

/* Ties a connection to the peer's half, whose packets `key` opens. */
void opening_bind(struct connection *connection, const struct wire_header *header,
                  const struct seal_key *key);

/* Write a packet, and return its size. `challenge` is random, and comes back as the echo. */
size_t opening_write_hello(const struct protocol *protocol, uint32_t slot, uint64_t challenge,
                           uint8_t packet[WIRE_LONG_SIZE]);
size_t opening_write_hello_answer(const struct protocol *protocol, const struct wire_header *hello,
                                  const struct wire_frame *routes, uint8_t *packet);
size_t opening_write_refusal(const struct protocol *protocol, enum opening_verdict verdict,
                             const struct wire_header *refused, uint64_t now,
                             uint8_t packet[WIRE_PACKET_MIN]);

/* Takes an authentic reset or challenge from the connection's peer. */
enum connection_end opening_take_refusal(struct connection *connection,
                                         const struct wire_header *header, const uint8_t *packet,
                                         size_t size, uint64_t now);

#endif
