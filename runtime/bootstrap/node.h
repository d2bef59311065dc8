/* This process as a node of the daemon tree: tree.h on liboob, libev and real processes.
 *
 * oobrun calls node_start_root() and oobd calls node_start_daemon(). Either then sets its handlers
 * on node_tree() and runs the loop; no callback comes before that. oobrun can send the job to
 * CHANNEL_ALL at once: each daemon gets it as it joins, while the rest of the tree still starts.
 *
 * The loop must be libev's default one, since agents (ssh, srun, a local oobd) are reaped with
 * ev_child. Each has a session of its own, so the terminal's signals do not reach it. SIGPIPE must
 * be ignored or blocked. */
#ifndef RUNTIME_BOOTSTRAP_NODE_H
#define RUNTIME_BOOTSTRAP_NODE_H

#include <stdbool.h>
#include <sys/types.h>

#include <ev.h>

#include "runtime/bootstrap/node_settings.h"
#include "runtime/hosts/hostlist.h"
#include "runtime/overlay/loss.h"
#include "runtime/overlay/tree.h"

struct node;

/* Any of these may be NULL. */
struct node_events {
    void *context;

    /* The root only, once for a host. */
    void (*joined)(void *context, int host);

    /* oobrun only: every daemon has joined or is lost. */
    void (*complete)(void *context);

    /* The root only: now and then until that. */
    void (*growth)(void *context, int joined, int hosts);

    /* The root only, once for a host. Nothing is printed, and the hosts
     * below it go on. */
    void (*lost)(void *context, const struct loss *loss);

    /* oobrun only: a report from liboob on some host, which works on. Each topic comes once. */
    void (*notice)(void *context, const char *text);

    /* oobd only: the tree has ended, or this host is no longer part of it. End the ranks and call
     * node_stop(). */
    void (*released)(void *context);
};

/* Both print a report and return NULL on failure. A daemon takes its bootstrap info from standard
 * input, which stays the node's as the lifeline. What it writes to standard error is shown by
 * oobrun only if it is then lost. */
struct node *node_start_root(struct ev_loop *loop, const struct node_settings *settings,
                             const struct node_events *events);
struct node *node_start_daemon(struct ev_loop *loop, const struct node_events *events);

/* On the root: starts a daemon on a host that has none, and returns the host's number. Channels may
 * be opened on it at once. If it does not start, it is lost like any other. */
int node_add_host(struct node *node, const struct host *host);

/* On the root: the hosts that have not joined are lost. */
void node_stop_starting(struct node *node);

struct tree *node_tree(const struct node *node);
struct channel *node_channel(const struct node *node);

/* liboob's counters for this node, by name, as a new object. */
json_t *node_counters(const struct node *node);

/* Whether a child process is an agent, which a sweep for stray processes must spare. */
bool node_owns_process(const struct node *node, pid_t process);

/* Releases the daemons below, at any stage, and drops what is still queued for them. `stopped` is
 * called from the loop when their agents have exited; those that remain after `timeout_s` are
 * killed. No other callback or handler runs after this call. A daemon that was not released leaves
 * those below to be adopted, and waits for none. Call again to change the time-out. */
void node_stop(struct node *node, double timeout_s, void (*stopped)(void *context), void *context);

/* Not from within a callback or handler. Accepts NULL. */
void node_free(struct node *node);

#endif
