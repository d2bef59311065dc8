/* Which of the tree's hosts a channel has, and in what order. A host's place in that order is its
 * "number" on the channel. Consecutive hosts are kept as one run. */
#ifndef RUNTIME_OVERLAY_HOSTMAP_H
#define RUNTIME_OVERLAY_HOSTMAP_H

#include <stdbool.h>
#include <stddef.h>

#include <jansson.h>

#include "runtime/util/span.h"

struct hostmap_run {
    int number; /* of its first host */
    struct span hosts;
};

struct hostmap {
    struct hostmap_run *runs;
    size_t run_count;
    int count; /* of hosts */
};

void hostmap_add(struct hostmap *map, struct span hosts);
void hostmap_clear(struct hostmap *map);

/* `number` must be on the map. */
int hostmap_host(const struct hostmap *map, int number);

/* Negative for a host that is not on the map. */
int hostmap_number(const struct hostmap *map, int host);

bool hostmap_overlaps(const struct hostmap *map, struct span hosts);

/* Takes from the front of `numbers`, which must be on the map and not empty, as many as are
 * consecutive hosts, and returns those hosts. */
struct span hostmap_take(const struct hostmap *map, struct span *numbers);

json_t *hostmap_pack(const struct hostmap *map);

/* Adds to the map. False if the array is malformed or names a host from `host_count` on. */
bool hostmap_unpack(struct hostmap *map, json_t *array, int host_count);

#endif
