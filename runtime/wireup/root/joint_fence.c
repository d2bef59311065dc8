/* Fences over the ranks of several jobs. No one channel reaches all their hosts, so each shell
 * sends its part to the root as a request, and the responses release them. */
#include <stdlib.h>
#include <string.h>

#include <utlist.h>

#include "runtime/util/fields.h"
#include "runtime/wireup/root/state.h"

/* Serials number PMIx groups. These stay clear of those that a job's own fences get. */
#define FIRST_SERIAL 0x80000000U

struct member {
    struct wireup_root *root;
    struct rankset ranks;
    bool *awaited; /* by host */
};

struct joint_fence {
    struct wireup_instance *instance;
    json_t *name;
    json_t *ranks;
    int purpose;

    struct member *members;
    size_t member_count;
    uint32_t awaited;

    struct requester *arrived;
    size_t arrived_count;
    struct fields data;
    struct joint_fence *prev, *next;
};

static void end_fence(struct joint_fence *fence, bool ok)
{
    struct rpc_response response = {ok, fence->data.data, ok ? fence->data.size : 0};
    DL_DELETE(fence->instance->joint_fences, fence);
    for (size_t i = 0; i < fence->arrived_count; i++)
        requester_respond(&fence->arrived[i], &response);

    for (size_t i = 0; i < fence->member_count; i++) {
        rankset_clear(&fence->members[i].ranks);
        free(fence->members[i].awaited);
    }
    json_decref(fence->name);
    json_decref(fence->ranks);
    free(fence->members);
    free(fence->arrived);
    free(fence->data.data);
    free(fence);
}

static void end_if_complete(struct joint_fence *fence)
{
    if (fence->awaited > 0)
        return;

    int change = fence->purpose == JOINT_CONNECT ? 1 : fence->purpose == JOINT_DISCONNECT ? -1 : 0;
    for (size_t i = 0; i < fence->member_count; i++)
        for (size_t j = 0; j < i; j++)
            connections_count(fence->members[i].root, fence->members[j].root, change);
    end_fence(fence, true);
}

/* By host, for free(): whether any of the member's ranks there is alive. */
static bool *find_live_hosts(const struct member *member)
{
    const struct plan *plan = member->root->settings.plan;
    bool *live = memory_new(plan->names.count, sizeof *live);
    for (size_t i = 0; i < member->ranks.count; i++) {
        struct span span = member->ranks.spans[i];
        for (int rank = span.first; span_holds(span, rank); rank++)
            if (!rankset_holds(&member->root->dead, (uint32_t)rank))
                live[rankmap_host(&plan->map, (uint32_t)rank)] = true;
    }
    return live;
}

/* Only a job that tolerates faults may go on as if its dead ranks had come. */
static bool can_complete(const struct member *member)
{
    return member->root->dead.count == 0 || member->root->settings.fault_tolerant;
}

static bool add_member(struct joint_fence *fence, const char *name, const json_t *spans)
{
    struct member member = {.root = instance_find(fence->instance, name)};
    if (!member.root || !can_complete(&member) ||
        !rankset_from_json(&member.ranks, spans, member.root->settings.plan->map.size))
        return false;

    member.awaited = find_live_hosts(&member);
    for (uint32_t host = 0; host < member.root->settings.plan->names.count; host++)
        fence->awaited += member.awaited[host];
    fence->members = memory_grow(fence->members, fence->member_count, sizeof *fence->members);
    fence->members[fence->member_count++] = member;
    return true;
}

/* NULL if one of its jobs has ended. */
static struct joint_fence *open_fence(struct wireup_instance *instance, json_t *name, json_t *ranks,
                                      int purpose)
{
    struct joint_fence *fence = memory_new(1, sizeof *fence);
    *fence = (struct joint_fence){.instance = instance,
                                  .name = json_incref(name),
                                  .ranks = json_incref(ranks),
                                  .purpose = purpose};
    fields_put_number(&fence->data, FIRST_SERIAL | ++instance->joint_serial);
    DL_APPEND(instance->joint_fences, fence);

    const char *job;
    json_t *spans;
    json_object_foreach (ranks, job, spans) {
        if (!add_member(fence, job, spans)) {
            end_fence(fence, false);
            return NULL;
        }
    }
    return fence;
}

