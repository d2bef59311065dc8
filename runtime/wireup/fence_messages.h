/* The messages between fence.c and fence_root.c. Only the first two kinds are sent while all ranks
 * arrive promptly. */
#ifndef RUNTIME_WIREUP_FENCE_MESSAGES_H
#define RUNTIME_WIREUP_FENCE_MESSAGES_H

#include <stdbool.h>
#include <stdint.h>

#include <jansson.h>

#include "runtime/wireup/rankset.h"

/* Gathered from the hosts, with their data. The number counts the hosts that are excused. */
#define FENCE_PART "wireup.part"

/* From the root, with all the data. The number is the result's serial. */
#define FENCE_RELEASE "wireup.release"

/* Some rank has waited a while. A host tells the root once a round. */
#define FENCE_WAITING "wireup.waiting"

/* From the root in answer, so that a host whose rank has left can tell that it is needed. */
#define FENCE_WANTED "wireup.wanted"

/* From the root: fences go on without the "host" of its head, which has nothing else. */
#define FENCE_EXCUSE "wireup.excuse"

/* From the root: who has not arrived? The number names the gather that answers. */
#define FENCE_CENSUS "wireup.census"

/* That answer. It has no head, and its data are ranks as 32-bit big-endian numbers. */
#define FENCE_MISSING "wireup.missing"

#define FENCE_ID_LENGTH 32
#define FENCE_ROLL_CALL_ID "00000000000000000000000000000000"

/* With the fence's ranks, this is the head of every message. */
struct fence_head {
    const char *id;   /* a digest of the fence's name and ranks */
    json_int_t round; /* counts the uses of that fence, from 1 */
    json_int_t number;
};

json_t *fence_head_write(const char *id, json_int_t round, const struct rankset *ranks,
                         json_int_t number);

/* The id lives as long as the JSON, and the ranks are for rankset_clear(). */
bool fence_head_read(json_t *json, uint32_t job_size, struct fence_head *head,
                     struct rankset *ranks);

#endif
