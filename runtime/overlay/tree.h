/* The tree of daemons, and the channels on it.
 *
 * This is one node's view of the tree. It does no I/O and has no clock: node.h runs it on liboob
 * and real processes, and the simulation runs thousands in one process through transport.h.
 *
 * The tree heals. When a daemon is lost, the root adopts the daemons below it, and whatever was on
 * its way through it is sent again. The users of a channel see none of that. */
#ifndef RUNTIME_OVERLAY_TREE_H
#define RUNTIME_OVERLAY_TREE_H

#include <stddef.h>

#include "runtime/overlay/channel.h"

struct tree;

/* ---- Channels ---- */

/* The tree's own channel, over all its hosts. It is never closed. */
struct channel *tree_channel(struct tree *tree);

/* On the root: a channel over one or more distinct hosts, which it numbers in the order given.
 * They need not have joined yet, and hear of it with its first message. No host's message reaches
 * another host before the root has sent a control message. channel_close() ends it on every node;
 * tree_free() frees those that are left. */
struct channel *tree_open_channel(struct tree *tree, const int *hosts, int count);

/* How a daemon learns of the channels that its host is on. */
struct channel_events {
    /* Before the channel's first message. */
    void (*opened)(void *context, struct channel *channel);

    /* After the control messages that the root sent before it closed the channel, which is freed
     * when this returns. */
    void (*closed)(void *context, struct channel *channel);

    void *context;
};

void tree_on_channel(struct tree *tree, const struct channel_events *events);

/* ---- Merging ---- */

/* Turns the data of some parts of a gather, joined end to end, into something shorter. Each of
 * those may itself be such a result. Returns a block for free(), or NULL to leave them joined. */
typedef void *tree_merge(void *context, const void *joined, size_t size, size_t *merged_size);

/* Has this node merge the gathers of a kind, on any channel. `kind` must outlive the tree. */
void tree_merge_with(struct tree *tree, const char *kind, tree_merge *function, void *context);

/* ---- Where this node stands ---- */

/* On a daemon these hold from the first message on. */
int tree_self(const struct tree *tree);
const char *tree_name(const struct tree *tree); /* the host's name as the user wrote it */
int tree_host_count(const struct tree *tree);

/* Counts those that were lost too. */
int tree_child_count(const struct tree *tree);

#endif
