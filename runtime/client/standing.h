/* `oob start` as the owner of an instance: it runs a command once the daemons are up, and stops
 * them when that and its jobs have ended. */
#ifndef RUNTIME_CLIENT_STANDING_H
#define RUNTIME_CLIENT_STANDING_H

#include "runtime/client/session.h"

struct standing_settings {
    struct session *session;
    pid_t root;
    const char *path;     /* of the instance's socket */
    char *const *command; /* NULL for the user's shell */
    bool keep_going;      /* without the hosts that do not start */
};

/* Returns the exit status. The loop must be libev's default one. */
int standing_run(struct ev_loop *loop, const struct standing_settings *settings);

#endif
