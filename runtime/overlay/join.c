/* How daemons join the tree.
 *
 * A new daemon says hello to the node that launched it. If that is its parent, the answer is a
 * welcome, with the daemon's place and the names of the hosts below it. Otherwise the root launched
 * it, and tells the parent to admit it: the parent then connects and sends the same welcome. If
 * it gets no answer, the root keeps the daemon for itself.
 *
 * In a tolerant tree a parent holds its welcome back until the root has heard of the new daemon. So
 * a host that the root does not know has run nothing, and can be launched again if its parent dies.
 * One that the root does know is never launched again, so it asks to be adopted, welcomed or not.
 *
 * The root welcomes the daemons that it adopts too, since it cannot know which of them had been. */
#include <stdlib.h>
#include <string.h>

#include "runtime/overlay/state.h"
#include "runtime/util/memory.h"

/* ---- Rosters: an entry for a node, and then for each host below it ---- */

static void append(json_t *array, json_t *item)
{
    if (json_array_append_new(array, item) != 0)
        memory_exhausted();
}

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

static struct tree_host look_up(const struct tree *tree, json_t *roster, int host)
{
    struct tree_host details = {0};

    unpack_host(json_array_get(roster, (size_t)(host - tree->self)), &details);
    return details;
}

static bool roster_is_valid(json_t *roster, int room)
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

/* ---- Taking a child in ---- */

static struct msgbuf *pack_welcome(struct tree *tree, const struct child *child, json_t *roster,
                                   const struct tree_settings *settings, uint32_t epoch)
{
    json_t *share = memory_check(json_array());

    for (int host = child->hosts.first; span_holds(child->hosts, host); host++)
        append(share, json_incref(json_array_get(roster, (size_t)(host - tree->self))));

    json_t *head =
        json_pack("{si si si sI sb sb sb ss so sO}", "self", child->hosts.first, "hosts",
                  tree_host_count(tree), "fanout", tree->fanout, "epoch", (json_int_t)epoch,
                  "relayed", !tree_is_root(tree) || child->adopted, "tolerant", tree->tolerant,
                  "by_root", tree_is_root(tree) && (!child->adopted || child->has_launcher), "root",
                  tree->root_address, "roster", share, "settings", settings->head);

    return tree_pack_for_neighbour(tree, &(struct message){.kind = "tree.welcome",
                                                           .head = memory_check(head),
                                                           .data = settings->data,
                                                           .size = settings->size});
}

static void welcome(struct tree *tree, struct child *child, json_t *roster,
                    const struct tree_settings *settings)
{
    struct msgbuf *msgbuf = pack_welcome(tree, child, roster, settings, tree->own->epoch);

    edge_send_control(&child->edge, msgbuf);
    msgbuf_release(msgbuf);
}

static struct tree_settings root_settings(const struct tree *tree)
{
    return (struct tree_settings){tree->settings_head, tree->settings_data->bytes,
                                  tree->settings_data->size};
}

static void welcome_late(struct tree *tree, struct child *child)
{
    struct tree_settings settings = root_settings(tree);

    welcome(tree, child, tree->roster, &settings);
}

bool join_attach(struct tree *tree, struct child *child, tree_peer peer, const char *address)
{
    if (tree_child_at(tree, peer) || peer == tree->parent.peer || child->lost || child->joined)
        return false;

    child->joined = true;
    child->awaited = false;
    child->edge.peer = peer;
    HASH_ADD(hh, tree->children_by_peer, edge.peer, sizeof peer, child);
    memory_check(child->hh.tbl);
    tree->transport->watch(tree->context, peer, WATCH_USUAL);

    if (child->adopted) {
        child->edge.closed = false;
        welcome_late(tree, child);
        downward_replay(tree, child);
    }
    tree_writable(tree);
    if (child->edge.held)
        channels_tell(tree->own, CHANNEL_ROOT, "tree.knock",
                      json_pack("{si ss}", "host", child->hosts.first, "address", address));
    else
        members_join(tree, child, address);
    return true;
}

void join_call(struct tree *tree, struct child *child, const char *address)
{
    tree_peer peer = tree->transport->connect(tree->context, address);

    if (peer == TREE_PEER_NONE || !join_attach(tree, child, peer, address))
        members_lose(tree, child, LOSS_UNREACHABLE, address);
}

static void tell_parent_to_admit(struct tree *tree, int host, const char *address)
{
    tree->records[host].address = memory_copy(address);
    channels_tell(tree->own, tree_first_parent(tree, host), "tree.admit",
                  json_pack("{si ss}", "host", host, "address", address));
}

