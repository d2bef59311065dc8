/* The answering half of oob-ping: sends echoes back, verifies streams and reports on them. */
#ifndef OOB_TOOLS_PING_RESPONDER_H
#define OOB_TOOLS_PING_RESPONDER_H

#include <stdbool.h>

#include <oob.h>

/* Starts zeroed but for the first two. */
struct responder {
    oob_endpoint *endpoint;
    bool answers; /* false in a client, which only needs its loans ended */
    struct stream *streams;
    struct request *waiting; /* refused for lack of send budget */
};

/* Looks at every event of the endpoint. True if it has taken this one over. */
bool responder_take(struct responder *responder, oob_event *event);

void responder_clear(struct responder *responder);

#endif
