/* The life of a job's root, and the clock and the reports for its fences. */
#include <stdlib.h>
#include <string.h>

#include <sodium.h>

#include "runtime/hosts/fold.h"
#include "runtime/util/status.h"
#include "runtime/wireup/fence_root.h"
#include "runtime/wireup/root/state.h"

/* Healthy jobs often wait in MPI_Finalize for a rank that still writes results. */
#define LATER_STALL_S 600.0

static const struct {
    const char *kind;
    message_handler *handler;
} handlers[] = {
    {WIREUP_NAMES, directory_on_request},
    {WIREUP_GIVE_UP, directory_on_give_up},
    {WIREUP_SPAWN, children_on_spawn},
    {WIREUP_JOINT_FENCE, joint_fence_on_part},
    {WIREUP_EVENT, connections_on_event},
    {WIREUP_DIED, connections_on_died},
    {WIREUP_DESCRIBE, queries_on_describe},
    {WIREUP_LIST_JOBS, queries_on_list_jobs},
    {WIREUP_LIST_PROCESSES, queries_on_list_processes},
    {WIREUP_PROCESSES, queries_on_processes},
    {WIREUP_GET, queries_on_get},
};

/* ---- For the other files ---- */

struct wireup_root *instance_find(const struct wireup_instance *instance, const char *name)
{
    struct wireup_root *root;
    HASH_FIND_STR(instance->jobs, name, root);
    return root;
}

bool requester_read(struct requester *requester, const struct wireup_root *root,
                    const struct message *message)
{
    requester->instance = root->instance;
    memcpy(requester->job, root->name, JOB_NAME_SIZE);
    return rpc_request_read(&requester->request, message);
}

void requester_respond(const struct requester *requester, const struct rpc_response *response)
{
    const struct wireup_root *root = instance_find(requester->instance, requester->job);
    if (root)
        rpc_respond(root->rpc, &requester->request, response);
}

void root_notice(const struct wireup_root *root, struct help_report *report)
{
    root->settings.notice(root->settings.context, report);
    help_report_free(report);
}

void root_fail(const struct wireup_root *root, int status, struct help_report *report)
{
    root->settings.failed(root->settings.context, status, report);
    help_report_free(report);
}

void family_release(struct wireup_instance *instance, struct family *family)
{
    if (--family->references > 0)
        return;

    directory_forget_family(instance, family);
    free(family);
}

/* ---- Fences ---- */

/* Ranks that all share a host may need no other fence than the roll call before MPI_Finalize. */
static void on_completed(void *context, bool roll_call)
{
    struct wireup_root *root = context;
    if (root->wired || (roll_call && root->settings.plan->names.count > 1))
        return;

    root->wired = true;
    root->settings.wired(root->settings.context);
}

/* Survivors can go on without a host only once they have found each other. */
static bool survives_losses(const struct wireup_root *root)
{
    return root->settings.fault_tolerant && root->wired;
}

static void on_broken(void *context, uint32_t hosts)
{
    if (!survives_losses(context))
        root_fail(context, STATUS_LAUNCHER,
                  help_report("fence-lost-hosts", HELP_ARGS("count", HELP_NUMBER(hosts))));
}

void wireup_root_host_lost(struct wireup_root *root, uint32_t host)
{
    if (survives_losses(root))
        fence_root_excuse_host(root->fences, host);
    else
        fence_root_lose_host(root->fences, host);
    connections_note_lost_host(root, host);
}

static void on_too_large(void *context, uint32_t hosts, uint64_t size)
{
    root_fail(context, STATUS_LAUNCHER,
              help_report("fence-too-large",
                          HELP_ARGS("size", HELP_NUMBER(size), "count", HELP_NUMBER(hosts), "limit",
                                    HELP_NUMBER(MESSAGE_DATA_MAX))));
}

