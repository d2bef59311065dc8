/* Finds out why a target gives no first answer, from what the network says about each route. */
#ifndef OOB_TOOLS_PING_INQUIRY_H
#define OOB_TOOLS_PING_INQUIRY_H

#include <jansson.h>

#include "oob/tools/ping/knock.h"
#include "oob/tools/ping/session.h"

#define INQUIRY_KNOCKS_MAX 16 /* on the best UDP routes */

struct inquiry {
    struct session *session;
    oob_peer peer;
    json_t *routes; /* as they were last listed */
    double began_at;
    double due_at; /* of the next step; INFINITY once something has answered */

    /* In the order of the UDP routes, which stays as it is while nothing answers. */
    struct knock knocks[INQUIRY_KNOCKS_MAX];
    size_t knock_count;
};

void inquiry_begin(struct inquiry *inquiry, struct session *session, oob_peer peer);

/* Call it at `due_at`. True if the cause is known, and further waiting is of no use. */
bool inquiry_step(struct inquiry *inquiry);

/* The finding that says most. `*routes` gets a line for each route, for free(). It may end the
 * connection, and take two seconds more. */
enum finding inquiry_conclude(struct inquiry *inquiry, char **routes);

void inquiry_end(struct inquiry *inquiry);

#endif
