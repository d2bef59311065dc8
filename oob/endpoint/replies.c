#include "oob/endpoint/replies.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include <utlist.h>

#define REPLIES_MAX 64

struct reply {
    struct reply *prev, *next;
    struct link_route route;
    size_t size;
    uint8_t bytes[];
};

static void drop_reply(struct reply_queue *queue, struct reply *reply)
{
    DL_DELETE(queue->first, reply);
    queue->count--;
    free(reply);
}

int replies_send(struct reply_queue *queue, struct link_set *links, const struct link_route *route,
                 const uint8_t *bytes, size_t size)
{
    int room = links_room(links, route);

    if (room != 0)
        return room > 0 ? links_send_one(links, route, bytes, size) : -room;

    struct reply *reply = malloc(sizeof *reply + size);
    if (!reply)
        return ENOMEM;
    *reply = (struct reply){.route = *route, .size = size};
    memcpy(reply->bytes, bytes, size);
    DL_APPEND(queue->first, reply);
    if (++queue->count > REPLIES_MAX)
        drop_reply(queue, queue->first);
    return 0;
}

void replies_retry(struct reply_queue *queue, struct link_set *links)
{
    struct reply *reply;
    struct reply *next;

    queue->may_go = false;
    DL_FOREACH_SAFE (queue->first, reply, next) {
        int room = links_room(links, &reply->route);

        if (room > 0)
            links_send_one(links, &reply->route, reply->bytes, reply->size);
        if (room != 0)
            drop_reply(queue, reply);
    }
}

void replies_free(struct reply_queue *queue)
{
    while (queue->first)
        drop_reply(queue, queue->first);
}
