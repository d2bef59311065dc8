/* The key file that oob-ping's two ends share. */
#ifndef OOB_TOOLS_PING_KEY_H
#define OOB_TOOLS_PING_KEY_H

#include <limits.h>
#include <stdbool.h>

#include <oob.h>

struct key_origin {
    char path[PATH_MAX];
    bool is_new; /* made by this run, so no running server can have it */
};

/* Gives `config` the key in `path`, or with NULL the user's default key, which is made on first
 * use. Exits with a report on failure. */
void key_load(oob_config *config, const char *path, struct key_origin *origin);

#endif
