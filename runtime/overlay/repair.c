/* The root's part in healing: it alone says which hosts are lost, and it adopts their children.
 *
 * With one judge, a host is never both lost and adopted, nor adopted twice. With one adopter,
 * relays need keep no messages. The price is up to a fan-out more children for each loss. */
#include <stdlib.h>
#include <string.h>

#include "runtime/overlay/state.h"
#include "runtime/util/memory.h"

/* The order to a host's parent goes ahead of all that the root sends about the change. So nothing
 * of a new epoch reaches the hosts concerned along their old path. */
static void cut_old_path(struct tree *tree, int host)
{
    struct child *child = tree_own_child(tree, host);

    if (child)
        tree_cut_child(tree, child);
    else
        channels_tell(tree->own, tree_first_parent(tree, host), "tree.drop",
                      json_pack("{si}", "host", host));
}

static struct child *adopt(struct tree *tree, struct span hosts)
{
    struct child *child = tree_add_child(tree, hosts, tree_child_toward(tree, hosts.first));

    child->adopted = true;
    child->has_launcher = tree->records[hosts.first].launched;
    edge_close(&child->edge);
    return child;
}

struct child *repair_take_over(struct tree *tree, int host)
{
    struct child *child = tree_own_child(tree, host);

    if (!child) {
        cut_old_path(tree, host);
        child = adopt(tree, tree_first_subtree(tree, host));
        upward_restart(tree, child->hosts);
    }
    return child;
}

/* ---- Losing a host ---- */

/* Returns the new children's places in the table. */
static struct span adopt_children_of(struct tree *tree, int host)
{
    struct span below = shape_below(tree_first_subtree(tree, host));
    struct span added = {tree->child_count, 0};

    for (int index = 0; index < shape_child_count(below, tree->fanout); index++) {
        struct span hosts = shape_child(below, tree->fanout, index);

        if (tree_child_toward(tree, hosts.first) && !tree_own_child(tree, hosts.first)) {
            adopt(tree, hosts);
            added.count++;
        }
    }
    if (added.count > 0)
        upward_restart(tree, below);
    return added;
}

/* Neighbours often die together, so an orphan has little time to answer. It is launched anew only
 * if it surely was never welcomed, since its ranks must not run twice. */
static void fetch(struct tree *tree, struct child *child, bool parent_never_joined)
{
    int host = child->hosts.first;
    const struct host_record *record = &tree->records[host];

    if (child->lost || child->joined || tree->stopped)
        return;

    if (record->address) {
        join_call(tree, child, record->address);
        members_probe(tree, child, WATCH_WARY);
    } else if (record->launched) {
        return;
    } else if (parent_never_joined || tree->tolerant) {
        join_launch(tree, host);
    } else {
        child->awaited = true;
        tree->transport->await_orphans(tree->context);
    }
}

void repair_lose(struct tree *tree, const struct loss *loss, bool never_joined)
{
    int host = loss->host;

    if (tree->stopped || !tree_child_toward(tree, host))
        return;

    if (tree->records[host].launched)
        never_joined = !tree->records[host].address;
    cut_old_path(tree, host);

    struct span orphans = adopt_children_of(tree, host);

    tree->routes[host] = NULL;
    downward_forget(tree, host);
    tree->transport->abandon(tree->context, host);
    tree->transport->lost(tree->context, loss);

    /* After a false claim every host is about to be given up, and none may be sent more. */
    for (int index = orphans.first;
         span_holds(orphans, index) && loss->reason != LOSS_CLAIMED_TWICE; index++)
        fetch(tree, tree->children[index], never_joined);
    members_settle(tree, host);
    channels_visit(tree, gather_review);
    tree_writable(tree);
}

/* A host that the root has adopted meanwhile is lost only to its former parent. So is one that
 * reached the root, and that its parent could not reach. */
void repair_judge(struct tree *tree, const struct loss *loss, bool never_joined)
{
    int host = loss->host;
    const struct host_record *record = &tree->records[host];

    if (!tree_child_toward(tree, host) || tree_own_child(tree, host))
        return;

    if (loss->reason == LOSS_UNREACHABLE && record->launched && record->address)
        join_call(tree, repair_take_over(tree, host), record->address);
    else
        repair_lose(tree, loss, never_joined);
}

void tree_stop_waiting(struct tree *tree)
{
    for (int index = 0, count = tree->child_count; index < count; index++)
        if (tree->children[index]->awaited)
            members_lose(tree, tree->children[index], LOSS_DIED,
                         "the daemon above it was lost while it was starting");
}

bool repair_hear_blame(struct tree_channel *channel, const struct message *message)
{
    int host;

    if (json_unpack(message->head, "{si}", "host", &host) != 0)
        return false;

    tree_give_up(channel->tree, host, LOSS_GARBLED, "it sent a malformed message");
    return true;
}

/* ---- A daemon that asks to be adopted ---- */

/* A host that was launched again may for a moment have two daemons, and only one may have ranks. */
static bool is_superseded(const struct host_record *record, const char *address)
{
    return record->address ? strcmp(record->address, address) != 0 : record->launched;
}

bool repair_hear_seek(struct tree *tree, tree_peer peer, const struct message *message)
{
    const char *address;
    int host = message->source;

    if (tree->stopped) {
        struct edge edge = {.transport = tree->transport, .context = tree->context, .peer = peer};

        tree_tell_neighbour(tree, &edge, &(struct message){.kind = "tree.end"});
        edge_close(&edge);
        return true;
    }

    if (json_unpack(message->head, "{ss}", "address", &address) != 0 ||
        !tree_child_toward(tree, host) || is_superseded(&tree->records[host], address))
        return false;

    /* This may be the only sign that its parent has died. */
    struct child *parent = tree_own_child(tree, tree_first_parent(tree, host));

    if (parent && !parent->has_launcher && !parent->doubt)
        members_probe(tree, parent, WATCH_WARY);
    return join_attach(tree, repair_take_over(tree, host), peer, address);
}
