/* The ranks that take part in a fence, as spans, so that the whole job is two numbers. */
#ifndef RUNTIME_WIREUP_RANKSET_H
#define RUNTIME_WIREUP_RANKSET_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include <jansson.h>

#include "runtime/plan/rankmap.h"
#include "runtime/util/span.h"

/* All zeros is the empty set. */
struct rankset {
    struct span *spans;
    size_t count;
};

/* Add in any order, then sort, which gives equal sets one form. The other calls need that form. */
void rankset_add(struct rankset *set, uint32_t first, uint32_t count);
void rankset_sort(struct rankset *set);

/* Adds all of `more`, and sorts. */
void rankset_join(struct rankset *set, const struct rankset *more);

/* A new set, of what is in `set` and not in `others`. */
struct rankset rankset_without(const struct rankset *set, const struct rankset *others);

bool rankset_holds(const struct rankset *set, uint32_t rank);
struct rankset rankset_copy(const struct rankset *set);
void rankset_clear(struct rankset *set);

/* The hosts of the ranks, as a set of host numbers. */
struct rankset rankset_hosts(const struct rankset *set, const struct rankmap *map, int host_count);
uint32_t rankset_size(const struct rankset *set);

/* Reading fails unless the JSON is a set in sorted form, not empty, of numbers below `limit`. */
json_t *rankset_to_json(const struct rankset *set);
bool rankset_from_json(struct rankset *set, const json_t *json, uint32_t limit);

#endif
