/* Single packets that are never repeated, such as probes, their answers and farewells. A few of
 * them may wait for a link that has no room. */
#ifndef OOB_ENDPOINT_REPLIES_H
#define OOB_ENDPOINT_REPLIES_H

#include "oob/endpoint/links.h"

struct reply_queue {
    struct reply *first;
    size_t count;
    bool may_go; /* a link has become writable */
};

/* Sends a packet, or keeps a copy. Returns 0, or an errno if it is known to be lost. */
int replies_send(struct reply_queue *queue, struct link_set *links, const struct link_route *route,
                 const uint8_t *bytes, size_t size);

/* Sends the copies for which there is room now. */
void replies_retry(struct reply_queue *queue, struct link_set *links);

void replies_free(struct reply_queue *queue);

#endif
