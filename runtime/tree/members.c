/* How daemons join the tree and leave it.
 *
 * A new daemon says hello to the node that launched it. If that is its parent, the answer is a
 * welcome, with the daemon's place and the names of the hosts below it. Otherwise the root launched
 * it, and tells the parent to adopt it: the parent then connects and sends the same welcome. */
#include <stdlib.h>
#include <string.h>

#include "runtime/plan/hostlist.h"
#include "runtime/plan/memory.h"
#include "runtime/tree/state.h"

static void tell_neighbour(struct tree *tree, struct edge *edge, const char *kind, json_t *head,
                           const void *data, size_t size)
{
    tree_send_over(tree, edge, TARGET_NEIGHBOUR,
                   &(struct tree_message){
                       .kind = kind, .head = memory_check(head), .data = data, .size = size});
}

static struct child *own_child(const struct tree *tree, int host)
{
    struct child *child = tree_child_toward(tree, host);

    return child && child->hosts.first == host ? child : NULL;
}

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

    if (tree->self != TREE_ROOT &&
        (joined != tree->reported_joined || tree->incomplete_children == 0))
        tell_neighbour(
            tree, &tree->parent, "tree.grown",
            json_pack("{si sb}", "joined", joined, "complete", tree->incomplete_children == 0),
            NULL, 0);
    tree->reported_joined = joined;
    return joined;
}

static void complete_child(struct tree *tree, struct child *child)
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
        complete_child(tree, child);
    return true;
}

/* ---- Loss ---- */

static void close_child(struct tree *tree, struct child *child)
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
        close_child(tree, &tree->children[child]);
    edge_close(&tree->parent);
}

/* The report goes up before anything that the loss sets free, so that no node sees a gather end
 * without knowing who is missing from it. */
static void record_loss(struct tree *tree, const struct loss *loss)
{
    memset(tree->gone + (loss->hosts.first - tree->below.first), true, (size_t)loss->hosts.count);
    if (tree->self != TREE_ROOT)
        tell_neighbour(tree, &tree->parent, "tree.lost",
                       json_pack("{si si si ss}", "first", loss->hosts.first, "count",
                                 loss->hosts.count, "reason", loss->reason, "witness",
                                 loss->witness),
                       loss->cause, strlen(loss->cause) + 1);
    tree->transport->lost(tree->context, loss);
    gather_review(tree);
}

/* Fills in the loss's hosts, and this node as the witness if there is no other. */
static void lose_child(struct tree *tree, struct child *child, struct loss loss)
{
    if (child->edge.closed)
        return;

    loss.hosts = child->hosts;
    if (!loss.witness)
        loss.witness = tree->name;

    close_child(tree, child);
    record_loss(tree, &loss);
    complete_child(tree, child);
    tree_writable(tree);
}

/* A cause is another program's words, which need not be UTF-8, so it travels as raw data. */
static const char *cause_of(const struct tree_message *message)
{
    const char *text = message->data;

    return message->size > 0 && text[message->size - 1] == '\0' ? text : NULL;
}

static bool hear_lost(struct tree *tree, struct child *child, const struct tree_message *message)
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
    struct child *child;

    if (tree->stopped)
        return;

    HASH_FIND(hh, tree->children_by_peer, &peer, sizeof peer, child);
    if (child) {
        lose_child(tree, child, (struct loss){.reason = reason, .cause = cause});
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
              &(struct tree_message){
                  .kind = "tree.drop",
                  .head = memory_check(json_pack("{si si ss}", "host", host, "reason", reason,
                                                 "witness", tree->name)),
                  .data = cause,
                  .size = strlen(cause) + 1,
              });
}

static bool on_drop(void *context, const struct tree_message *message)
{
    struct tree *tree = context;
    struct loss loss = {.cause = cause_of(message)};
    int host;
    int reason;

    if (json_unpack(message->head, "{si si ss}", "host", &host, "reason", &reason, "witness",
                    &loss.witness) != 0 ||
        !loss.cause || !is_reason(reason) || !own_child(tree, host))
        return false;

    loss.reason = reason;
    lose_child(tree, own_child(tree, host), loss);
    return true;
}

