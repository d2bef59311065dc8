#include "runtime/wireup/names.h"

#include <stdlib.h>

#include "runtime/util/memory.h"
#include "runtime/wireup/messages.h"

void names_add(struct names_request *request, const char *prefix, const char *name,
               const void *value, size_t size)
{
    char *whole = memory_format("%s%s", prefix, name);
    fields_put_text(&request->names, whole);
    fields_put_bytes(&request->names, value, size);
    free(whole);
}

json_int_t names_ask(struct rpc *rpc, struct names_request *request, rpc_callback *callback,
                     void *context)
{
    struct fields names = request->names;
    request->names = (struct fields){0};

    json_t *head = memory_check(json_pack(
        "{si si sb sb si}", "action", (int)request->action, "rank", (int)request->rank, "once",
        request->once, "own_job_only", request->own_job_only, "awaited", (int)request->awaited));
    json_int_t call =
        rpc_call(rpc, CHANNEL_ROOT,
                 &(struct message){
                     .kind = WIREUP_NAMES, .head = head, .data = names.data, .size = names.size},
                 callback, context);
    free(names.data);
    return call;
}

/* On the lane of the call, which it therefore cannot overtake. */
void names_give_up(struct channel *channel, json_int_t call)
{
    json_t *head = memory_check(json_pack("{sI}", "request", call));
    channel_send(channel, CHANNEL_ROOT,
                 &(struct message){.kind = WIREUP_GIVE_UP, .lane = LANE_WIREUP, .head = head});
}
