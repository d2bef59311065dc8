/* The seam between a tree and the world: what it asks of its surroundings, and what they tell it.
 * node.c fills it with liboob and processes, and the tests with a simulated network. */
#ifndef RUNTIME_OVERLAY_TRANSPORT_H
#define RUNTIME_OVERLAY_TRANSPORT_H

#include <stdbool.h>
#include <stdint.h>
#include <sys/uio.h>

#include "runtime/overlay/loss.h"
#include "runtime/overlay/parcel.h"
#include "runtime/overlay/tree.h"

/* A reliable, ordered connection. */
typedef uint64_t tree_peer;
#define TREE_PEER_NONE ((tree_peer)0)

struct tree_frame {
    uint32_t tag;
    struct iovec parts[PARCEL_PARTS];
    size_t part_count;
    bool secret;
    struct parcel *parcel; /* share it to keep the parts; NULL for one part that must be copied */
};

struct tree_host {
    const char *name;
    const char *user; /* or NULL */
    int port;         /* or 0 */
    bool by_root;     /* oobrun starts it, whoever its parent is */
};

/* What the root's transport has to say to every daemon's. The tree does not look inside. */
struct tree_settings {
    json_t *head;
    const void *data;
    size_t size;
};

/* Of the tree, these may call only tree_stop() and what tree.h offers. */
struct tree_transport {
    /* False if the frame must wait for tree_writable(). */
    bool (*send)(void *context, tree_peer peer, const struct tree_frame *frame);
    tree_peer (*connect)(void *context, const char *address); /* TREE_PEER_NONE on failure */
    void (*watch)(void *context, tree_peer peer);             /* it has become a neighbour */
    void (*disconnect)(void *context, tree_peer peer);

    /* Start a daemon that will call tree_announce(), or else call tree_give_up() later. */
    void (*launch)(void *context, int host, const struct tree_host *details);

    /* The launched host that a daemon's claim stands for, once for each; else a negative number. */
    int (*admit)(void *context, json_t *claim);

    /* The root's settings have reached this daemon. False if they are malformed. */
    bool (*welcomed)(void *context, const struct tree_settings *settings);

    void (*complete)(void *context); /* every host below has joined or is lost */
    void (*lost)(void *context, const struct loss *loss);
    void (*orphaned)(void *context, const char *cause); /* the tree has stopped itself */
};

/* `transport` must outlive the tree. */
struct tree *tree_new(const struct tree_transport *transport, void *context);
void tree_free(struct tree *tree);

/* Makes a new tree the root, called `name`, and launches daemons. Every daemon gets `settings`. */
void tree_found(struct tree *tree, const char *name, const struct tree_host *hosts, int host_count,
                int fanout, const struct tree_settings *settings);

/* Makes a new tree a daemon: it checks in with the node that launched it, and waits at `address`
 * for its parent's welcome. Takes the claim's reference. */
void tree_announce(struct tree *tree, tree_peer starter, const char *address, json_t *claim);

void tree_receive(struct tree *tree, tree_peer peer, uint32_t tag, const void *bytes, size_t size);
void tree_writable(struct tree *tree);

/* Whether a frame with this tag is a piece of the ranks' output. */
bool tree_tag_is_output(uint32_t tag);

/* A connection has ended. */
void tree_hang_up(struct tree *tree, tree_peer peer, enum loss_reason reason, const char *cause);

/* A daemon that this node launched has failed, before or after it joined. */
void tree_give_up(struct tree *tree, int host, enum loss_reason reason, const char *cause);

/* Hosts below that have joined, as far as is known here. Daemons pass the figure up when their
 * subtree is complete, and on this call if it has changed. */
int tree_report_growth(struct tree *tree);

/* TREE_PEER_NONE before the neighbour has joined and after it is lost. */
tree_peer tree_parent_peer(const struct tree *tree);
tree_peer tree_child_peer(const struct tree *tree, int child);

/* Disconnects from the children. From now on nothing is sent and nothing is called. */
void tree_stop(struct tree *tree);

#endif
