/* The hosts of a job, in the order of their first mention, each once.
 *
 * Names and users hold only letters, digits and "._-:%", and never start with one of "-.%", so they
 * are safe as arguments and in shell commands. */
#ifndef RUNTIME_HOSTS_HOSTLIST_H
#define RUNTIME_HOSTS_HOSTLIST_H

#include <stdbool.h>
#include <stdint.h>

#include "runtime/hosts/shape.h"
#include "runtime/util/span.h"

#define RANKS_MAX 16777216U
#define HOST_NAME_LENGTH_MAX 255U
#define HOST_NONE UINT32_MAX

struct host {
    char *name;
    char *user;         /* for ssh, or NULL */
    uint16_t port;      /* for ssh, or 0 */
    uint32_t slots;     /* ranks that it takes before the next host has its turn */
    uint32_t max_slots; /* ranks that it takes at most, or 0 for no limit */
    bool slots_given;   /* a number was written, as opposed to the bare name */
    bool slots_open;    /* neither the user nor a scheduler has said how many it has */
    bool stands_in;     /* it is this host, in place of a list that nobody gave */
    char *binding;      /* what its line says in place of --bind-to, or NULL */
    struct host_shape shape;
    uint32_t placed; /* ranks so far; kept only in a plan's hosts, while it is made */
};

/* Mentions of one host in a row. */
struct host_turn {
    uint32_t host;
    uint32_t slots;
    uint32_t mentions;
};

/* All zeros is the empty list. */
struct hostlist {
    struct host *hosts;
    uint32_t count;
    struct host_turn *turns; /* the order of the mentions, where it is kept */
    uint32_t turn_count;
    struct host_entry *index; /* private */
};

/* Appends a copy of a host whose name is not yet in the list, and returns its number. */
uint32_t hostlist_append(struct hostlist *list, const struct host *host);

/* The number of the host with that name, or HOST_NONE. The first call builds an index. */
uint32_t hostlist_find(struct hostlist *list, const char *name);

bool hostlist_has_slot(const struct hostlist *list);
void hostlist_add_turn(struct hostlist *list, uint32_t host, uint32_t slots);

void hostlist_clear(struct hostlist *list);

bool host_word_is_safe(const char *word);

#endif
