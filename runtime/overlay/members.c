/* Which hosts below this node have joined and which are lost, and how that news travels up.
 *
 * A daemon that loses a child forgets the child's whole subtree. Only the root knows better: it
 * adopts the rest (repair.c). Daemons keep their reports, to repeat them if they are adopted. */
#include <stdlib.h>
#include <string.h>

#include "runtime/overlay/state.h"
#include "runtime/util/memory.h"

/* What a daemon reports of a child. */
struct departure {
    struct loss loss;
    int subtree_count;
    int joined;
};

static void report(struct tree *tree, const struct message *message)
{
    struct msgbuf *msgbuf = tree_pack_for_neighbour(tree, message);

    if (!tree->parent_is_root)
        history_add(&tree->news, (struct history_entry){.msgbuf = msgbuf});
    edge_send_control(&tree->parent, msgbuf);
    msgbuf_release(msgbuf);
}

/* A cause is another program's words, which need not be UTF-8, so it travels as raw data. */
static const char *cause_of(const struct message *message)
{
    const char *text = message->data;

    return message->size > 0 && text[message->size - 1] == '\0' ? text : NULL;
}

/* ---- Growth ---- */

static void report_newcomers(struct tree *tree)
{
    json_t *head =
        json_pack("{so sb}", "hosts", tree->newcomers, "complete", tree->incomplete_children == 0);

    tree->newcomers = memory_check(json_array());
    report(tree, &(struct message){.kind = "tree.joined", .head = memory_check(head)});
}

int tree_report_growth(struct tree *tree)
{
    if (json_array_size(tree->newcomers) > 0)
        report_newcomers(tree);
    return tree->joined_count;
}

void members_settle(struct tree *tree, int host)
{
    if (tree->records[host].settled)
        return;

    tree->records[host].settled = true;
    if (--tree->unsettled_count == 0 && !tree->stopped)
        tree->transport->complete(tree->context);
}

static void add_newcomer(struct tree *tree, int host, const char *address)
{
    if (!tree_is_root(tree)) {
        if (json_array_append_new(tree->newcomers, json_pack("[is]", host, address)) != 0)
            memory_exhausted();
        return;
    }

    struct host_record *record = &tree->records[host];

    if (!record->address)
        record->address = memory_copy(address);
    if (!record->settled) {
        tree->joined_count++;
        tree->transport->joined(tree->context, host);
    }
    members_settle(tree, host);
}

/* Every host in the child's subtree has joined, or is no longer below this daemon. */
static void complete(struct tree *tree, struct child *child)
{
    if (child->complete || tree->stopped || tree_is_root(tree))
        return;

    child->complete = true;
    if (--tree->incomplete_children > 0)
        return;

    report_newcomers(tree);
    tree->transport->complete(tree->context);
}

void members_join(struct tree *tree, struct child *child, const char *address)
{
    add_newcomer(tree, child->hosts.first, address);
    if (child->hosts.count == 1)
        complete(tree, child);
}

static bool hear_joined(struct tree *tree, struct child *child, json_t *head)
{
    json_t *hosts;
    int is_complete;
    size_t index;
    json_t *pair;

    if (json_unpack(head, "{so sb}", "hosts", &hosts, "complete", &is_complete) != 0)
        return false;

    json_array_foreach (hosts, index, pair) {
        const char *address;
        int host;

        if (json_unpack(pair, "[is]", &host, &address) != 0 ||
            !span_holds(shape_below(child->hosts), host))
            return false;
        add_newcomer(tree, host, address);
    }
    if (is_complete)
        complete(tree, child);
    return true;
}

/* ---- Loss ---- */

/* The report goes up before anything that the loss sets free, so that no node sees a gather end
 * without knowing who is missing from it. */
static void pass_on(struct tree *tree, const struct departure *departure)
{
    const struct loss *loss = &departure->loss;
    int first = loss->host;
    json_t *head =
        json_pack("{si si sb si ss}", "host", first, "count", departure->subtree_count, "joined",
                  departure->joined, "reason", loss->reason, "witness", loss->witness);

    for (int host = first; host < first + departure->subtree_count; host++)
        tree->routes[host - tree->below.first] = NULL;

    /* The root will want the addresses of the orphans. */
    tree_report_growth(tree);
    report(tree, &(struct message){.kind = "tree.lost",
                                   .head = memory_check(head),
                                   .data = loss->cause,
                                   .size = strlen(loss->cause) + 1});
    channels_visit(tree, gather_review);
}

