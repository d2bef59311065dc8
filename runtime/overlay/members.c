/* Which hosts below this node have joined and which are lost, and how that news travels up. */
#include <string.h>

#include "runtime/overlay/state.h"
#include "runtime/util/memory.h"

static bool is_reason(int reason)
{
    return reason >= 0 && reason < LOSS_REASONS;
}

/* ---- Growth ---- */

int tree_report_growth(struct tree *tree)
{
    int joined = 0;

    for (int child = 0; child < tree->child_count; child++)
        joined += tree->children[child].joined;

    if (tree->self != CHANNEL_ROOT &&
        (joined != tree->reported_joined || tree->incomplete_children == 0))
        tree_tell_neighbour(
            tree, &tree->parent, "tree.grown",
            json_pack("{si sb}", "joined", joined, "complete", tree->incomplete_children == 0),
            NULL, 0);
    tree->reported_joined = joined;
    return joined;
}

void members_complete(struct tree *tree, struct child *child)
{
    if (child->complete || tree->stopped)
        return;

    child->complete = true;
    if (--tree->incomplete_children > 0)
        return;

    tree_report_growth(tree);
    tree->transport->complete(tree->context);
}

static bool hear_grown(struct tree *tree, struct child *child, json_t *head)
{
    int joined;
    int complete;

    if (json_unpack(head, "{si sb}", "joined", &joined, "complete", &complete) != 0 || joined < 0 ||
        joined >= child->hosts.count)
        return false;

    child->joined = 1 + joined;
    if (complete)
        members_complete(tree, child);
    return true;
}

/* ---- Loss ---- */

static void disconnect_child(struct tree *tree, struct child *child)
{
    if (child->edge.peer != TREE_PEER_NONE) {
        // NOLINTNEXTLINE(clang-analyzer-core.NullDereference): a child with a peer is in the table
        HASH_DELETE(hh, tree->children_by_peer, child);
        tree->transport->disconnect(tree->context, child->edge.peer);
    }
    edge_close(&child->edge);
}

void tree_stop(struct tree *tree)
{
    tree->stopped = true;
    for (int child = 0; child < tree->child_count; child++)
        disconnect_child(tree, &tree->children[child]);
    edge_close(&tree->parent);
}

/* The report goes up before anything that the loss sets free, so that no node sees a gather end
 * without knowing who is missing from it. */
static void record_loss(struct tree *tree, const struct loss *loss)
{
    memset(tree->gone + (loss->hosts.first - tree->below.first), true, (size_t)loss->hosts.count);
    if (tree->self != CHANNEL_ROOT)
        tree_tell_neighbour(tree, &tree->parent, "tree.lost",
                            json_pack("{si si si ss}", "first", loss->hosts.first, "count",
                                      loss->hosts.count, "reason", loss->reason, "witness",
                                      loss->witness),
                            loss->cause, strlen(loss->cause) + 1);
    tree->transport->lost(tree->context, loss);
    gather_review(tree);
}

void members_lose(struct tree *tree, struct child *child, struct loss loss)
{
    if (child->edge.closed)
        return;

    loss.hosts = child->hosts;
    if (!loss.witness)
        loss.witness = tree->name;

    disconnect_child(tree, child);
    record_loss(tree, &loss);
    members_complete(tree, child);
    tree_writable(tree);
}

/* A cause is another program's words, which need not be UTF-8, so it travels as raw data. */
static const char *cause_of(const struct message *message)
{
    const char *text = message->data;

    return message->size > 0 && text[message->size - 1] == '\0' ? text : NULL;
}

static bool hear_lost(struct tree *tree, struct child *child, const struct message *message)
{
    struct loss loss = {.cause = cause_of(message)};
    int end = child->hosts.first + child->hosts.count;
    int reason;

    if (json_unpack(message->head, "{si si si ss}", "first", &loss.hosts.first, "count",
                    &loss.hosts.count, "reason", &reason, "witness", &loss.witness) != 0 ||
        !loss.cause || !is_reason(reason) ||
        !span_holds(shape_below(child->hosts), loss.hosts.first) || loss.hosts.count < 1 ||
        loss.hosts.count > end - loss.hosts.first)
        return false;

    loss.reason = reason;
    record_loss(tree, &loss);
    return true;
}

void tree_hang_up(struct tree *tree, tree_peer peer, enum loss_reason reason, const char *cause)
{
    struct child *child = tree_child_at(tree, peer);

    if (tree->stopped)
        return;

    if (child) {
        members_lose(tree, child, (struct loss){.reason = reason, .cause = cause});
        return;
    }

    tree->transport->disconnect(tree->context, peer);
    if (peer == tree->parent.peer) {
        tree_stop(tree);
        tree->transport->orphaned(tree->context, cause);
    }
}

/* The loss is always declared by the host's parent, so that it is declared once. */
void tree_give_up(struct tree *tree, int host, enum loss_reason reason, const char *cause)
{
    tree_send(tree, shape_parent(tree->below, tree->fanout, host),
              &(struct message){
                  .kind = "tree.drop",
                  .head = memory_check(json_pack("{si si ss}", "host", host, "reason", reason,
                                                 "witness", tree->name)),
                  .data = cause,
                  .size = strlen(cause) + 1,
              });
}

static bool on_drop(void *context, const struct message *message)
{
    struct tree *tree = context;
    struct loss loss = {.cause = cause_of(message)};
    int host;
    int reason;

    if (json_unpack(message->head, "{si si ss}", "host", &host, "reason", &reason, "witness",
                    &loss.witness) != 0 ||
        !loss.cause || !is_reason(reason) || !tree_own_child(tree, host))
        return false;

    loss.reason = reason;
    members_lose(tree, tree_own_child(tree, host), loss);
    return true;
}

/* ---- Entry points ---- */

void members_begin(struct tree *tree)
{
    channel_handle(tree_channel(tree), "tree.drop", on_drop, tree);
}

bool members_hear(struct tree *tree, struct child *from, const struct message *message)
{
    if (strcmp(message->kind, "tree.grown") == 0)
        return hear_grown(tree, from, message->head);
    return strcmp(message->kind, "tree.lost") == 0 && hear_lost(tree, from, message);
}
