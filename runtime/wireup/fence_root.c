#include "runtime/wireup/fence_root.h"

#include <arpa/inet.h>
#include <stdlib.h>
#include <string.h>

#include <utlist.h>

#include "runtime/util/memory.h"
#include "runtime/util/table.h"
#include "runtime/wireup/fence_messages.h"

/* For more hosts than this, a broadcast costs the root less. */
#define UNICAST_HOSTS_MAX 16

struct tally {
    char id[FENCE_ID_LENGTH + 1];
    struct rankset ranks;
    struct rankset hosts;

    /* The latest round that a rank waits in, and the latest that all have given their part of. The
     * fence is stalled while the first is ahead. */
    json_int_t wanted;
    json_int_t completed;

    struct tally *prev, *next;
    UT_hash_handle hh;
};

struct fence_root {
    struct channel *channel;
    const struct rankmap *map;
    struct fence_root_events events;
    struct tally *table;
    struct tally *stalled; /* the longest first */
    uint32_t serial;
    struct rankset lost; /* hosts */
    struct rankset excused;
};

/* The tally of the fence that a message speaks of, or NULL if its head is malformed. */
static struct tally *read_head(struct fence_root *root, json_t *json, struct fence_head *head)
{
    struct rankset ranks;
    if (!fence_head_read(json, root->map->size, head, &ranks))
        return NULL;

    struct tally *tally;
    HASH_FIND_STR(root->table, head->id, tally);
    if (tally) {
        rankset_clear(&ranks);
        return tally;
    }

    tally = memory_new(1, sizeof *tally);
    memcpy(tally->id, head->id, FENCE_ID_LENGTH);
    tally->ranks = ranks;
    tally->hosts = rankset_hosts(&ranks, root->map, channel_host_count(root->channel));
    HASH_ADD_STR(root->table, id, tally);
    return tally;
}

/* One by one only where that takes no more messages from the root than a broadcast does. */
static void send_to_hosts(struct fence_root *root, const struct tally *tally,
                          const struct message *message)
{
    if (rankset_size(&tally->hosts) > UNICAST_HOSTS_MAX) {
        channel_send(root->channel, CHANNEL_ALL, message);
        return;
    }

    for (size_t i = 0; i < tally->hosts.count; i++) {
        struct span hosts = tally->hosts.spans[i];
        for (int host = hosts.first; span_holds(hosts, host); host++) {
            json_incref(message->head);
            channel_send(root->channel, host, message);
        }
    }
    json_decref(message->head);
}

static void set_rounds(struct fence_root *root, struct tally *tally, json_int_t wanted,
                       json_int_t completed)
{
    bool any_before = root->stalled != NULL;
    bool was_stalled = tally->wanted > tally->completed;
    tally->wanted = wanted;
    tally->completed = completed;

    if (!was_stalled && wanted > completed)
        DL_APPEND(root->stalled, tally);
    else if (was_stalled && wanted <= completed)
        DL_DELETE(root->stalled, tally);

    if (any_before != (root->stalled != NULL) && root->events.stalled)
        root->events.stalled(root->events.context, !any_before);
}

static bool is_roll_call(const struct tally *tally)
{
    return strcmp(tally->id, FENCE_ROLL_CALL_ID) == 0;
}

static uint32_t count_among(const struct rankset *few, const struct rankset *all)
{
    struct rankset rest = rankset_without(few, all);
    uint32_t count = rankset_size(few) - rankset_size(&rest);
    rankset_clear(&rest);
    return count;
}

static void check_losses(const struct fence_root *root, const struct tally *tally)
{
    uint32_t lost = count_among(&root->lost, &tally->hosts);
    if (lost > 0 && !is_roll_call(tally) && root->events.broken)
        root->events.broken(root->events.context, lost);
}

void fence_root_lose_host(struct fence_root *root, uint32_t host)
{
    rankset_join(&root->lost, &(struct rankset){&(struct span){(int)host, 1}, 1});
    for (const struct tally *tally = root->stalled; tally; tally = tally->next)
        check_losses(root, tally);
}

void fence_root_excuse_host(struct fence_root *root, uint32_t host)
{
    rankset_join(&root->excused, &(struct rankset){&(struct span){(int)host, 1}, 1});
    channel_send(root->channel, CHANNEL_ALL,
                 &(struct message){.kind = FENCE_EXCUSE,
                                   .lane = LANE_WIREUP,
                                   .head = memory_check(json_pack("{si}", "host", (int)host))});
}

