/* The key file that oob-ping's two ends share. */
#ifndef OOB_TOOLS_PING_KEY_H
#define OOB_TOOLS_PING_KEY_H

#include <limits.h>
#include <stdbool.h>

#include "oob/tools/ping/options.h"

struct key_origin {
    char path[PATH_MAX];
    bool is_new; /* made by this run, so no running server can have it */
};

/* Gives the options' configuration its key. The default file is made on first use; a named one
 * only by a server, since a client's new key could match no server's. Exits with a report on
 * failure. */
void key_load(const struct ping_options *options, struct key_origin *origin);

#endif
