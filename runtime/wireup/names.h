/* The job's name service, behind MPI_Publish_name and its like. oobrun keeps the one directory. */
#ifndef RUNTIME_WIREUP_NAMES_H
#define RUNTIME_WIREUP_NAMES_H

#include <stddef.h>

#include "runtime/overlay/channel.h"
#include "runtime/wireup/calls.h"

enum names_action {
    NAMES_PUBLISH,      /* refused if the name is taken */
    NAMES_PUBLISH_ONCE, /* the first lookup removes it */
    NAMES_UNPUBLISH,
    NAMES_LOOKUP,
    NAMES_AWAIT /* a lookup that waits for the name */
};

/* On a daemon. Only publishing takes a value, and only a granted lookup gives one.
 * Returns the call's ticket. */
json_int_t names_ask(struct calls *calls, enum names_action action, const char *name,
                     const void *value, size_t size, call_answered *answered, void *context);

/* Has oobrun refuse a lookup that still waits, so that it cannot use up a name later. */
void names_give_up(struct channel *channel, json_int_t ticket);

/* On oobrun. */
struct names;
struct names *names_new(struct channel *channel);
void names_free(struct names *names);

#endif
