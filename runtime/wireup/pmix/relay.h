/* A port on 127.0.0.1 whose connections are passed on to another port, which need not be open
 * before the first of them comes. */
#ifndef RUNTIME_WIREUP_PMIX_RELAY_H
#define RUNTIME_WIREUP_PMIX_RELAY_H

#include <stdint.h>

#include <ev.h>

struct relay;

struct relay_events {
    void *context;

    /* The port to pass a new connection on to, or 0 to take no more of them. */
    uint16_t (*target)(void *context);

    /* A connection could not be passed on, and no more are taken. */
    void (*failed)(void *context, int error);
};

/* NULL with errno. */
struct relay *relay_new(struct ev_loop *loop, const struct relay_events *events);
uint16_t relay_port(const struct relay *relay);
void relay_free(struct relay *relay);

#endif
