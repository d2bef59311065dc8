/* A daemon's shells: one for each family of jobs, and one kept ready. If a shell is killed, this
 * cleans up in its place. */
#ifndef RUNTIME_DAEMON_SHELLS_H
#define RUNTIME_DAEMON_SHELLS_H

#include "runtime/bootstrap/node.h"
#include "runtime/messages/job.h"

struct shells;
struct shell_process;

/* A shell that has been forked, and the daemon's end of its socket. */
struct first_shell {
    pid_t process;
    int socket;

    /* What the daemon had below it before that, as from a login script. It is never killed. */
    pid_t *inherited;
    size_t inherited_count;
};

struct shells_events {
    /* A shell has died with jobs. Close their relays, and forget it after `swept`. */
    void (*lost)(void *context, struct shell_process *shell, const char *cause);

    /* All that it left behind is gone. */
    void (*swept)(void *context, struct shell_process *shell);

    void *context;
};

struct shells *shells_new(struct ev_loop *loop, struct node *node, struct first_shell first,
                          const struct shells_events *events);

/* The shell of that family, or another for it, with one more job counted. NULL with errno. */
struct shell_process *shells_take(struct shells *shells, json_int_t family);

/* Takes a copy, for the shells that get a job from now on. */
void shells_keep_topology(struct shells *shells, const char *xml);

struct ipc *shell_process_ipc(const struct shell_process *shell);

/* One of its jobs has been told to clean up, which may not take for ever. */
void shell_process_release(struct shell_process *shell);

/* One of its jobs has gone, after shell_process_release() if `released`. Close its relay first. The
 * shell gets no other family unless `reusable`. */
void shell_process_give_back(struct shell_process *shell, bool released, bool reusable);

/* Signals the shells that have jobs, and tells whether there are any. */
bool shells_signal(const struct shells *shells, int number);

/* Ends them all, and calls `stopped` from the loop when nothing is left of them. No event follows,
 * and every relay must have been closed. */
void shells_stop(struct shells *shells, void (*stopped)(void *context), void *context);

/* After `stopped`. */
void shells_free(struct shells *shells);

#endif