void members_lose(struct tree *tree, struct child *child, enum loss_reason reason,
                  const char *cause)
{
    struct loss loss = {child->hosts.first, reason, cause, tree->name, false};

    if (child->lost || tree->stopped)
        return;

    if (child->unproven && reason == LOSS_CUT_OFF)
        loss.reason = LOSS_UNREACHABLE;
    if (child->doubt && reason != LOSS_GARBLED) {
        loss.reason = LOSS_DIED;
        loss.cause = child->doubt;
    }
    if (tree_is_root(tree)) {
        repair_lose(tree, &loss, false);
        return;
    }

    tree_cut_child(tree, child);
    tree->transport->abandon(tree->context, child->hosts.first);
    pass_on(tree, &(struct departure){loss, child->hosts.count, child->joined});
    complete(tree, child);
    tree_writable(tree);
}

void tree_give_up(struct tree *tree, int host, enum loss_reason reason, const char *cause)
{
    if (tree_is_root(tree))
        repair_lose(tree, &(struct loss){host, reason, cause, tree->name, false}, false);
    else if (tree_own_child(tree, host))
        members_lose(tree, tree_own_child(tree, host), reason, cause);
}

/* From the last, so that no loss leaves a host to be launched in its place. */
void tree_stop_growing(struct tree *tree, const char *cause)
{
    for (int host = tree->below.count - 1; host >= 0; host--)
        if (!tree->records[host].settled)
            tree_give_up(tree, host, LOSS_START_STALLED, cause);
}

static bool hear_lost(struct tree *tree, struct child *child, const struct message *message)
{
    struct departure departure = {.loss.cause = cause_of(message)};
    struct loss *loss = &departure.loss;
    int reason;

    if (json_unpack(message->head, "{si si sb si ss}", "host", &loss->host, "count",
                    &departure.subtree_count, "joined", &departure.joined, "reason", &reason,
                    "witness", &loss->witness) != 0 ||
        !loss->cause || reason < 0 || reason >= LOSS_REASONS ||
        !span_holds(shape_below(child->hosts), loss->host) || departure.subtree_count < 1 ||
        departure.subtree_count > child->hosts.first + child->hosts.count - loss->host)
        return false;

    loss->reason = reason;
    if (!tree_is_root(tree))
        pass_on(tree, &departure);
    else
        repair_judge(tree, loss, !departure.joined);
    return true;
}

bool members_hear_drop(struct tree_channel *channel, const struct message *message)
{
    int host;

    if (json_unpack(message->head, "{si}", "host", &host) != 0)
        return false;

    tree_give_up(channel->tree, host, LOSS_DIED, "the root took it away");
    return true;
}

/* ---- Doubt ---- */

void members_probe(struct tree *tree, struct child *child, enum tree_watch watch)
{
    if (child->edge.peer == TREE_PEER_NONE || tree->stopped)
        return;

    tree->transport->watch(tree->context, child->edge.peer, watch);
    tree_tell_neighbour(tree, &child->edge, &(struct message){.kind = "tree.ping"});
}

void tree_doubt(struct tree *tree, int host, const char *cause)
{
    struct child *child = tree_own_child(tree, host);

    if (tree->stopped || !tree_child_toward(tree, host))
        return;

    if (child && child->joined) {
        free(child->doubt);
        child->doubt = memory_copy(cause);
        child->has_launcher = false;
        members_probe(tree, child, WATCH_BRIEF);
    } else if (!child && tree_is_root(tree)) {
        channel_send(&tree->own->base, tree_first_parent(tree, host),
                     &(struct message){.kind = "tree.doubt",
                                       .head = memory_check(json_pack("{si}", "host", host)),
                                       .data = cause,
                                       .size = strlen(cause) + 1});
    }
}

bool members_hear_doubt(struct tree_channel *channel, const struct message *message)
{
    int host;

    if (json_unpack(message->head, "{si}", "host", &host) != 0 || !cause_of(message))
        return false;

    tree_doubt(channel->tree, host, cause_of(message));
    return true;
}

static bool hear_pong(struct tree *tree, struct child *child)
{
    free(child->doubt);
    child->doubt = NULL;
    child->unproven = false;
    tree->transport->watch(tree->context, child->edge.peer, WATCH_USUAL);
    return true;
}

static bool hear_ping(struct tree *tree, struct child *child)
{
    tree_tell_neighbour(tree, &child->edge, &(struct message){.kind = "tree.pong"});
    return true;
}

/* A child's request to be adopted may cross the root's call. */
bool members_hear(struct tree *tree, struct child *from, const struct message *message)
{
    if (strcmp(message->kind, "tree.joined") == 0)
        return hear_joined(tree, from, message->head);
    if (strcmp(message->kind, "tree.lost") == 0)
        return hear_lost(tree, from, message);
    if (strcmp(message->kind, "tree.ping") == 0)
        return hear_ping(tree, from);
    if (strcmp(message->kind, "tree.pong") == 0)
        return hear_pong(tree, from);
    return strcmp(message->kind, "tree.seek") == 0 && from->adopted;
}
