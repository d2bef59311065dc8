#include "runtime/wireup/fence.h"

#include <arpa/inet.h>
#include <stdlib.h>
#include <string.h>

#include <sodium.h>
#include <utlist.h>

#include "help/help.h"
#include "runtime/util/memory.h"
#include "runtime/util/table.h"
#include "runtime/wireup/fence_messages.h"

enum attendance {
    OUTSIDE,
    AWAITED,
    ARRIVED
};

struct waiter {
    fence_released *released;
    void *context;
    struct waiter *next;
    size_t size;
    char part[]; /* if parts are kept */
};

struct fence {
    char id[FENCE_ID_LENGTH + 1];
    struct fences *fences;
    struct rankset ranks;

    uint8_t *attendance; /* of the round after `contributed`, by local rank */
    bool takes_part;     /* this host has some of its ranks, dead or alive */
    uint32_t members;    /* those that live */
    uint32_t arrived;

    /* Uses of a fence are rounds, from 1. These are the latest round in which: */
    json_int_t wanted;      /* some rank, here or elsewhere, has arrived */
    json_int_t announced;   /* the root knows that */
    json_int_t contributed; /* this host has given its part */
    json_int_t released;    /* this host's ranks have been let through */

    struct waiter *waiters; /* one for each round contributed and not released */
    UT_hash_handle hh;
};

struct fences {
    struct channel *channel;
    const struct rankmap *map;
    struct fences_events events;
    struct fence *table;

    uint32_t *ranks; /* this host's */
    bool *left;
    bool *excused;
    uint32_t rank_count;

    bool keeps_parts;
    struct rankset excused_hosts;
};

/* ---- Finding a fence ---- */

static struct fence *find_by_id(struct fences *fences, const char *id)
{
    struct fence *fence;
    HASH_FIND_STR(fences->table, id, fence);
    return fence;
}

static struct fence *find_or_add(struct fences *fences, const char *id, const struct rankset *ranks)
{
    struct fence *fence = find_by_id(fences, id);
    if (fence)
        return fence;

    fence = memory_new(1, sizeof *fence);
    memcpy(fence->id, id, FENCE_ID_LENGTH);
    fence->fences = fences;
    fence->ranks = rankset_copy(ranks);
    fence->attendance = memory_new(fences->rank_count, sizeof *fence->attendance);
    for (uint32_t local = 0; local < fences->rank_count; local++) {
        if (!rankset_holds(ranks, fences->ranks[local]))
            continue;

        fence->takes_part = true;
        if (!fences->excused[local]) {
            fence->attendance[local] = AWAITED;
            fence->members++;
        }
    }

    HASH_ADD_STR(fences->table, id, fence);
    return fence;
}

struct fence *fences_find(struct fences *fences, const char *name, const struct rankset *ranks)
{
    struct rankset all = {&(struct span){0, (int)fences->map->size}, 1};
    if (!ranks)
        ranks = &all;

    unsigned char digest[FENCE_ID_LENGTH / 2];
    crypto_generichash_state state;
    crypto_generichash_init(&state, NULL, 0, sizeof digest);
    crypto_generichash_update(&state, (const unsigned char *)name, strlen(name) + 1);
    for (size_t i = 0; i < ranks->count; i++) {
        uint32_t span[] = {htonl((uint32_t)ranks->spans[i].first),
                           htonl((uint32_t)ranks->spans[i].count)};
        crypto_generichash_update(&state, (const unsigned char *)span, sizeof span);
    }
    crypto_generichash_final(&state, digest, sizeof digest);

    char id[FENCE_ID_LENGTH + 1];
    return find_or_add(fences, sodium_bin2hex(id, sizeof id, digest, sizeof digest), ranks);
}

/* The fence that a message speaks of, or NULL if its head is malformed. */
static struct fence *read_head(struct fences *fences, json_t *json, struct fence_head *head)
{
    struct rankset ranks;
    if (!fence_head_read(json, fences->map->size, head, &ranks))
        return NULL;

    struct fence *fence = find_or_add(fences, head->id, &ranks);
    rankset_clear(&ranks);
    return fence;
}

/* ---- Ranks that never come ---- */

static bool is_missing(const struct fence *fence, uint32_t local, json_int_t round)
{
    if (round <= fence->contributed || fence->attendance[local] == OUTSIDE)
        return false;
    return fence->attendance[local] == AWAITED || round > fence->contributed + 1;
}

static void check_abandoned(const struct fence *fence, uint32_t local)
{
    const struct fences *fences = fence->fences;
    if (fences->left[local] && is_missing(fence, local, fence->wanted) && fences->events.abandoned)
        fences->events.abandoned(fences->events.context, fences->ranks[local]);
}

static void give_part(struct fence *fence, const void *data, size_t size, fence_released *released,
                      void *context);