/* The place of the part from `hosts` among the member's, or NULL. */
static bool *place_of(const struct member *member, const json_t *hosts)
{
    const json_t *host = json_object_get(hosts, member->root->name);
    json_int_t number = json_integer_value(host);
    bool valid = host && number >= 0 && number < member->root->settings.plan->names.count;
    return valid ? &member->awaited[number] : NULL;
}

static bool awaits(const struct joint_fence *fence, const json_t *hosts)
{
    for (size_t i = 0; i < fence->member_count; i++) {
        const bool *awaited = place_of(&fence->members[i], hosts);
        if (awaited && *awaited)
            return true;
    }
    return false;
}

static void arrive(struct joint_fence *fence, const struct requester *requester,
                   const json_t *hosts, const struct message *message)
{
    for (size_t i = 0; i < fence->member_count; i++) {
        bool *awaited = place_of(&fence->members[i], hosts);
        if (awaited && *awaited) {
            *awaited = false;
            fence->awaited--;
        }
    }
    fence->arrived = memory_grow(fence->arrived, fence->arrived_count, sizeof *fence->arrived);
    fence->arrived[fence->arrived_count++] = *requester;

    if (fence->data.size + message->size > MESSAGE_DATA_MAX) {
        end_fence(fence, false);
        return;
    }
    fields_append(&fence->data, message->data, message->size);
    end_if_complete(fence);
}

bool joint_fence_on_part(void *context, const struct message *message)
{
    struct wireup_root *root = context;
    struct requester requester;
    json_t *name;
    json_t *ranks;
    json_t *hosts;
    int purpose;
    if (!requester_read(&requester, root, message) ||
        json_unpack(message->head, "{so si so so}", "name", &name, "purpose", &purpose, "ranks",
                    &ranks, "hosts", &hosts) != 0)
        return false;

    /* A host that is already in a fence of that name has begun its next round. */
    struct joint_fence *fence;
    DL_FOREACH (root->instance->joint_fences, fence) {
        if (json_equal(fence->name, name) && json_equal(fence->ranks, ranks) &&
            awaits(fence, hosts))
            break;
    }
    if (!fence)
        fence = open_fence(root->instance, name, ranks, purpose);

    if (fence)
        arrive(fence, &requester, hosts, message);
    else
        requester_respond(&requester, &(struct rpc_response){.ok = false});
    return true;
}

static struct member *member_of(const struct joint_fence *fence, const struct wireup_root *root)
{
    for (size_t i = 0; i < fence->member_count; i++)
        if (fence->members[i].root == root)
            return &fence->members[i];
    return NULL;
}

static void excuse_dead_hosts(struct joint_fence *fence, struct member *member)
{
    bool *live = find_live_hosts(member);
    for (uint32_t host = 0; host < member->root->settings.plan->names.count; host++) {
        fence->awaited -= member->awaited[host] && !live[host];
        member->awaited[host] &= live[host];
    }
    free(live);
    end_if_complete(fence);
}

void joint_fences_note_deaths(struct wireup_root *root)
{
    struct joint_fence *fence;
    struct joint_fence *next;
    DL_FOREACH_SAFE (root->instance->joint_fences, fence, next) {
        struct member *member = member_of(fence, root);
        if (member && can_complete(member))
            excuse_dead_hosts(fence, member);
        else if (member)
            end_fence(fence, false);
    }
}

void joint_fences_forget_job(struct wireup_root *root)
{
    struct joint_fence *fence;
    struct joint_fence *next;
    DL_FOREACH_SAFE (root->instance->joint_fences, fence, next) {
        if (member_of(fence, root))
            end_fence(fence, false);
    }
}
