/* How daemons join the tree.
 *
 * A new daemon says hello to the node that launched it. If that is its parent, the answer is a
 * welcome, with the daemon's place and the names of the hosts below it. Otherwise the root launched
 * it, and tells the parent to adopt it: the parent then connects and sends the same welcome. */
#include <stdlib.h>
#include <string.h>

#include "runtime/overlay/state.h"
#include "runtime/util/memory.h"

/* ---- Taking a child in ---- */

static bool attach_child(struct tree *tree, struct child *child, tree_peer peer)
{
    if (tree_child_at(tree, peer) || peer == tree->parent.peer || child->edge.closed ||
        child->edge.peer != TREE_PEER_NONE)
        return false;

    child->edge.peer = peer;
    child->joined = 1;
    HASH_ADD(hh, tree->children_by_peer, edge.peer, sizeof peer, child);
    memory_check(child->hh.tbl);
    tree->transport->watch(tree->context, peer);

    tree_writable(tree);
    if (child->hosts.count == 1)
        members_complete(tree, child);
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
    if (tree_own_child(tree, host))
        return attach_child(tree, tree_own_child(tree, host), peer);

    tree_send(tree, shape_parent(tree->below, tree->fanout, host),
              &(struct message){
                  .kind = "tree.adopt",
                  .head = memory_check(json_pack("{si ss}", "host", host, "address", address)),
              });
    return true;
}

static bool on_adopt(void *context, const struct message *message)
{
    struct tree *tree = context;
    const char *address;
    int host;

    if (json_unpack(message->head, "{si ss}", "host", &host, "address", &address) != 0 ||
        !tree_own_child(tree, host))
        return false;

    struct child *child = tree_own_child(tree, host);
    tree_peer peer = tree->transport->connect(tree->context, address);

    if (peer == TREE_PEER_NONE || !attach_child(tree, child, peer))
        members_lose(tree, child, (struct loss){.reason = LOSS_UNREACHABLE, .cause = address});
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
    tree_tell_neighbour(tree, &child->edge, "tree.welcome",
                        json_pack("{si si si so sO}", "self", child->hosts.first, "hosts",
                                  tree->host_count, "fanout", tree->fanout, "roster", share,
                                  "settings", settings->head),
                        settings->data, settings->size);
}

/* `roster` has a sound entry for this node and then for each host below. Each child's welcome is
 * queued here, ahead of whatever is sent to it before it joins. */
static void take_place(struct tree *tree, json_t *roster, const struct tree_settings *settings)
{
    struct tree_host host = {0};

    unpack_host(json_array_get(roster, 0), &host);
    tree->name = memory_copy(host.name);
    tree->channel.name = tree->name;
    tree->channel.self = tree->self;
    tree->channel.host_count = tree->host_count;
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
        if (host.by_root ? tree->self == CHANNEL_ROOT : tree_own_child(tree, number) != NULL)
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

    tree->self = CHANNEL_ROOT;
    tree->host_count = host_count;
    tree->fanout = fanout;
    edge_close(&tree->parent);
    take_place(tree, roster, settings);
    json_decref(roster);
}

void tree_announce(struct tree *tree, tree_peer starter, const char *address, json_t *claim)
{
    tree->parent.peer = starter;
    tree_tell_neighbour(tree, &tree->parent, "tree.hello",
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

static bool hear_welcome(struct tree *tree, tree_peer peer, const struct message *message)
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

void join_begin(struct tree *tree)
{
    channel_handle(tree_channel(tree), "tree.adopt", on_adopt, tree);
}

bool join_hear(struct tree *tree, tree_peer peer, const struct message *message)
{
    if (tree->placed)
        return strcmp(message->kind, "tree.hello") == 0 && hear_hello(tree, peer, message->head);
    return strcmp(message->kind, "tree.welcome") == 0 && hear_welcome(tree, peer, message);
}
