/* What the parts of a tree share. Only the files named below, and receive.c, include this. */
#ifndef RUNTIME_OVERLAY_STATE_H
#define RUNTIME_OVERLAY_STATE_H

#include <uthash.h>

#include "runtime/overlay/channel_backend.h"
#include "runtime/overlay/edge.h"
#include "runtime/overlay/transport.h"

/* Targets that go one hop only. */
#define TARGET_NEIGHBOUR (-3) /* for join.c and members.c */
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
    tree_merge *merge;
    void *merge_context;
    struct kind *next;
};

struct tree {
    struct channel channel;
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
    bool held[LANES];
    struct gather *gathers;
};

/* ---- tree.c ---- */

struct kind *tree_find_kind(const struct tree *tree, const char *name);

/* The child whose subtree holds a host, or NULL if the host is not below. */
struct child *tree_child_toward(const struct tree *tree, int host);

/* The child that is this host, or is at the other end of this connection; else NULL. */
struct child *tree_own_child(const struct tree *tree, int host);
struct child *tree_child_at(const struct tree *tree, tree_peer peer);

/* Queues a parcel on each edge that leads to `target`. */
void tree_route(struct tree *tree, int target, enum lane lane, struct parcel *parcel);

/* These send over one edge, and take the head's reference. */
void tree_send_over(struct tree *tree, struct edge *edge, int target,
                    const struct message *message);
void tree_tell_neighbour(struct tree *tree, struct edge *edge, const char *kind, json_t *head,
                         const void *data, size_t size);

/* Grants a neighbour the credit that it is owed, if there is room for what it will send. */
void tree_offer_credit(struct tree *tree, struct edge *edge, enum lane lane);

/* Offers a lane's room to every neighbour, and then to this node's own source. */
void tree_share_room(struct tree *tree, enum lane lane);

/* Calls the kind's handler, and returns its verdict. */
bool tree_deliver(struct tree *tree, const struct message *message);

/* ---- join.c ---- */

/* Sets up the handler for the root's order to adopt a child. */
void join_begin(struct tree *tree);

/* A message from a peer that is no neighbour yet. False if it is to be disconnected. */
bool join_hear(struct tree *tree, tree_peer peer, const struct message *message);

/* ---- members.c ---- */

/* Sets up the handler for the order to give a child up. */
void members_begin(struct tree *tree);

/* A message for TARGET_NEIGHBOUR from a child. False if it is malformed. */
bool members_hear(struct tree *tree, struct child *from, const struct message *message);

/* Every host in the child's subtree has joined or is lost. */
void members_complete(struct tree *tree, struct child *child);

/* Fills in the loss's hosts, and this node as the witness if there is no other. */
void members_lose(struct tree *tree, struct child *child, struct loss loss);

/* ---- gather.c ---- */

bool gather_hear(struct tree *tree, struct child *from, const struct message *message);

/* Stops waiting for hosts that are gone. */
void gather_review(struct tree *tree);

void gather_clear(struct tree *tree);

#endif
