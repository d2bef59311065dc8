/* The calls of channel.h, and the handlers that every backend keeps alike. */
#include "runtime/overlay/channel_backend.h"

#include <stdlib.h>
#include <string.h>

#include <utlist.h>

#include "runtime/util/memory.h"

static struct channel_handler *find_handler(const struct channel *channel, const char *kind)
{
    struct channel_handler *handler = channel->handlers;

    while (handler && strcmp(handler->kind, kind) != 0)
        handler = handler->next;
    return handler;
}

void channel_handle(struct channel *channel, const char *kind, message_handler *handler,
                    void *context)
{
    struct channel_handler *entry = find_handler(channel, kind);

    if (!entry) {
        entry = memory_new(1, sizeof *entry);
        entry->kind = kind;
        LL_PREPEND(channel->handlers, entry);
    }
    entry->handle = handler;
    entry->context = context;
}

void channel_handle_rest(struct channel *channel, message_handler *handler, void *context)
{
    channel->rest = (struct channel_handler){.handle = handler, .context = context};
}

bool channel_deliver(struct channel *channel, const struct message *message)
{
    const struct channel_handler *handler = find_handler(channel, message->kind);

    if (!handler || !handler->handle)
        handler = &channel->rest;
    return !handler->handle || handler->handle(handler->context, message);
}

void channel_on_room(struct channel *channel, enum lane lane, void (*room)(void *), void *context)
{
    channel->room[lane].call = room;
    channel->room[lane].context = context;
}

void channel_offer_room(struct channel *channel, enum lane lane)
{
    if (channel->room[lane].call)
        channel->room[lane].call(channel->room[lane].context);
}

void channel_clear(struct channel *channel)
{
    struct channel_handler *handler;
    struct channel_handler *next;

    LL_FOREACH_SAFE (channel->handlers, handler, next)
        free(handler);
    channel->handlers = NULL;
    channel->rest = (struct channel_handler){0};
    memset(channel->room, 0, sizeof channel->room);
}

void channel_send(struct channel *channel, int target, const struct message *message)
{
    channel->backend->send(channel, target, message, false);
}

void channel_lend(struct channel *channel, int target, const struct message *message)
{
    channel->backend->send(channel, target, message, true);
}

bool channel_has_room(const struct channel *channel, int target, enum lane lane)
{
    return channel->backend->has_room(channel, target, lane);
}

void channel_hold(struct channel *channel, enum lane lane, bool held)
{
    channel->backend->hold(channel, lane, held);
}

void channel_gather(struct channel *channel, const char *id, const struct span *members,
                    size_t member_count, const struct message *message)
{
    channel->backend->gather(channel, id, members, member_count, message);
}

void channel_close(struct channel *channel)
{
    channel->backend->close(channel);
}

int channel_self(const struct channel *channel)
{
    return channel->self;
}

const char *channel_name(const struct channel *channel)
{
    return channel->name;
}

int channel_host_count(const struct channel *channel)
{
    return channel->host_count;
}