static bool on_parts(void *context, const struct message *message)
{
    struct fence_root *root = context;
    struct fence_head head;
    struct tally *tally = read_head(root, message->head, &head);
    if (!tally)
        return false;

    /* Parts from before a host was excused are being sent again. */
    if (head.number != rankset_size(&root->excused))
        return true;

    /* A gather does not wait for lost hosts, but the ranks must not go on as if those had come. */
    bool roll_call = is_roll_call(tally);
    uint32_t hosts = rankset_size(&tally->hosts) - count_among(&root->excused, &tally->hosts);
    if (message->parts != hosts && !roll_call) {
        if (root->events.broken)
            root->events.broken(root->events.context, hosts - message->parts);
        return true;
    }

    set_rounds(root, tally, tally->wanted, head.round);
    if (message->dropped > 0) {
        if (root->events.too_large)
            root->events.too_large(root->events.context, hosts, message->dropped);
        return true;
    }

    send_to_hosts(root, tally,
                  &(struct message){.kind = FENCE_RELEASE,
                                    .lane = LANE_WIREUP,
                                    .head = fence_head_write(tally->id, head.round, &tally->ranks,
                                                             ++root->serial),
                                    .data = message->data,
                                    .size = message->size});
    if (root->events.completed)
        root->events.completed(root->events.context, roll_call);
    return true;
}

static bool on_waiting(void *context, const struct message *message)
{
    struct fence_root *root = context;
    struct fence_head head;
    struct tally *tally = read_head(root, message->head, &head);
    if (!tally)
        return false;

    if (head.round > tally->wanted && head.round > tally->completed) {
        set_rounds(root, tally, head.round, tally->completed);
        check_losses(root, tally);
        send_to_hosts(root, tally,
                      &(struct message){.kind = FENCE_WANTED,
                                        .lane = LANE_WIREUP,
                                        .head = json_incref(message->head)});
    }
    return true;
}

/* On the control lane, so that the answer keeps ahead of whatever ends the job. */
void fence_root_census(struct fence_root *root)
{
    const struct tally *tally = root->stalled;
    if (!tally)
        return;

    json_t *head = fence_head_write(tally->id, tally->completed + 1, &tally->ranks, ++root->serial);
    channel_send(root->channel, CHANNEL_ALL, &(struct message){.kind = FENCE_CENSUS, .head = head});
}

static bool on_missing(void *context, const struct message *message)
{
    struct fence_root *root = context;
    size_t count = message->size / sizeof(uint32_t);
    if (count == 0)
        return true;

    uint32_t *ranks = memory_new(count, sizeof *ranks);
    memcpy(ranks, message->data, count * sizeof *ranks);
    bool valid = true;
    for (size_t i = 0; i < count; i++) {
        ranks[i] = ntohl(ranks[i]);
        valid = valid && ranks[i] < root->map->size;
    }

    if (valid && root->events.missing)
        root->events.missing(root->events.context, ranks, count);
    free(ranks);
    return valid;
}

struct fence_root *fence_root_new(struct channel *channel, const struct rankmap *map,
                                  const struct fence_root_events *events)
{
    struct fence_root *root = memory_new(1, sizeof *root);
    *root = (struct fence_root){.channel = channel, .map = map, .events = *events};

    channel_handle(channel, FENCE_PART, on_parts, root);
    channel_handle(channel, FENCE_WAITING, on_waiting, root);
    channel_handle(channel, FENCE_MISSING, on_missing, root);
    return root;
}

static void free_tally(struct tally *tally)
{
    rankset_clear(&tally->ranks);
    rankset_clear(&tally->hosts);
    free(tally);
}

void fence_root_free(struct fence_root *root)
{
    channel_handle(root->channel, FENCE_PART, NULL, NULL);
    channel_handle(root->channel, FENCE_WAITING, NULL, NULL);
    channel_handle(root->channel, FENCE_MISSING, NULL, NULL);
    TABLE_CLEAR(root->table, free_tally);
    rankset_clear(&root->lost);
    rankset_clear(&root->excused);
    free(root);
}
