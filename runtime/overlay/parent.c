/* A daemon's part in healing: when its parent may be gone, it becomes a child of the root.
 *
 * It need not be sure, since the move costs no message and no host. If the root is silent too, or
 * has already counted this host as lost, the daemon ends. */
#include <string.h>

#include <utlist.h>

#include "runtime/overlay/state.h"
#include "runtime/util/memory.h"

static enum tree_watch watch_of(const struct tree *tree)
{
    if (!tree->confirmed)
        return WATCH_BRIEF;
    return tree->parent_is_root && !tree->lifeline_to_root ? WATCH_WARY : WATCH_USUAL;
}

static void watch_parent(struct tree *tree)
{
    tree->transport->watch(tree->context, tree->parent.peer, watch_of(tree));
}

/* What was queued for the old parent is dropped: the root will ask for it again. That parent stays
 * connected for now, so that it does not report this host lost before the root has it. */
static void move(struct tree *tree, tree_peer root)
{
    const struct history_entry *entry;
    json_t *head = memory_check(json_pack("{ss}", "address", tree->address));

    edge_reset(&tree->parent);
    tree->former_parent = tree->parent.peer;
    tree->parent.peer = root;
    tree->parent_is_root = true;
    tree->confirmed = false;
    watch_parent(tree);

    tree_tell_neighbour(tree, &tree->parent, &(struct message){.kind = "tree.seek", .head = head});
    DL_FOREACH (tree->news.entries, entry)
        edge_send_control(&tree->parent, entry->msgbuf);
    history_clear(&tree->news);
    tree_writable(tree);
}

static void seek_root(struct tree *tree, const char *cause)
{
    tree_peer root = tree->transport->connect(tree->context, tree->root_address);

    if (root == TREE_PEER_NONE)
        tree_release(tree, false, cause);
    else
        move(tree, root);
}

void parent_confirm(struct tree *tree)
{
    if (tree->former_parent != TREE_PEER_NONE)
        tree->transport->disconnect(tree->context, tree->former_parent);
    tree->former_parent = TREE_PEER_NONE;
    tree->confirmed = true;
    if (!tree->stopped)
        watch_parent(tree);
}

void parent_follow_root(struct tree *tree, tree_peer root)
{
    move(tree, root);
    parent_confirm(tree);
}

/* A daemon that takes the root for dead ends its subtree too. If each level had to find that out
 * for itself, the last would take long. */
void parent_hang_up(struct tree *tree, enum loss_reason reason, const char *cause)
{
    tree->parent.peer = TREE_PEER_NONE;
    if (!tree->root_address || tree->parent_is_root || reason == LOSS_GARBLED)
        tree_release(tree, tree->placed && watch_of(tree) != WATCH_USUAL && reason == LOSS_CUT_OFF,
                     cause);
    else
        seek_root(tree, cause);
}

static void probe_root(struct tree *tree)
{
    tree->confirmed = false;
    watch_parent(tree);
    tree_tell_neighbour(tree, &tree->parent, &(struct message){.kind = "tree.ping"});
}

void tree_lose_lifeline(struct tree *tree)
{
    const char *cause = "its standard input ended";

    tree->lifeline_to_root = false;
    if (tree->stopped)
        return;

    if (!tree->root_address)
        tree_release(tree, false, cause);
    else if (!tree->parent_is_root)
        seek_root(tree, cause);
    else if (tree->confirmed)
        probe_root(tree);
}

bool parent_hear(struct tree *tree, const struct message *message)
{
    if (strcmp(message->kind, "tree.end") == 0)
        tree_release(tree, true, "the job is over");
    else if (strcmp(message->kind, "tree.ping") == 0)
        tree_tell_neighbour(tree, &tree->parent, &(struct message){.kind = "tree.pong"});
    else if (strcmp(message->kind, "tree.welcome") == 0 || strcmp(message->kind, "tree.pong") == 0)
        parent_confirm(tree);
    else
        return false;
    return true;
}