bool join_hear_hello(struct tree *tree, tree_peer peer, const struct message *message)
{
    const char *address;
    json_t *claim;
    bool keep = false;

    if (!tree->placed ||
        json_unpack(message->head, "{ss so}", "address", &address, "claim", &claim))
        return false;

    int host = tree->transport->admit(tree->context, peer, claim, &keep);
    struct child *child = tree_own_child(tree, host);

    if (child && !child->joined)
        child->edge.held = tree->tolerant && !tree_is_root(tree);
    if (child)
        return join_attach(tree, child, peer, address);
    if (!tree_is_root(tree) || !tree_child_toward(tree, host) || tree->records[host].address)
        return false;
    if (keep)
        return join_attach(tree, repair_take_over(tree, host), peer, address);

    tell_parent_to_admit(tree, host, address);
    return true;
}

/* It may come from a parent that is lost by now, about a host that was launched again. */
bool join_hear_knock(struct tree_channel *channel, const struct message *message)
{
    struct tree *tree = channel->tree;
    const char *address;
    int host;

    if (json_unpack(message->head, "{si ss}", "host", &host, "address", &address) != 0)
        return false;

    if (tree_child_toward(tree, host) && !tree_own_child(tree, host) &&
        !tree->records[host].address)
        tell_parent_to_admit(tree, host, address);
    return true;
}

bool join_hear_admit(struct tree_channel *channel, const struct message *message)
{
    const char *address;
    int host;

    if (json_unpack(message->head, "{si ss}", "host", &host, "address", &address) != 0)
        return false;

    struct child *child = tree_own_child(channel->tree, host);

    if (child && child->edge.held) {
        child->edge.held = false;
        tree_writable(channel->tree);
        members_join(channel->tree, child, address);
    } else if (child && !child->joined) {
        child->unproven = true;
        join_call(channel->tree, child, address);
        members_probe(channel->tree, child, WATCH_BRIEF);
    }
    return true;
}

/* ---- Taking one's own place ---- */

static void launch(struct tree *tree, json_t *roster, int host)
{
    struct tree_host details = look_up(tree, roster, host);
    struct child *child = tree_own_child(tree, host);

    if (child)
        child->has_launcher = true;
    if (tree_is_root(tree))
        tree->records[host].launched = true;
    tree->transport->launch(tree->context, host, &details);
}

void join_launch(struct tree *tree, int host)
{
    launch(tree, tree->roster, host);
}

/* Each child's welcome is queued here, ahead of whatever is sent to it before it joins. */
static void take_place(struct tree *tree, int host_count, json_t *roster,
                       const struct tree_settings *settings)
{
    tree->name = memory_copy(look_up(tree, roster, tree->self).name);
    tree->placed = true;
    tree->below = (struct span){tree->self + 1, (int)json_array_size(roster) - 1};
    tree->routes = memory_new((size_t)tree->below.count + 1, sizeof(struct child *));
    tree->incomplete_children = shape_child_count(tree->below, tree->fanout);
    channels_extend(tree, host_count);

    for (int index = 0; index < tree->incomplete_children; index++)
        welcome(tree, tree_add_child(tree, shape_child(tree->below, tree->fanout, index), NULL),
                roster, settings);

    for (int host = tree->below.first; span_holds(tree->below, host); host++)
        if (look_up(tree, roster, host).by_root ? tree_is_root(tree)
                                                : tree_own_child(tree, host) != NULL)
            launch(tree, roster, host);
}

void tree_found(struct tree *tree, const struct tree_layout *layout,
                const struct tree_settings *settings)
{
    tree->roster = memory_check(json_array());
    append(tree->roster, pack_host(&(struct tree_host){.name = layout->name}));
    for (int host = 0; host < layout->host_count; host++)
        append(tree->roster, pack_host(&layout->hosts[host]));

    tree->self = CHANNEL_ROOT;
    tree->fanout = layout->fanout;
    tree->tolerant = layout->tolerant;
    tree->root_address = memory_copy(layout->address);
    tree->shaped = (struct span){0, layout->host_count};
    tree->unsettled_count = layout->host_count;
    tree->records = memory_new((size_t)layout->host_count + 1, sizeof *tree->records);
    tree->settings_head = json_incref(settings->head);
    tree->settings_data = msgbuf_new();
    msgbuf_append(tree->settings_data, settings->data, settings->size);

    edge_close(&tree->parent);
    take_place(tree, layout->host_count, tree->roster, settings);
}

