/* What the parts of a tree share. Only the files named below, and receive.c, include this.
 *
 * Every message goes up to the root or comes down from it: one between two hosts does both. That
 * leaves two kinds of stream to make reliable (upward.c and downward.c), each with the root at one
 * end, and relays keep nothing that a repair would need. */
#ifndef RUNTIME_OVERLAY_STATE_H
#define RUNTIME_OVERLAY_STATE_H

#include <uthash.h>

#include "runtime/overlay/channel_backend.h"
#include "runtime/overlay/edge.h"
#include "runtime/overlay/history.h"
#include "runtime/overlay/hostmap.h"
#include "runtime/overlay/shape.h"
#include "runtime/overlay/transport.h"

/* Targets that go one hop only. */
#define TARGET_NEIGHBOUR (-3)
#define TARGET_GATHER (-4)

/* A relay's number on a channel that its host is not on. */
#define NOT_A_MEMBER (-5)

#define OWN_CHANNEL 0U

struct child {
    struct edge edge;
    struct span hosts; /* its subtree as it started; the root may have adopted some since */
    bool joined;
    bool complete;
    bool lost;
    bool has_launcher; /* on this node */
    bool adopted;      /* its edge stays closed until it is attached */
    bool awaited;      /* it is adopted, and must call the root itself */
    bool unproven;     /* it was called, and has not answered yet */
    char *doubt;       /* why it may be dead, until it answers */
    UT_hash_handle hh; /* by edge.peer */
};

/* What the root knows of a host. */
struct host_record {
    char *address; /* NULL until its daemon is known to run */
    bool launched; /* by the root */
    bool settled;  /* it has joined or is lost */
};

/* What the root has had from one host of a channel. */
struct source {
    uint32_t epoch; /* older messages may have gaps before them */
    uint64_t received[LANES];
    size_t unacknowledged_bytes[LANES];
};

/* A channel, on a node that is on it or that relays for hosts on it. */
struct tree_channel {
    struct channel base;
    struct tree *tree;
    uint32_t id;
    unsigned references;
    bool closed;
    UT_hash_handle hh; /* by id */

    struct hostmap map;
    struct port *up;
    struct port *ports; /* to each child whose subtree has a host of the channel */
    int port_count;
    bool held[LANES];

    uint32_t epoch; /* counts the repairs that touched it */
    struct history histories[LANES];
    struct gather *gathers;

    /* A daemon's. */
    uint64_t sent[LANES];
    uint64_t heard[LANES];
    struct history parts; /* that it gave to gathers, until the root says that those are done */

    /* The root's. */
    struct source *sources;
    int live_count;
    bool relayed;          /* some of its hosts started below a daemon */
    bool announced;        /* its hosts have been told to open it */
    bool greeted;          /* its owner has sent a control message */
    struct history parked; /* messages between hosts that came before that */
    json_t *done;          /* the keys of gathers that its hosts may now forget */
    size_t done_bytes;
};

struct merger {
    const char *kind;
    tree_merge *merge;
    void *context;
    struct merger *next;
};

struct tree {
    const struct tree_transport *transport;
    void *context;
    bool placed; /* it is the root, or has been welcomed */
    bool stopped;
    bool ended; /* the whole tree is over, and not only this node */

    int self;
    char *name;
    char *root_address;
    int fanout;
    bool tolerant; /* as in struct tree_layout */

    struct span below;
    struct child **routes; /* for each host below; NULL once it is not */
    struct child **children;
    struct child *children_by_peer;
    int child_count;

    struct tree_channel *own;
    struct tree_channel *channels;
    struct channel_events events;
    struct merger *mergers;

    /* A daemon's. */
    char *address;
    struct edge parent;
    tree_peer former_parent; /* until the root confirms the adoption */
    bool parent_is_root;
    bool confirmed;        /* the parent has answered since there was doubt of it */
    bool lifeline_to_root; /* the root's death would end the lifeline */
    bool relayed;          /* it started below another daemon */
    int incomplete_children;
    json_t *newcomers;   /* hosts below that have joined, and are yet to be reported */
    struct history news; /* the reports of joins and losses so far */