/* The other hosts still wait for the part of one whose ranks have all died. */
static void stand_in(struct fence *fence)
{
    if (fence->takes_part && fence->members == 0 && fence->contributed < fence->wanted)
        give_part(fence, NULL, 0, NULL, NULL);
}

static void want(struct fence *fence, json_int_t round)
{
    if (round <= fence->wanted)
        return;

    fence->wanted = round;
    for (uint32_t local = 0; local < fence->fences->rank_count; local++)
        check_abandoned(fence, local);
    stand_in(fence);
}

void fences_excuse(struct fences *fences, uint32_t rank)
{
    uint32_t local = rankmap_local_rank(fences->map, rank);
    fences->excused[local] = true;
    for (struct fence *fence = fences->table; fence; fence = fence->hh.next) {
        fence->members -= fence->attendance[local] != OUTSIDE;
        fence->arrived -= fence->attendance[local] == ARRIVED;
        fence->attendance[local] = OUTSIDE;
        stand_in(fence);
    }
}

void fences_rank_left(struct fences *fences, uint32_t rank)
{
    uint32_t local = rankmap_local_rank(fences->map, rank);
    fences->left[local] = true;
    for (const struct fence *fence = fences->table; fence; fence = fence->hh.next)
        check_abandoned(fence, local);
}

static void announce(struct fence *fence, json_int_t round)
{
    if (round <= fence->announced || round <= fence->released)
        return;

    fence->announced = round;
    struct channel *channel = fence->fences->channel;
    json_t *head = fence_head_write(fence->id, round, &fence->ranks, 0);
    channel_send(channel, CHANNEL_ROOT,
                 &(struct message){.kind = FENCE_WAITING, .lane = LANE_WIREUP, .head = head});
}

void fences_announce(struct fences *fences)
{
    for (struct fence *fence = fences->table; fence; fence = fence->hh.next)
        announce(fence, fence->wanted);
}

static bool on_wanted(void *context, const struct message *message)
{
    struct fence_head head;
    struct fence *fence = read_head(context, message->head, &head);
    if (!fence)
        return false;

    if (head.round > fence->announced)
        fence->announced = head.round;
    want(fence, head.round);
    return true;
}

static bool on_census(void *context, const struct message *message)
{
    struct fences *fences = context;
    struct fence_head head;
    const struct fence *fence = read_head(fences, message->head, &head);
    if (!fence)
        return false;

    uint32_t *missing = memory_new(fences->rank_count, sizeof *missing);
    size_t count = 0;
    for (uint32_t local = 0; local < fences->rank_count; local++)
        if (is_missing(fence, local, head.round))
            missing[count++] = htonl(fences->ranks[local]);

    channel_gather(
        fences->channel, HELP_NUMBER(head.number), NULL, 0,
        &(struct message){.kind = FENCE_MISSING, .data = missing, .size = count * sizeof *missing});
    free(missing);
    return true;
}

/* ---- Passing a fence ---- */

static void begin_waiting(struct fence *fence, json_int_t round)
{
    const struct fences_events *events = &fence->fences->events;
    want(fence, round);
    if (events->waiting)
        events->waiting(events->context);
}

static uint8_t *attendance_of(const struct fence *fence, uint32_t rank)
{
    return &fence->attendance[rankmap_local_rank(fence->fences->map, rank)];
}

bool fence_awaits(const struct fence *fence, uint32_t rank)
{
    return *attendance_of(fence, rank) == AWAITED;
}

static bool note_arrival(struct fence *fence, uint32_t rank)
{
    if (!fence_awaits(fence, rank))
        return false;

    *attendance_of(fence, rank) = ARRIVED;
    fence->arrived++;
    return true;
}

bool fence_arrive(struct fence *fence, uint32_t rank)
{
    if (!note_arrival(fence, rank))
        return false;

    begin_waiting(fence, fence->contributed + 1);
    return fence_is_full(fence);
}

bool fence_is_full(const struct fence *fence)
{
    return fence->members > 0 && fence->arrived == fence->members;
}

static void send_part(const struct fence *fence, json_int_t round, const void *data, size_t size)
{
    const struct fences *fences = fence->fences;
    struct rankset all =
        rankset_hosts(&fence->ranks, fences->map, channel_host_count(fences->channel));
    struct rankset hosts = rankset_without(&all, &fences->excused_hosts);
    rankset_clear(&all);

    uint32_t excused = rankset_size(&fences->excused_hosts);
    char *gather = memory_format("%s.%lld.%u", fence->id, (long long)round, excused);
    json_t *head = fence_head_write(fence->id, round, &fence->ranks, excused);

    channel_gather(
        fences->channel, gather, hosts.spans, hosts.count,
        &(struct message){
            .kind = FENCE_PART, .lane = LANE_WIREUP, .head = head, .data = data, .size = size});
    free(gather);
    rankset_clear(&hosts);
}