/* ---- Taking a child in ---- */

static bool attach_child(struct tree *tree, struct child *child, tree_peer peer)
{
    struct child *known;

    HASH_FIND(hh, tree->children_by_peer, &peer, sizeof peer, known);
    if (known || peer == tree->parent.peer || child->edge.closed ||
        child->edge.peer != TREE_PEER_NONE)
        return false;

    child->edge.peer = peer;
    child->joined = 1;
    HASH_ADD(hh, tree->children_by_peer, edge.peer, sizeof peer, child);
    memory_check(child->hh.tbl);
    tree->transport->watch(tree->context, peer);

    tree_writable(tree);
    if (child->hosts.count == 1)
        complete_child(tree, child);
    return true;
}

static bool hear_hello(struct tree *tree, tree_peer peer, json_t *head)
{
    const char *address;
    json_t *claim;

    if (json_unpack(head, "{ss so}", "address", &address, "claim", &claim) != 0)
        return false;

    int host = tree->transport->admit(tree->context, claim);

    if (!span_holds(tree->below, host))
        return false;
    if (own_child(tree, host))
        return attach_child(tree, own_child(tree, host), peer);

    tree_send(tree, shape_parent(tree->below, tree->fanout, host),
              &(struct tree_message){
                  .kind = "tree.adopt",
                  .head = memory_check(json_pack("{si ss}", "host", host, "address", address)),
              });
    return true;
}

static bool on_adopt(void *context, const struct tree_message *message)
{
    struct tree *tree = context;
    const char *address;
    int host;

    if (json_unpack(message->head, "{si ss}", "host", &host, "address", &address) != 0 ||
        !own_child(tree, host))
        return false;

    struct child *child = own_child(tree, host);
    tree_peer peer = tree->transport->connect(tree->context, address);

    if (peer == TREE_PEER_NONE || !attach_child(tree, child, peer))
        lose_child(tree, child, (struct loss){.reason = LOSS_UNREACHABLE, .cause = address});
    return true;
}

/* ---- Taking one's own place ---- */

static json_t *pack_host(const struct tree_host *host)
{
    return memory_check(json_pack("[s s? i b]", host->name, host->user, host->port, host->by_root));
}

static bool unpack_host(json_t *entry, struct tree_host *host)
{
    json_t *user;
    int by_root;

    if (json_unpack(entry, "[s o i b]", &host->name, &user, &host->port, &by_root) != 0)
        return false;

    host->user = json_string_value(user);
    host->by_root = by_root;
    return true;
}

static void append(json_t *array, json_t *item)
{
    if (json_array_append_new(array, item) != 0)
        memory_exhausted();
}

static void queue_welcome(struct tree *tree, struct child *child, json_t *roster,
                          const struct tree_settings *settings)
{
    json_t *share = memory_check(json_array());

    for (int host = child->hosts.first; span_holds(child->hosts, host); host++)
        append(share, json_incref(json_array_get(roster, (size_t)(host - tree->self))));
    tell_neighbour(tree, &child->edge, "tree.welcome",
                   json_pack("{si si si so sO}", "self", child->hosts.first, "hosts",
                             tree->host_count, "fanout", tree->fanout, "roster", share, "settings",
                             settings->head),
                   settings->data, settings->size);
}

/* `roster` has a sound entry for this node and then for each host below. Each child's welcome is
 * queued here, ahead of whatever is sent to it before it joins. */