void tree_launch_rest(struct tree *tree)
{
    struct tree_settings settings = root_settings(tree);

    for (int index = 0; index < tree->child_count; index++) {
        struct child *child = tree->children[index];
        struct span below = shape_below(child->hosts);

        if (child->joined || child->lost || below.count == 0 ||
            tree->records[child->hosts.first].address ||
            !tree->records[child->hosts.first].launched)
            continue;

        for (int host = below.first; span_holds(below, host); host++) {
            if (tree->records[host].launched || !tree_child_toward(tree, host))
                continue;

            struct tree_host details = look_up(tree, tree->roster, host);

            details.by_root = true;
            json_array_set_new(tree->roster, (size_t)(host - tree->self), pack_host(&details));
            join_launch(tree, host);
        }

        if (child->adopted)
            continue;

        /* It was queued when the tree was founded, before any repair. */
        struct msgbuf *msgbuf = pack_welcome(tree, child, tree->roster, &settings, 0);

        edge_replace_first(&child->edge, msgbuf);
        msgbuf_release(msgbuf);
    }
}

const char *tree_fallback_address(const struct tree *tree)
{
    return tree->tolerant && !tree_is_root(tree) ? tree->root_address : NULL;
}

void tree_set_fallback(struct tree *tree, const char *root_address, int self)
{
    tree->root_address = memory_copy(root_address);
    tree->self = self;
}

void tree_announce(struct tree *tree, tree_peer spawner, const char *address, json_t *claim)
{
    json_t *head = memory_check(json_pack("{ss so}", "address", address, "claim", claim));

    tree->address = memory_copy(address);
    tree->parent.peer = spawner;
    tree_tell_neighbour(tree, &tree->parent, &(struct message){.kind = "tree.hello", .head = head});
}

/* A daemon that the root launched stays connected to it, which costs nothing while it is idle: the
 * root may have to adopt it, and then both must agree on their connection. */
bool join_hear_welcome(struct tree *tree, tree_peer peer, const struct message *message)
{
    struct tree_settings settings = {.data = message->data, .size = message->size};
    bool from_root = message->source == CHANNEL_ROOT;
    int self;
    int hosts;
    int fanout;
    int relayed;
    json_int_t epoch;
    const char *root;
    json_t *roster;

    if (tree->placed) {
        if (!from_root || tree_is_root(tree) || tree->parent_is_root)
            return false;
        parent_follow_root(tree, peer);
        return true;
    }

    if (json_unpack(message->head, "{si si si sI sb ss so so}", "self", &self, "hosts", &hosts,
                    "fanout", &fanout, "epoch", &epoch, "relayed", &relayed, "root", &root,
                    "roster", &roster, "settings", &settings.head) != 0 ||
        hosts > (int)HOSTS_MAX || self < 0 || self >= hosts || fanout < 1 ||
        !roster_is_valid(roster, hosts - self) ||
        !tree->transport->welcomed(tree->context, &settings))
        return false;

    tree->self = self;
    tree->fanout = fanout;
    tree->own->epoch = (uint32_t)epoch;
    tree->relayed = relayed;
    tree->tolerant = json_is_true(json_object_get(message->head, "tolerant"));
    free(tree->root_address);
    tree->root_address = memory_copy(root);
    tree->parent.peer = peer;
    tree->parent_is_root = from_root;
    tree->lifeline_to_root = json_is_true(json_object_get(message->head, "by_root")) ||
                             look_up(tree, roster, self).by_root;
    parent_confirm(tree);
    take_place(tree, hosts, roster, &settings);
    return true;
}

/* ---- Growing later ---- */

int tree_add_host(struct tree *tree, const struct tree_host *details)
{
    int host = tree->below.count++;
    size_t count = (size_t)tree->below.count;

    tree->routes = memory_check(reallocarray(tree->routes, count, sizeof(struct child *)));
    tree->records = memory_check(reallocarray(tree->records, count, sizeof *tree->records));
    tree->routes[host] = NULL;
    tree->records[host] = (struct host_record){.settled = true};
    append(tree->roster, pack_host(details));

    channels_tell(tree->own, CHANNEL_ALL, "tree.grew", json_pack("{si}", "hosts", host + 1));
    channels_extend(tree, host + 1);
    welcome_late(tree, tree_add_child(tree, (struct span){host, 1}, NULL));
    join_launch(tree, host);
    return host;
}

bool join_hear_grew(struct tree_channel *channel, const struct message *message)
{
    int hosts;

    if (json_unpack(message->head, "{si}", "hosts", &hosts) != 0 || hosts > (int)HOSTS_MAX)
        return false;

    if (hosts > tree_host_count(channel->tree))
        channels_extend(channel->tree, hosts);
    return true;
}
