/* What carries a channel: the overlay, or a socket to the process that is on the overlay. */
#ifndef RUNTIME_OVERLAY_CHANNEL_BACKEND_H
#define RUNTIME_OVERLAY_CHANNEL_BACKEND_H

#include "runtime/overlay/channel.h"

/* Each stands behind the call of channel.h with its name. */
struct channel_backend {
    void (*send)(struct channel *channel, int target, const struct message *message, bool lend);
    bool (*has_room)(const struct channel *channel, int target, enum lane lane);
    void (*hold)(struct channel *channel, enum lane lane, bool held);
    void (*gather)(struct channel *channel, const char *id, const struct span *members,
                   size_t member_count, const struct message *message);
    void (*close)(struct channel *channel);
};

struct channel_handler {
    const char *kind;
    message_handler *handle;
    void *context;
    struct channel_handler *next;
};

/* A backend puts this first in a struct of its own, and sets the first four fields. */
struct channel {
    const struct channel_backend *backend;
    int self;
    int host_count;
    const char *name;

    struct channel_handler *handlers;
    struct channel_handler rest;
    struct {
        void (*call)(void *context);
        void *context;
    } room[LANES];
};

/* Calls the message's handler, and returns false if that finds it malformed. */
bool channel_deliver(struct channel *channel, const struct message *message);

/* Calls the lane's room callback. */
void channel_offer_room(struct channel *channel, enum lane lane);

/* Forgets every handler and callback. */
void channel_clear(struct channel *channel);

#endif
