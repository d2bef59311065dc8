/* The data of MESSAGE_STACKS: a line of JSON for each different stack.
 *
 *     {"ranks": [0, 1, 3], "host": "h2", "where": "PMPI_Barrier", "note": "stopped",
 *      "frames": ["PMPI_Barrier", "exchange", "main"]}
 *
 * `host` is null if the ranks are on several, and `note` if there is nothing unusual. The frames
 * begin with the innermost. `where` is the one that says most, or null if there are none. */
#ifndef RUNTIME_MESSAGES_STACKS_H
#define RUNTIME_MESSAGES_STACKS_H

#include <stddef.h>

#include <jansson.h>

/* A new array with one object for each different stack, the commonest first and its ranks in
 * order. Rows that are malformed are left out. Takes the array's reference. */
json_t *stacks_unite(json_t *rows);

/* The same, from lines. */
json_t *stacks_read(const char *lines, size_t size);

/* The same as lines again, for free(). It is a tree_merge, and needs no context. */
void *stacks_merge(void *context, const void *lines, size_t size, size_t *merged_size);

#endif
