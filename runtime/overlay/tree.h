/* Messages between oobrun and the daemons of a job: routing, broadcast, gather and credit.
 *
 * This is one node's view of the tree. It does no I/O and has no clock: node.h runs it on liboob
 * and real processes, and the simulation runs thousands in one process through transport.h.
 *
 * Sends never block and never fail. What cannot leave yet, as to a daemon that is still starting,
 * is queued; what is meant for a lost host is dropped. Handlers may send, but a message to the
 * sender's own node is delivered before the send returns. */
#ifndef RUNTIME_OVERLAY_TREE_H
#define RUNTIME_OVERLAY_TREE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include <jansson.h>

#include "runtime/overlay/channel.h"
#include "runtime/overlay/shape.h"

struct tree;

/* The channel over all hosts. The calls below stand behind those of channel.h. */
struct channel *tree_channel(struct tree *tree);

/* Sends to a host, CHANNEL_ROOT or CHANNEL_ALL. Copies the data and takes the head's reference:
 *
 *     tree_send(tree, CHANNEL_ALL, &(struct message){
 *         .kind = "signal", .head = json_pack("{si}", "number", SIGTERM)}); */
void tree_send(struct tree *tree, int target, const struct message *message);

/* As tree_send(), without the copy: the data must stay as it is until the tree is freed. */
void tree_lend(struct tree *tree, int target, const struct message *message);

/* ---- Pushing back ---- */

/* A source of bulk data stops reading while its lane has no room towards `target`, and goes on when
 * `room` is called. A lane has one such callback, which may also come when nobody waits. */
bool tree_has_room(const struct tree *tree, int target, enum lane lane);

/* While a sink holds its lane, neighbours get no new credit on it. What they have credit for still
 * arrives: about a megabyte from each, or the one message under way if that is larger. */
void tree_hold(struct tree *tree, enum lane lane, bool held);

/* ---- Gathering ---- */

/* Folds the head `from` into `into`. Parts come in any order. */
typedef void tree_merge(void *context, json_t *into, json_t *from);

/* Every node that a gather passes must set this before the first part reaches it, unless the
 * kind's heads are all alike: without it the first head is kept. */
void tree_merge_with(struct tree *tree, const char *kind, tree_merge *merge, void *context);

/* Gives this daemon's part of the gather named by the message's kind and `id`, a text that is
 * used once. Each node sends one message up when its subtree has given all: heads merged, data
 * joined end to end. oobrun's handler for the kind gets the whole, after all that the daemons sent
 * it on that lane before. Lost hosts are not waited for. If the data pass MESSAGE_DATA_MAX, they
 * are all dropped, and the handler gets only their size.
 *
 * `members` are the hosts that take part, in rising order and the same on each; NULL for all. */
void tree_gather(struct tree *tree, const char *id, const struct span *members, size_t member_count,
                 const struct message *message);

/* ---- Where this node stands ---- */

/* On a daemon these hold from the first message on. */
int tree_self(const struct tree *tree);
int tree_parent(const struct tree *tree);       /* of a daemon */
const char *tree_name(const struct tree *tree); /* the host's name as the user wrote it */
int tree_host_count(const struct tree *tree);   /* in the whole job */
struct span tree_below(const struct tree *tree);

/* For handing each child only its share of something: the child is the span's first host. */
int tree_child_count(const struct tree *tree);
struct span tree_child(const struct tree *tree, int child);

#endif
