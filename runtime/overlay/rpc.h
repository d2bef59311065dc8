/* Requests from one end of a channel to another, each matched with its response. Both ends have a
 * `struct rpc` with the same kind and lane. A request to a host that is lost is never answered. */
#ifndef RUNTIME_OVERLAY_RPC_H
#define RUNTIME_OVERLAY_RPC_H

#include "runtime/overlay/channel.h"

struct rpc;

/* Responses are messages of `response_kind`, which must outlive the channel. */
struct rpc *rpc_new(struct channel *channel, const char *response_kind, enum lane lane);
void rpc_free(struct rpc *rpc);

struct rpc_response {
    bool ok;
    const void *data;
    size_t size;
};

/* Called once. The response lives until it returns, and is NULL if the rpc is freed first. */
typedef void rpc_callback(void *context, const struct rpc_response *response);

/* Sends the request on the rpc's lane, with "request" added to its head. Returns that number. */
json_int_t rpc_call(struct rpc *rpc, int target, const struct message *request,
                    rpc_callback *callback, void *context);

/* A request as its handler sees it. It may be kept and answered later. */
struct rpc_request {
    int source;
    json_int_t id;
};

bool rpc_request_read(struct rpc_request *request, const struct message *message);
void rpc_respond(struct rpc *rpc, const struct rpc_request *request,
                 const struct rpc_response *response);

#endif
