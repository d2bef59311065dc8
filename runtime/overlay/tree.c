/* A node's life, and its table of children. */
#include "runtime/overlay/tree.h"

#include <stdlib.h>
#include <sys/param.h>

#include <utlist.h>

#include "runtime/overlay/state.h"
#include "runtime/util/memory.h"

/* Of the peer timeout: at its default, as long as the brief one. */
#define WARY_SHARE (2.0 / 15)

struct tree *tree_new(const struct tree_transport *transport, void *context)
{
    struct tree *tree = memory_new(1, sizeof *tree);

    tree->transport = transport;
    tree->context = context;
    tree->parent = (struct edge){.transport = transport, .context = context};
    tree->newcomers = memory_check(json_array());
    channels_begin(tree);
    return tree;
}

void tree_free(struct tree *tree)
{
    struct merger *merger;
    struct merger *next;

    channels_clear(tree);
    HASH_CLEAR(hh, tree->children_by_peer);
    for (int index = 0; index < tree->child_count; index++) {
        edge_close(&tree->children[index]->edge);
        free(tree->children[index]->doubt);
        free(tree->children[index]);
    }
    edge_close(&tree->parent);
    LL_FOREACH_SAFE (tree->mergers, merger, next)
        free(merger);
    for (int host = 0; tree->records && host < tree->below.count; host++)
        free(tree->records[host].address);

    history_clear(&tree->news);
    json_decref(tree->newcomers);
    json_decref(tree->roster);
    json_decref(tree->settings_head);
    msgbuf_release(tree->settings_data);
    free(tree->records);
    free(tree->children);
    free(tree->routes);
    free(tree->address);
    free(tree->root_address);
    free(tree->name);
    free(tree);
}

/* ---- Where this node stands ---- */

int tree_self(const struct tree *tree)
{
    return tree->self;
}

const char *tree_name(const struct tree *tree)
{
    return tree->name;
}

int tree_host_count(const struct tree *tree)
{
    return tree->own->map.count;
}

int tree_child_count(const struct tree *tree)
{
    return tree->child_count;
}

int tree_first_parent(const struct tree *tree, int host)
{
    return span_holds(tree->shaped, host) ? shape_parent(tree->shaped, tree->fanout, host)
                                          : CHANNEL_ROOT;
}

struct span tree_first_subtree(const struct tree *tree, int host)
{
    return span_holds(tree->shaped, host) ? shape_subtree(tree->shaped, tree->fanout, host)
                                          : (struct span){host, 1};
}

/* ---- Children ---- */

struct child *tree_add_child(struct tree *tree, struct span hosts, const struct child *old)
{
    struct child *child = memory_new(1, sizeof *child);

    child->edge = (struct edge){.transport = tree->transport, .context = tree->context};
    child->hosts = hosts;
    tree->children = memory_grow(tree->children, (size_t)tree->child_count, sizeof(struct child *));
    tree->children[tree->child_count++] = child;

    for (int host = hosts.first; span_holds(hosts, host); host++)
        if (tree_child_toward(tree, host) == old)
            tree->routes[host - tree->below.first] = child;
    channels_reach(tree, child);
    return child;
}

struct child *tree_child_toward(const struct tree *tree, int host)
{
    return span_holds(tree->below, host) ? tree->routes[host - tree->below.first] : NULL;
}

struct child *tree_own_child(const struct tree *tree, int host)
{
    struct child *child = tree_child_toward(tree, host);

    return child && child->hosts.first == host ? child : NULL;
}

struct child *tree_child_at(const struct tree *tree, tree_peer peer)
{
    struct child *child;

    HASH_FIND(hh, tree->children_by_peer, &peer, sizeof peer, child);
    return child;
}

void tree_cut_child(struct tree *tree, struct child *child)
{
    if (child->edge.peer != TREE_PEER_NONE) {
        // NOLINTNEXTLINE(clang-analyzer-core.NullDereference): a child with a peer is in the table
        HASH_DELETE(hh, tree->children_by_peer, child);
        tree->transport->disconnect(tree->context, child->edge.peer);
    }
    edge_close(&child->edge);
    child->lost = true;
}

/* ---- Neighbours ---- */

double tree_watch_timeout_s(enum tree_watch watch, double peer_timeout_s)
{
    double brief_s = MIN(peer_timeout_s, TREE_BRIEF_TIMEOUT_S);

    if (watch == WATCH_WARY)
        return MAX(brief_s, WARY_SHARE * peer_timeout_s);
    return watch == WATCH_BRIEF ? brief_s : peer_timeout_s;
}

struct msgbuf *tree_pack_for_neighbour(const struct tree *tree, const struct message *message)
{
    struct envelope envelope = {.source = tree->self, .target = TARGET_NEIGHBOUR};
    struct msgbuf *msgbuf = msgbuf_pack(envelope, message, false);

    json_decref(message->head);
    return msgbuf;
}

void tree_tell_neighbour(struct tree *tree, struct edge *edge, const struct message *message)
{
    struct msgbuf *msgbuf = tree_pack_for_neighbour(tree, message);

    edge_send_control(edge, msgbuf);
    msgbuf_release(msgbuf);
}

void tree_hang_up(struct tree *tree, tree_peer peer, enum loss_reason reason, const char *cause)
{
    struct child *child = tree_child_at(tree, peer);

    if (child && tree->stopped) {
        tree_cut_child(tree, child);
    } else if (child) {
        members_lose(tree, child, reason, cause);
    } else {
        tree->transport->disconnect(tree->context, peer);
        if (peer == tree->former_parent)
            tree->former_parent = TREE_PEER_NONE;
        if (peer == tree->parent.peer)
            parent_hang_up(tree, reason, cause);
    }
}

/* ---- Stopping ---- */

/* A child that is merely disconnected would ask to be adopted, so the end must be said. */
void tree_stop(struct tree *tree)
{
    if (tree->stopped)
        return;

    tree->stopped = true;
    tree->ended |= tree_is_root(tree);
    edge_close(&tree->parent);

    for (int index = 0; index < tree->child_count; index++) {
        struct child *child = tree->children[index];

        if (!tree->ended || child->edge.peer == TREE_PEER_NONE) {
            tree_cut_child(tree, child);
            continue;
        }
        edge_reset(&child->edge);
        tree_tell_neighbour(tree, &child->edge, &(struct message){.kind = "tree.end"});
        if (!child->has_launcher)
            tree->transport->watch(tree->context, child->edge.peer, WATCH_BRIEF);
    }
}

void tree_release(struct tree *tree, bool ended, const char *cause)
{
    if (tree->stopped)
        return;

    tree->ended = ended;
    tree_stop(tree);
    tree->transport->released(tree->context, cause);
}

bool tree_has_ended(const struct tree *tree)
{
    return tree->ended;
}

bool tree_awaits_children(const struct tree *tree)
{
    for (const struct child *child = tree->children_by_peer; child; child = child->hh.next)
        if (!child->has_launcher)
            return true;
    return false;
}