    /* The root's. */
    struct span shaped; /* the hosts that it began with, to which shape.h applies */
    struct host_record *records;
    json_t *roster;
    json_t *settings_head;
    struct msgbuf *settings_data;
    int joined_count;
    int unsettled_count;
    uint32_t last_channel;
    uint64_t sequence;
};

static inline bool tree_is_root(const struct tree *tree)
{
    return tree->self == CHANNEL_ROOT;
}

/* ---- tree.c ---- */

/* A child that is routed to for its whole subtree, or for those of it that `old` was. */
struct child *tree_add_child(struct tree *tree, struct span hosts, const struct child *old);

/* The child that leads to a host; that is this host; that has this connection. Else NULL. */
struct child *tree_child_toward(const struct tree *tree, int host);
struct child *tree_own_child(const struct tree *tree, int host);
struct child *tree_child_at(const struct tree *tree, tree_peer peer);

/* Ends the connection to a child for good. */
void tree_cut_child(struct tree *tree, struct child *child);

/* On the root: a host's parent and subtree as the tree started. */
int tree_first_parent(const struct tree *tree, int host);
struct span tree_first_subtree(const struct tree *tree, int host);

/* A message for the other end of an edge. These take the head's reference. */
struct msgbuf *tree_pack_for_neighbour(const struct tree *tree, const struct message *message);
void tree_tell_neighbour(struct tree *tree, struct edge *edge, const struct message *message);

/* Stops a daemon's tree, and says so. */
void tree_release(struct tree *tree, bool ended, const char *cause);

/* ---- channels.c ---- */

void channels_begin(struct tree *tree);
void channels_clear(struct tree *tree);
struct tree_channel *channels_find(const struct tree *tree, uint32_t id);

/* Puts more of the tree's hosts on its own channel. */
void channels_extend(struct tree *tree, int host_count);

/* Gives a new child a port on each channel that has a host in its subtree. */
void channels_reach(struct tree *tree, struct child *child);

/* A channel that is retained stays in memory when a handler closes it. */
struct tree_channel *channels_retain(struct tree_channel *channel);
void channels_release(struct tree_channel *channel);

/* `visit` may open and close channels. */
void channels_visit(struct tree *tree, void (*visit)(struct tree_channel *channel));

/* Sends one of the tree's own messages, and takes the head's reference. */
void channels_tell(struct tree_channel *channel, int target, const char *kind, json_t *head);

/* On a daemon: sets up a channel that the root has opened. False if the order is malformed. */
bool channels_prepare(struct tree *tree, uint32_t id, json_t *head);

/* Calls the message's handler, which may be the tree's own, and returns its verdict. */
bool channels_deliver(struct tree_channel *channel, const struct message *message);

/* ---- credit.c ---- */

bool credit_has_room(const struct tree_channel *channel, int target, enum lane lane);
void credit_hold(struct tree_channel *channel, enum lane lane, bool held);

/* Grants a neighbour the credit that it is owed, if there is room for what it will send. */
void credit_offer(struct tree_channel *channel, struct port *port, enum lane lane);

/* Offers a lane's room to every neighbour, and then to this node's own source. */
void credit_share_room(struct tree_channel *channel, enum lane lane);

/* ---- upward.c ---- */

void upward_send(struct tree_channel *channel, enum lane lane, struct msgbuf *msgbuf);

/* On the root: whether a message is the next from its source, which it then counts. */
bool upward_accept(struct tree_channel *channel, enum lane lane, struct envelope envelope,
                   size_t size);

/* On the root: what some hosts sent may have been lost, and gathers must take another way. */
void upward_restart(struct tree *tree, struct span hosts);

bool upward_hear_ack(struct tree_channel *channel, const struct message *message);
bool upward_hear_restart(struct tree_channel *channel, const struct message *message);

/* ---- downward.c ---- */

/* On the root: numbers a message that nothing else shares yet, and sends it. */
void downward_send(struct tree_channel *channel, int target, enum lane lane, struct msgbuf *msgbuf);

