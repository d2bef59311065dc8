/* What the three parts of a tree share: routing in tree.c, joins and losses in members.c, and
 * gather.c. Nothing else includes this. */
#ifndef RUNTIME_TREE_STATE_H
#define RUNTIME_TREE_STATE_H

#include <uthash.h>

#include "runtime/tree/edge.h"
#include "runtime/tree/transport.h"

/* Targets that go one hop only. */
#define TARGET_NEIGHBOUR (-3) /* for members.c */
#define TARGET_GATHER (-4)    /* for gather.c */

/* A tree serves one job today; the envelope leaves room for more. */
#define ONLY_JOB 1

struct child {
    struct edge edge;
    struct span hosts; /* its subtree */
    int joined;        /* how many of those have joined */
    bool complete;
    UT_hash_handle hh; /* by edge.peer */
};

struct kind {
    const char *name;
    tree_handler *handler;
    void *handler_context;
    tree_merge *merge;
    void *merge_context;
    struct kind *next;
};

struct lane {
    bool held;
    void (*room)(void *context);
    void *room_context;
};

struct tree {
    const struct tree_transport *transport;
    void *context;
    bool placed; /* it is the root, or has been welcomed */
    bool stopped;

    int self;
    char *name;
    int host_count;
    int fanout;
    struct span below;
    bool *gone; /* for each host below, whether it is lost */

    struct edge parent;
    struct child *children;
    struct child *children_by_peer;
    int child_count;
    int incomplete_children;
    int reported_joined;

    struct kind *kinds;
    struct lane lanes[TREE_LANES];
    struct gather *gathers;
};

/* ---- tree.c ---- */

struct kind *tree_find_kind(const struct tree *tree, const char *name);

/* The child whose subtree holds a host, or NULL if the host is not below. */
struct child *tree_child_toward(const struct tree *tree, int host);

/* Sends over one edge, and takes the head's reference. */
void tree_send_over(struct tree *tree, struct edge *edge, int target,
                    const struct tree_message *message);

/* Calls the kind's handler, and returns its verdict. */
bool tree_deliver(struct tree *tree, const struct tree_message *message);

/* ---- members.c ---- */

/* Sets up the handlers of what the root tells a daemon about its children. */
void members_begin(struct tree *tree);

/* A message for TARGET_NEIGHBOUR, which only children send. False if it is malformed. */
bool members_hear(struct tree *tree, struct child *from, const struct tree_message *message);

/* The same from a peer that is no neighbour yet. False if it is to be disconnected. */
bool members_greet(struct tree *tree, tree_peer peer, const struct tree_message *message);

/* ---- gather.c ---- */

bool gather_hear(struct tree *tree, struct child *from, const struct tree_message *message);

/* Stops waiting for hosts that are gone. */
void gather_review(struct tree *tree);

void gather_clear(struct tree *tree);

#endif
