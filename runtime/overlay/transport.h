/* The seam between a tree and the world: what it asks of its surroundings, and what they tell it.
 * node.c fills it with liboob and processes, and the tests with a simulated network. */
#ifndef RUNTIME_OVERLAY_TRANSPORT_H
#define RUNTIME_OVERLAY_TRANSPORT_H

#include <stdbool.h>
#include <stdint.h>
#include <sys/uio.h>

#include "runtime/overlay/loss.h"
#include "runtime/overlay/msgbuf.h"
#include "runtime/overlay/tree.h"

/* A reliable, ordered connection. */
typedef uint64_t tree_peer;
#define TREE_PEER_NONE ((tree_peer)0)

/* How long a neighbour may be silent. */
enum tree_watch {
    WATCH_USUAL, /* the peer timeout */
    WATCH_BRIEF, /* there is other reason to think it dead, until it answers */
    WATCH_WARY   /* nothing but silence would tell of its death, which may have come */
};

#define TREE_BRIEF_TIMEOUT_S 4.0

double tree_watch_timeout_s(enum tree_watch watch, double peer_timeout_s);

struct tree_frame {
    uint32_t tag;
    struct iovec parts[MSGBUF_PARTS];
    size_t part_count;
    bool secret;
    struct msgbuf *msgbuf; /* share it to keep the parts; NULL for one part that must be copied */
};

struct tree_host {
    const char *name;
    const char *user; /* or NULL */
    int port;         /* or 0 */
    bool by_root;     /* the root starts it, whoever its parent is */
};

/* What the root's transport has to say to every daemon's. The tree does not look inside. */
struct tree_settings {
    json_t *head;
    const void *data;
    size_t size;
};

/* Only `joined`, `complete`, `lost` and `released` may call the tree: tree_stop() and what tree.h
 * offers. */
struct tree_transport {
    /* False if the frame must wait for tree_writable(). */
    bool (*send)(void *context, tree_peer peer, const struct tree_frame *frame);

    /* TREE_PEER_NONE on failure. Two nodes have one connection, whichever of them asks for it. */
    tree_peer (*connect)(void *context, const char *address);

    /* From now on, too long a silence calls for tree_hang_up(). */
    void (*watch)(void *context, tree_peer peer, enum tree_watch watch);
    void (*disconnect)(void *context, tree_peer peer);

    /* Start a daemon that will call tree_announce(), or else call tree_give_up() later. */
    void (*launch)(void *context, int host, const struct tree_host *details);

    /* A host is no longer below this node: let go of its launcher, if there is one here. */
    void (*abandon)(void *context, int host);

    /* The launched host that a daemon's claim stands for, once for each; else a negative number.
     * Set `*keep` if the daemon may be out of reach of every node but this one. */
    int (*admit)(void *context, tree_peer peer, json_t *claim, bool *keep);

    /* The root's settings have reached this daemon. False if they are malformed. */
    bool (*welcomed)(void *context, const struct tree_settings *settings);

    /* Call tree_stop_waiting() after the brief timeout, counted from the last such call. */
    void (*await_orphans)(void *context);

    void (*joined)(void *context, int host); /* on the root, once for a host */
    void (*complete)(void *context);         /* every host below has joined or is lost */
    void (*lost)(void *context, const struct loss *loss); /* on the root, once for a host */
    void (*released)(void *context, const char *cause); /* this daemon's tree has stopped itself */
};

/* `transport` must outlive the tree. */
struct tree *tree_new(const struct tree_transport *transport, void *context);
void tree_free(struct tree *tree);

/* ---- Starting ---- */

struct tree_layout {
    const char *name;    /* the root's */
    const char *address; /* the root's */
    const struct tree_host *hosts;
    int host_count;
    int fanout;

    /* Work goes on after a loss, so it is worth a round trip for each host to keep one small. */
    bool tolerant;
};

/* Makes a new tree the root, and launches daemons. Every daemon gets `settings`. */
void tree_found(struct tree *tree, const struct tree_layout *layout,
                const struct tree_settings *settings);

/* On the root: launches one more daemon, as its own child. Returns the host's number. */
int tree_add_host(struct tree *tree, const struct tree_host *details);

/* On the root, when daemons turn out not to reach it unless it has launched them, and so could not
 * be adopted: it launches all those itself that lie below its children who have yet to join. */
void tree_launch_rest(struct tree *tree);

/* On a daemon of a tolerant tree, the root's address; else NULL. Tell it to those it launches. */
const char *tree_fallback_address(const struct tree *tree);

/* Lets a new daemon turn to the root, should it lose its parent before it has been welcomed. */
void tree_set_fallback(struct tree *tree, const char *root_address, int self);

/* Makes a new tree a daemon: it checks in with the node that launched it, and waits at `address`
 * for its parent's welcome. Takes the claim's reference. */
void tree_announce(struct tree *tree, tree_peer spawner, const char *address, json_t *claim);

/* On the root, how many hosts have joined. Daemons tell of theirs when their subtree is complete,
 * and on this call. */
int tree_report_growth(struct tree *tree);

/* ---- Frames ---- */

void tree_receive(struct tree *tree, tree_peer peer, uint32_t tag, const void *bytes, size_t size);
void tree_writable(struct tree *tree);

/* ---- Failures ---- */

/* A connection has ended: LOSS_CUT_OFF if by silence. */
void tree_hang_up(struct tree *tree, tree_peer peer, enum loss_reason reason, const char *cause);

/* A daemon that this node launched has failed, before or after it joined. */
void tree_give_up(struct tree *tree, int host, enum loss_reason reason, const char *cause);

/* The remote shell of a daemon that has joined is gone, which may be no more than a dropped
 * connection. The daemon is lost, with this cause, unless it answers within the brief timeout. */
void tree_doubt(struct tree *tree, int host, const char *cause);

/* The same, as the daemon sees it: the node that launched it may be dead. */
void tree_lose_lifeline(struct tree *tree);

/* On the root: gives up every host that is not known to have joined. */
void tree_stop_growing(struct tree *tree, const char *cause);

/* Gives up the orphans that have not called, and whose addresses the root never learnt. */
void tree_stop_waiting(struct tree *tree);

/* ---- Stopping ---- */

/* The root, and a daemon that was released, release the daemons below. Any other daemon leaves them
 * to be adopted. From now on no handler is called and nothing of any channel is sent. */
void tree_stop(struct tree *tree);

/* Of a stopped tree: whether it has released the daemons below. */
bool tree_has_ended(const struct tree *tree);

/* Of a stopped tree: whether a child is still connected that has no launcher here to wait for. */
bool tree_awaits_children(const struct tree *tree);

#endif