static void on_stalled(void *context, bool stalled)
{
    struct wireup_root *root = context;
    ev_timer_stop(root->instance->loop, &root->stall);
    root->stalled = stalled;
    if (stalled && root->clock_started) {
        ev_timer_set(&root->stall, root->wired ? LATER_STALL_S : root->first_stall_s, 0);
        ev_timer_start(root->instance->loop, &root->stall);
    }
}

void wireup_root_start_clock(struct wireup_root *root, double stall_s)
{
    root->first_stall_s = stall_s;
    root->clock_started = true;
    on_stalled(root, root->stalled);
}

static void on_long_stall(struct ev_loop *loop, ev_timer *timer, int events)
{
    (void)loop;
    (void)events;
    wireup_root_name_missing(timer->data);
}

void wireup_root_name_missing(struct wireup_root *root)
{
    ev_timer_stop(root->instance->loop, &root->stall);
    fence_root_census(root->fences);
}

static void on_missing(void *context, const uint32_t *ranks, size_t count)
{
    const struct wireup_root *root = context;
    struct strv names = {0};
    for (size_t i = 0; i < count; i++)
        strv_add(&names, ROOT_HOST_OF(root, ranks[i]));

    char *folded_ranks = fold_numbers(ranks, count);
    char *folded_hosts = fold_names((const char *const *)names.items, count);
    root_notice(
        root, help_report("fence-stalled", HELP_ARGS("noun", count == 1 ? "rank" : "ranks", "ranks",
                                                     folded_ranks, "hosts", folded_hosts)));
    free(folded_hosts);
    free(folded_ranks);
    strv_clear(&names);
}

/* ---- Making and freeing ---- */

struct wireup_instance *wireup_instance_new(struct ev_loop *loop, bool standing)
{
    struct wireup_instance *instance = memory_new(1, sizeof *instance);
    *instance = (struct wireup_instance){.loop = loop, .standing = standing};
    return instance;
}

void wireup_instance_free(struct wireup_instance *instance)
{
    free(instance);
}

static void found_family(struct wireup_root *root)
{
    job_name_make(root->name, root->settings.rank_key);
    root->family = memory_new(1, sizeof *root->family);
    *root->family = (struct family){.references = 1, .ranks = root->settings.plan->map.size};
    memcpy(root->family->name, root->name, JOB_NAME_SIZE);
}

struct wireup_root *wireup_root_new(const struct wireup_root_settings *settings)
{
    struct wireup_root *root = memory_new(1, sizeof *root);
    *root = (struct wireup_root){.settings = *settings, .instance = settings->instance};
    if (settings->spawned_by)
        children_adopt(settings->spawned_by, root);
    else
        found_family(root);
    sodium_memzero(root->settings.rank_key, WIREUP_KEY_SIZE);
    HASH_ADD_STR(root->instance->jobs, name, root);

    root->rpc = rpc_new(settings->channel, WIREUP_RESPONSE, LANE_WIREUP);
    root->fences =
        fence_root_new(settings->channel, &settings->plan->map,
                       &(struct fence_root_events){root, on_completed, on_broken, on_too_large,
                                                   on_stalled, on_missing});
    ev_init(&root->stall, on_long_stall);
    root->stall.data = root;
    for (size_t i = 0; i < sizeof handlers / sizeof *handlers; i++)
        channel_handle(settings->channel, handlers[i].kind, handlers[i].handler, root);
    return root;
}

void wireup_root_free(struct wireup_root *root)
{
    if (!root)
        return;

    /* From here on nothing is sent to this job, and others that wait for it get an error. */
    HASH_DEL(root->instance->jobs, root);
    for (size_t i = 0; i < sizeof handlers / sizeof *handlers; i++)
        channel_handle(root->settings.channel, handlers[i].kind, NULL, NULL);
    directory_forget_job(root);
    joint_fences_forget_job(root);
    connections_forget_job(root);
    queries_forget_job(root);
    rpc_free(root->rpc);

    ev_timer_stop(root->instance->loop, &root->stall);
    fence_root_free(root->fences);
    family_release(root->instance, root->family);
    rankset_clear(&root->dead);
    free(root);
}
