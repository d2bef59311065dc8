/* Which jobs depend on each other, and the news that they get of each other: events and deaths.
 * Those of a family always do. Jobs of two families do from a connect to its disconnect. */
#include <stdlib.h>

#include <utlist.h>

#include "runtime/util/status.h"
#include "runtime/wireup/root/state.h"

struct connection {
    struct wireup_root *ends[2];
    int count; /* of connects that were not undone */
    struct connection *prev, *next;
};

static struct connection *find(const struct wireup_root *one, const struct wireup_root *other)
{
    struct connection *connection;
    DL_FOREACH (one->instance->connections, connection) {
        if ((connection->ends[0] == one && connection->ends[1] == other) ||
            (connection->ends[1] == one && connection->ends[0] == other))
            break;
    }
    return connection;
}

static void sever(struct connection *connection)
{
    DL_DELETE(connection->ends[0]->instance->connections, connection);
    free(connection);
}

void connections_count(struct wireup_root *one, struct wireup_root *other, int change)
{
    if (one->family == other->family)
        return;

    struct connection *connection = find(one, other);
    if (!connection) {
        connection = memory_new(1, sizeof *connection);
        *connection = (struct connection){.ends = {one, other}};
        DL_APPEND(one->instance->connections, connection);
    }
    connection->count += change;
    if (connection->count <= 0)
        sever(connection);
}

void connections_forget_job(struct wireup_root *root)
{
    struct connection *connection;
    struct connection *next;
    DL_FOREACH_SAFE (root->instance->connections, connection, next) {
        if (connection->ends[0] == root || connection->ends[1] == root)
            sever(connection);
    }
}

/* ---- Spreading news ---- */

/* Whether `other` gets some news of `root`. */
typedef bool audience(const struct wireup_root *root, const struct wireup_root *other);

static bool is_related(const struct wireup_root *root, const struct wireup_root *other)
{
    return other->family == root->family || find(root, other);
}

/* Open MPI aborts on hearing of a death, unless it tolerates faults. */
static bool hears_of_deaths(const struct wireup_root *root, const struct wireup_root *other)
{
    return other->settings.fault_tolerant && is_related(root, other);
}

static bool is_same(const struct wireup_root *root, const struct wireup_root *other)
{
    return other == root;
}

/* Sends the news, with "jobs" and "job" added to its head, to all hosts of the jobs that `hears`
 * picks. */
static void spread(const struct wireup_root *root, const struct message *news, audience *hears)
{
    json_t *jobs = json_array();
    for (const struct wireup_root *other = root->instance->jobs; other; other = other->hh.next)
        if (hears(root, other) && json_array_append_new(jobs, json_string(other->name)) != 0)
            memory_exhausted();
    if (json_object_update_new(news->head, json_pack("{so ss}", "jobs", jobs, "job", root->name)))
        memory_exhausted();

    for (const struct wireup_root *other = root->instance->jobs; other; other = other->hh.next) {
        if (hears(root, other)) {
            json_incref(news->head);
            channel_send(other->settings.channel, CHANNEL_ALL, news);
        }
    }
    json_decref(news->head);
}

bool connections_on_event(void *context, const struct message *message)
{
    int own_job_only;
    if (json_unpack(message->head, "{sb}", "own_job_only", &own_job_only) != 0)
        return false;

    spread(context,
           &(struct message){.kind = WIREUP_NOTIFY,
                             .lane = LANE_WIREUP,
                             .head = json_pack("{si}", "host", message->source),
                             .data = message->data,
                             .size = message->size},
           own_job_only ? is_same : is_related);
    return true;
}

/* ---- Deaths ---- */

static void tell_of_deaths(const struct wireup_root *root, const struct rankset *ranks,
                           audience *hears)
{
    spread(root,
           &(struct message){.kind = WIREUP_DEAD,
                             .lane = LANE_WIREUP,
                             .head = json_pack("{so}", "ranks", rankset_to_json(ranks))},
           hears);
}

/* Jobs of other families that tolerate no faults would wait for ever for the dead. */
static void fail_dependents(const struct wireup_root *root)
{
    for (const struct wireup_root *other = root->instance->jobs; other; other = other->hh.next) {
        struct connection *connection = find(root, other);
        if (connection && !other->settings.fault_tolerant) {
            sever(connection);
            root_fail(
                other, STATUS_FAILED,
                help_report("connected-job-failed",
                            HELP_ARGS("program", root->settings.plan->apps->arguments.items[0],
                                      "host", ROOT_HOST_OF(root, 0))));
        }
    }
}

static void note_deaths(struct wireup_root *root, const struct rankset *ranks)
{
    rankset_join(&root->dead, ranks);
    tell_of_deaths(root, ranks, hears_of_deaths);
    fail_dependents(root);
    joint_fences_note_deaths(root);
}

bool connections_on_died(void *context, const struct message *message)
{
    struct wireup_root *root = context;
    int rank;
    if (json_unpack(message->head, "{si}", "rank", &rank) != 0 ||
        (uint32_t)rank >= root->settings.plan->map.size)
        return false;

    note_deaths(root, &(struct rankset){&(struct span){rank, 1}, 1});
    return true;
}

void connections_note_lost_host(struct wireup_root *root, uint32_t host)
{
    uint32_t count;
    uint32_t *numbers = rankmap_ranks(&root->settings.plan->map, host, &count);
    struct rankset ranks = {0};
    for (uint32_t i = 0; i < count; i++)
        rankset_add(&ranks, numbers[i], 1);
    free(numbers);

    note_deaths(root, &ranks);
    rankset_clear(&ranks);
}

static bool is_tolerant_stranger(const struct wireup_root *root, const struct wireup_root *other)
{
    return other->settings.fault_tolerant && find(root, other);
}

void wireup_root_job_failed(struct wireup_root *root)
{
    if (!root->instance->connections)
        return;

    for (const struct wireup_root *job = root->instance->jobs; job; job = job->hh.next) {
        if (job->family != root->family)
            continue;

        struct rankset all = {&(struct span){0, (int)job->settings.plan->map.size}, 1};
        tell_of_deaths(job, &all, is_tolerant_stranger);
        fail_dependents(job);
    }
}
