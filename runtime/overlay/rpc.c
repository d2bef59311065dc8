#include "runtime/overlay/rpc.h"

#include <stdlib.h>

#include "runtime/util/memory.h"
#include "runtime/util/table.h"

struct call {
    json_int_t id;
    rpc_callback *callback;
    void *context;
    UT_hash_handle hh;
};

struct rpc {
    struct channel *channel;
    const char *response_kind;
    enum lane lane;
    struct call *calls;
    json_int_t last_id;
};

static bool on_response(void *context, const struct message *message)
{
    struct rpc *rpc = context;
    json_int_t id;
    int ok;
    if (json_unpack(message->head, "{sIsb}", "request", &id, "ok", &ok) != 0)
        return false;

    struct call *call;
    HASH_FIND(hh, rpc->calls, &id, sizeof id, call);
    if (!call)
        return false;

    HASH_DEL(rpc->calls, call);
    call->callback(call->context, &(struct rpc_response){ok != 0, message->data, message->size});
    free(call);
    return true;
}

struct rpc *rpc_new(struct channel *channel, const char *response_kind, enum lane lane)
{
    struct rpc *rpc = memory_new(1, sizeof *rpc);
    *rpc = (struct rpc){.channel = channel, .response_kind = response_kind, .lane = lane};
    channel_handle(channel, response_kind, on_response, rpc);
    return rpc;
}

static void abandon(struct call *call)
{
    call->callback(call->context, NULL);
    free(call);
}

void rpc_free(struct rpc *rpc)
{
    channel_handle(rpc->channel, rpc->response_kind, NULL, NULL);
    TABLE_CLEAR(rpc->calls, abandon);
    free(rpc);
}

json_int_t rpc_call(struct rpc *rpc, int target, const struct message *request,
                    rpc_callback *callback, void *context)
{
    json_int_t id = ++rpc->last_id;
    struct call *call = memory_new(1, sizeof *call);
    *call = (struct call){.id = id, .callback = callback, .context = context};
    HASH_ADD(hh, rpc->calls, id, sizeof call->id, call);

    struct message message = *request;
    message.lane = rpc->lane;
    message.head = request->head ? request->head : json_object();
    if (json_object_set_new(message.head, "request", json_integer(id)) != 0)
        memory_exhausted();
    channel_send(rpc->channel, target, &message);
    return id;
}

bool rpc_request_read(struct rpc_request *request, const struct message *message)
{
    request->source = message->source;
    return json_unpack(message->head, "{sI}", "request", &request->id) == 0;
}

void rpc_respond(struct rpc *rpc, const struct rpc_request *request,
                 const struct rpc_response *response)
{
    json_t *head = memory_check(json_pack("{sIsb}", "request", request->id, "ok", response->ok));
    channel_send(rpc->channel, request->source,
                 &(struct message){.kind = rpc->response_kind,
                                   .lane = rpc->lane,
                                   .head = head,
                                   .data = response->data,
                                   .size = response->size});
}