static void give_part(struct fence *fence, const void *data, size_t size, fence_released *released,
                      void *context)
{
    size_t kept = fence->fences->keeps_parts ? size : 0;
    struct waiter *waiter = memory_new(1, sizeof *waiter + kept);
    *waiter = (struct waiter){.released = released, .context = context, .size = kept};
    if (kept > 0)
        memcpy(waiter->part, data, kept);
    LL_APPEND(fence->waiters, waiter);

    fence->contributed++;
    fence->arrived = 0;
    for (uint32_t local = 0; local < fence->fences->rank_count; local++) {
        if (fence->attendance[local] == ARRIVED)
            fence->attendance[local] = AWAITED;
    }
    send_part(fence, fence->contributed, data, size);
}

void fences_keep_parts(struct fences *fences)
{
    fences->keeps_parts = true;
}

/* A gather that has begun would still wait for the host, if its daemon lives. */
static bool on_excuse(void *context, const struct message *message)
{
    struct fences *fences = context;
    int host;
    if (json_unpack(message->head, "{si}", "host", &host) != 0 || host < 0 ||
        host >= channel_host_count(fences->channel))
        return false;
    if (host == channel_self(fences->channel) ||
        rankset_holds(&fences->excused_hosts, (uint32_t)host))
        return true;

    rankset_join(&fences->excused_hosts, &(struct rankset){&(struct span){host, 1}, 1});
    for (const struct fence *fence = fences->table; fence; fence = fence->hh.next) {
        json_int_t round = fence->released;
        for (const struct waiter *waiter = fence->waiters; waiter; waiter = waiter->next)
            send_part(fence, ++round, waiter->part, waiter->size);
    }
    return true;
}

void fence_contribute(struct fence *fence, const void *data, size_t size, fence_released *released,
                      void *context)
{
    give_part(fence, data, size, released, context);
    begin_waiting(fence, fence->contributed);
}

static struct fence *roll_call(struct fences *fences)
{
    struct rankset all = {&(struct span){0, (int)fences->map->size}, 1};
    return find_or_add(fences, FENCE_ROLL_CALL_ID, &all);
}

void fences_answer_roll_call(struct fences *fences, uint32_t rank)
{
    struct fence *fence = roll_call(fences);
    if (fence->contributed == 0 && note_arrival(fence, rank) && fence->arrived == fence->members)
        give_part(fence, NULL, 0, NULL, NULL);
}

void fences_await_roll_call(struct fences *fences)
{
    begin_waiting(roll_call(fences), 1);
}

static void release_first(struct fence *fence, const struct fence_result *result)
{
    struct waiter *waiter = fence->waiters;
    fence->waiters = waiter->next;
    fence->released++;

    if (waiter->released)
        waiter->released(waiter->context, result);
    free(waiter);
}

static bool on_release(void *context, const struct message *message)
{
    struct fences *fences = context;
    struct fence_head head;
    struct rankset ranks;
    if (!fence_head_read(message->head, fences->map->size, &head, &ranks))
        return false;
    rankset_clear(&ranks);

    /* A release for many hosts is broadcast, so it also reaches those that take no part. */
    struct fence *fence = find_by_id(fences, head.id);
    struct fence_result result = {message->data, message->size, (uint32_t)head.number};
    if (fence && fence->waiters)
        release_first(fence, &result);
    return true;
}

struct fences *fences_new(struct channel *channel, const struct rankmap *map,
                          const struct fences_events *events)
{
    struct fences *fences = memory_new(1, sizeof *fences);
    *fences = (struct fences){.channel = channel, .map = map, .events = *events};
    fences->ranks = rankmap_ranks(map, (uint32_t)channel_self(channel), &fences->rank_count);
    fences->left = memory_new(fences->rank_count, sizeof *fences->left);
    fences->excused = memory_new(fences->rank_count, sizeof *fences->excused);

    channel_handle(channel, FENCE_RELEASE, on_release, fences);
    channel_handle(channel, FENCE_WANTED, on_wanted, fences);
    channel_handle(channel, FENCE_EXCUSE, on_excuse, fences);
    channel_handle(channel, FENCE_CENSUS, on_census, fences);
    return fences;
}

static void free_fence(struct fence *fence)
{
    while (fence->waiters)
        release_first(fence, NULL);
    rankset_clear(&fence->ranks);
    free(fence->attendance);
    free(fence);
}

void fences_free(struct fences *fences)
{
    channel_handle(fences->channel, FENCE_RELEASE, NULL, NULL);
    channel_handle(fences->channel, FENCE_WANTED, NULL, NULL);
    channel_handle(fences->channel, FENCE_EXCUSE, NULL, NULL);
    channel_handle(fences->channel, FENCE_CENSUS, NULL, NULL);
    TABLE_CLEAR(fences->table, free_fence);
    free(fences->ranks);
    free(fences->left);
    free(fences->excused);
    rankset_clear(&fences->excused_hosts);
    free(fences);
}
