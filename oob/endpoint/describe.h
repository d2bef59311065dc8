/* A peer and its routes in words, for reports and for oob_list_routes(). */
#ifndef OOB_ENDPOINT_DESCRIBE_H
#define OOB_ENDPOINT_DESCRIBE_H

#include "oob/endpoint/state.h"

#define DESCRIPTION_MAX 4096 /* bytes; a longer one is cut */

void describe_peer(const struct peer *peer, char name[DESCRIPTION_MAX]);

/* A line for each route. */
void describe_routes(const struct peer *peer, char text[DESCRIPTION_MAX]);

#endif
