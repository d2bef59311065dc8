/* The root of an instance: the process that starts the daemons, runs the manager and takes clients.
 *
 * It is apart from the command that started it, and has no terminal. So that command can be stopped
 * for any length of time, and if it is killed, the root stops the daemons. */
#ifndef RUNTIME_DAEMON_ROOT_H
#define RUNTIME_DAEMON_ROOT_H

#include "runtime/bootstrap/node.h"

struct root_settings {
    struct node_settings node; /* its `hosts` is not read */

    /* All of the instance's hosts, and which of them get a daemon at once, in the tree's order. */
    const struct hostlist *hosts;
    const uint32_t *started;
    uint32_t started_count;

    /* As in struct manager_settings. */
    bool standing;
    bool single_job;
    json_t *options;

    /* From listener_open(); or -1 and NULL. */
    int listener;
    const char *path;
};

/* Forks the root, which starts nothing until its first message. Gives the owner's socket, or -1
 * with errno. The caller has libev's default loop, with no watcher yet, and no other thread. */
int root_fork(const struct root_settings *settings, pid_t *process);

#endif
