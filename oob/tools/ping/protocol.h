/* What oob-ping's two ends say to each other. All of it but the payload fits in a message's tag,
 * so a message can have any size, 0 included. */
#ifndef OOB_TOOLS_PING_PROTOCOL_H
#define OOB_TOOLS_PING_PROTOCOL_H

#include <stdint.h>
#include <sys/uio.h>

#include <oob.h>

#define TAG_KIND 0xe0000000U
#define TAG_ECHO 0x20000000U        /* a payload to send back */
#define TAG_ECHO_REPLY 0x40000000U  /* that payload, with the same sequence number */
#define TAG_STREAM 0x60000000U      /* a payload to verify and count; numbered from 0 */
#define TAG_TALLY 0x80000000U       /* asks for a struct tally */
#define TAG_TALLY_REPLY 0xa0000000U /* that tally, with the same sequence number */

#define TAG_ENCRYPTED 0x10000000U
#define TAG_SEQUENCE 0x0fffffffU

/* Big-endian on the wire. Later versions may append to it. */
struct tally {
    uint64_t streamed;    /* messages from the asker, intact and in order */
    uint64_t damaged;     /* the others */
    uint64_t retransmits; /* by the answering endpoint, to anyone */
};

/* Up to this size, copying a payload is cheaper than the event that ends a loan. */
#define PAYLOAD_COPY_MAX_BYTES 512

/* Sends a payload; one above PAYLOAD_COPY_MAX_BYTES is lent until OOB_EVENT_SENT. */
static inline int send_payload(oob_endpoint *endpoint, oob_peer peer, uint32_t tag,
                               const void *data, size_t size, void *context)
{
    unsigned flags = tag & TAG_ENCRYPTED ? OOB_ENCRYPT : 0;
    const struct iovec piece = {.iov_base = (void *)data, .iov_len = size};

    if (size <= PAYLOAD_COPY_MAX_BYTES)
        return oob_send(endpoint, peer, tag, data, size, flags);
    return oob_sendv(endpoint, peer, tag, &piece, 1, flags, context);
}

#endif
