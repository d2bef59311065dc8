/* A tree's frames on a liboob endpoint, driven by libev. */
#ifndef RUNTIME_BOOTSTRAP_CARRIER_H
#define RUNTIME_BOOTSTRAP_CARRIER_H

#include <stdbool.h>

#include <ev.h>
#include <oob.h>

#include "runtime/bootstrap/ticket.h"
#include "runtime/overlay/transport.h"

struct carrier {
    oob_endpoint *endpoint;

    /* Called for every event but OOB_EVENT_SENT. */
    void (*heard)(void *context, const oob_event *event);
    void *context;

    struct ev_loop *loop;
    ev_io work;
    struct loan *loans;
};

/* Opens the endpoint with the ticket's key and options. Set `heard` and `context` first. */
bool carrier_open(struct carrier *carrier, struct ev_loop *loop, const struct ticket *ticket,
                  oob_error **error);

/* False if the frame must wait for OOB_EVENT_WRITABLE. */
bool carrier_send(struct carrier *carrier, tree_peer peer, const struct tree_frame *frame);

/* All of the endpoint's counters, as a new object. */
json_t *carrier_counters(const struct carrier *carrier);

/* Accepts a carrier that is not open. */
void carrier_close(struct carrier *carrier);

#endif