/* Queues a message on each port that leads to `target`. */
void downward_route(struct tree_channel *channel, int target, enum lane lane,
                    struct msgbuf *msgbuf);

/* On a daemon: whether a message is new here, which it then no longer is. */
bool downward_accept(struct tree *tree, struct tree_channel *channel, enum lane lane,
                     uint64_t sequence);

/* Sends an adopted child all that it may have missed. */
void downward_replay(struct tree *tree, struct child *child);

/* A host is lost, and will confirm nothing more. */
void downward_forget(struct tree *tree, int host);

bool downward_has_room(const struct tree_channel *channel, enum lane lane);
bool downward_hear_mark(struct tree_channel *channel, const struct message *message);
bool downward_hear_marked(struct tree_channel *channel, const struct message *message);

/* ---- gather.c ---- */

void gather_give(struct tree_channel *channel, const char *id, const struct span *members,
                 size_t member_count, const struct message *message);
bool gather_hear(struct tree_channel *channel, const struct port *from, const struct message *part);

/* Stops waiting for hosts that are no longer below. */
void gather_review(struct tree_channel *channel);

/* Forgets the gathers under way. On a daemon it then gives its own parts again; the root tells
 * its hosts which of theirs it needs no more. */
void gather_restart(struct tree_channel *channel);

bool gather_hear_done(struct tree_channel *channel, const struct message *message);
bool gather_hear_recall(struct tree_channel *channel, const struct message *message);
void gather_clear(struct tree_channel *channel);

/* ---- join.c ---- */

bool join_hear_hello(struct tree *tree, tree_peer peer, const struct message *message);
bool join_hear_welcome(struct tree *tree, tree_peer peer, const struct message *message);
bool join_hear_knock(struct tree_channel *channel, const struct message *message);
bool join_hear_admit(struct tree_channel *channel, const struct message *message);
bool join_hear_grew(struct tree_channel *channel, const struct message *message);

/* Gives a child its connection. False if either is taken. */
bool join_attach(struct tree *tree, struct child *child, tree_peer peer, const char *address);

/* Connects to a child and attaches it, or else gives it up. */
void join_call(struct tree *tree, struct child *child, const char *address);

/* On the root. */
void join_launch(struct tree *tree, int host);

/* ---- members.c ---- */

void members_join(struct tree *tree, struct child *child, const char *address);
void members_lose(struct tree *tree, struct child *child, enum loss_reason reason,
                  const char *cause);

/* Watches a child more closely until it answers. */
void members_probe(struct tree *tree, struct child *child, enum tree_watch watch);

/* On the root: a host has joined or is lost. */
void members_settle(struct tree *tree, int host);

/* A message for TARGET_NEIGHBOUR from a child. False if it is malformed. */
bool members_hear(struct tree *tree, struct child *from, const struct message *message);

bool members_hear_drop(struct tree_channel *channel, const struct message *message);
bool members_hear_doubt(struct tree_channel *channel, const struct message *message);

/* ---- repair.c, on the root ---- */

/* `never_joined` if its parent is sure of that. */
void repair_lose(struct tree *tree, const struct loss *loss, bool never_joined);

/* Makes a living host the root's own child, still to be attached, unless it is one. */
struct child *repair_take_over(struct tree *tree, int host);

/* A daemon has lost a child. */
void repair_judge(struct tree *tree, const struct loss *loss, bool never_joined);

bool repair_hear_seek(struct tree *tree, tree_peer peer, const struct message *message);
bool repair_hear_blame(struct tree_channel *channel, const struct message *message);

/* ---- parent.c, on a daemon ---- */

/* The parent has answered. */
void parent_confirm(struct tree *tree);

void parent_hang_up(struct tree *tree, enum loss_reason reason, const char *cause);

/* The root has adopted this daemon. */
void parent_follow_root(struct tree *tree, tree_peer root);

/* A message for TARGET_NEIGHBOUR from the parent. False if it is malformed. */
bool parent_hear(struct tree *tree, const struct message *message);

#endif