static void take_place(struct tree *tree, json_t *roster, const struct tree_settings *settings)
{
    struct tree_host host = {0};

    unpack_host(json_array_get(roster, 0), &host);
    tree->name = memory_copy(host.name);
    tree->placed = true;
    tree->below = (struct span){tree->self + 1, (int)json_array_size(roster) - 1};
    tree->child_count = shape_child_count(tree->below, tree->fanout);
    tree->incomplete_children = tree->child_count;
    if (tree->child_count == 0)
        return;

    tree->gone = memory_new((size_t)tree->below.count, sizeof *tree->gone);
    tree->children = memory_new((size_t)tree->child_count, sizeof *tree->children);
    for (int index = 0; index < tree->child_count; index++) {
        struct child *child = &tree->children[index];

        child->edge = (struct edge){.transport = tree->transport, .context = tree->context};
        child->hosts = shape_child(tree->below, tree->fanout, index);
        queue_welcome(tree, child, roster, settings);
    }

    for (int number = tree->below.first; span_holds(tree->below, number); number++) {
        unpack_host(json_array_get(roster, (size_t)(number - tree->self)), &host);
        if (host.by_root ? tree->self == TREE_ROOT : own_child(tree, number) != NULL)
            tree->transport->launch(tree->context, number, &host);
    }
}

void tree_found(struct tree *tree, const char *name, const struct tree_host *hosts, int host_count,
                int fanout, const struct tree_settings *settings)
{
    json_t *roster = memory_check(json_array());

    append(roster, pack_host(&(struct tree_host){.name = name}));
    for (int host = 0; host < host_count; host++)
        append(roster, pack_host(&hosts[host]));

    tree->self = TREE_ROOT;
    tree->host_count = host_count;
    tree->fanout = fanout;
    edge_close(&tree->parent);
    take_place(tree, roster, settings);
    json_decref(roster);
}

void tree_announce(struct tree *tree, tree_peer starter, const char *address, json_t *claim)
{
    tree->parent.peer = starter;
    tell_neighbour(tree, &tree->parent, "tree.hello",
                   json_pack("{ss so}", "address", address, "claim", claim), NULL, 0);
}

static bool roster_is_sound(json_t *roster, int room)
{
    struct tree_host host;
    size_t index;
    json_t *entry;

    if (json_array_size(roster) == 0 || json_array_size(roster) > (size_t)room)
        return false;
    json_array_foreach (roster, index, entry)
        if (!unpack_host(entry, &host))
            return false;
    return true;
}

static bool hear_welcome(struct tree *tree, tree_peer peer, const struct tree_message *message)
{
    int self;
    int hosts;
    int fanout;
    json_t *roster;
    struct tree_settings settings = {.data = message->data, .size = message->size};

    if (json_unpack(message->head, "{si si si so so}", "self", &self, "hosts", &hosts, "fanout",
                    &fanout, "roster", &roster, "settings", &settings.head) != 0 ||
        hosts > (int)HOSTS_MAX || self < 0 || self >= hosts || fanout < 1 ||
        !roster_is_sound(roster, hosts - self) ||
        !tree->transport->welcomed(tree->context, &settings))
        return false;

    if (peer != tree->parent.peer)
        tree->transport->disconnect(tree->context, tree->parent.peer);
    tree->parent.peer = peer;
    tree->transport->watch(tree->context, peer);

    tree->self = self;
    tree->host_count = hosts;
    tree->fanout = fanout;
    take_place(tree, roster, &settings);
    return true;
}

/* ---- Entry points ---- */

void members_begin(struct tree *tree)
{
    tree_handle(tree, "tree.adopt", on_adopt, tree);
    tree_handle(tree, "tree.drop", on_drop, tree);
}

bool members_hear(struct tree *tree, struct child *from, const struct tree_message *message)
{
    if (strcmp(message->kind, "tree.grown") == 0)
        return hear_grown(tree, from, message->head);
    return strcmp(message->kind, "tree.lost") == 0 && hear_lost(tree, from, message);
}

bool members_greet(struct tree *tree, tree_peer peer, const struct tree_message *message)
{
    if (tree->placed)
        return strcmp(message->kind, "tree.hello") == 0 && hear_hello(tree, peer, message->head);
    return strcmp(message->kind, "tree.welcome") == 0 && hear_welcome(tree, peer, message);
}
