/* Questions from a daemon to one other node of the tree, each matched with its answer. */
#ifndef RUNTIME_WIREUP_CALLS_H
#define RUNTIME_WIREUP_CALLS_H

#include <stdbool.h>
#include <stddef.h>

#include "runtime/overlay/channel.h"

struct calls;

struct calls *calls_new(struct channel *channel);
void calls_free(struct calls *calls);

/* It lives until the callback returns. */
struct call_answer {
    bool granted;
    const void *data;
    size_t size;
};

/* Called once. `answer` is NULL if the calls are freed first. */
typedef void call_answered(void *context, const struct call_answer *answer);

/* Sends a message of `kind` with the data, and a head that call_read() understands.
 * Returns the call's ticket. */
json_int_t calls_ask(struct calls *calls, int target, const char *kind, int argument,
                     const void *data, size_t size, call_answered *answered, void *context);

/* A question as the other node sees it. It may be kept and answered later. */
struct call {
    int source;
    json_int_t ticket;
    int argument;
};

bool call_read(struct call *call, const struct message *message);
void call_answer(const struct call *call, struct channel *channel,
                 const struct call_answer *answer);

#endif
