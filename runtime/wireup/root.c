/* oobrun's side of wireup.h: the clock and the words for the fences, and the name service. */
#include "runtime/wireup/wireup.h"

#include <stdlib.h>

#include "runtime/hosts/fold.h"
#include "runtime/util/memory.h"
#include "runtime/util/status.h"
#include "runtime/wireup/fence_root.h"
#include "runtime/wireup/names.h"
#include "runtime/wireup/service.h"

/* Healthy jobs often wait in MPI_Finalize for a rank that still writes results. */
#define LATER_FENCE_PATIENCE_S 600.0

struct wireup_root {
    struct wireup_root_settings settings;
    struct fence_root *fences;
    struct names *names;
    ev_timer patience;
    double first_patience_s;
    bool clock_started;
    bool stalled;
    bool wired;
    bool spawn_refused;
};

static void give_notice(const struct wireup_root *root, struct help_report *report)
{
    root->settings.notice(root->settings.context, report);
    help_report_free(report);
}

static void fail(const struct wireup_root *root, struct help_report *report)
{
    root->settings.failed(root->settings.context, STATUS_LAUNCHER, report);
    help_report_free(report);
}

/* Ranks that all share a host may need no other fence than the roll call before MPI_Finalize. */
static void on_completed(void *context, bool roll_call)
{
    struct wireup_root *root = context;
    if (root->wired || (roll_call && root->settings.plan->hosts.count > 1))
        return;

    root->wired = true;
    root->settings.wired(root->settings.context);
}

static void on_broken(void *context, uint32_t hosts)
{
    fail(context, help_report("fence-lost-hosts", HELP_ARGS("count", HELP_NUMBER(hosts))));
}

static void on_too_large(void *context, uint32_t hosts, uint64_t size)
{
    fail(context, help_report("fence-too-large",
                              HELP_ARGS("size", HELP_NUMBER(size), "count", HELP_NUMBER(hosts),
                                        "limit", HELP_NUMBER(MESSAGE_DATA_MAX))));
}

static void on_stalled(void *context, bool stalled)
{
    struct wireup_root *root = context;
    ev_timer_stop(root->settings.loop, &root->patience);
    root->stalled = stalled;
    if (stalled && root->clock_started) {
        ev_timer_set(&root->patience, root->wired ? LATER_FENCE_PATIENCE_S : root->first_patience_s,
                     0);
        ev_timer_start(root->settings.loop, &root->patience);
    }
}

void wireup_root_start_clock(struct wireup_root *root, double patience_s)
{
    root->first_patience_s = patience_s;
    root->clock_started = true;
    on_stalled(root, root->stalled);
}

static void on_patience_over(struct ev_loop *loop, ev_timer *timer, int events)
{
    (void)loop;
    (void)events;
    wireup_root_name_missing(timer->data);
}

void wireup_root_name_missing(struct wireup_root *root)
{
    ev_timer_stop(root->settings.loop, &root->patience);
    fence_root_census(root->fences);
}

static const char *host_of(const struct plan *plan, uint32_t rank)
{
    return plan->hosts.hosts[rankmap_host(&plan->map, rank)].name;
}

static void on_missing(void *context, const uint32_t *ranks, size_t count)
{
    const struct wireup_root *root = context;
    const char **names = (const char **)memory_new(count, sizeof *names);
    for (size_t i = 0; i < count; i++)
        names[i] = host_of(root->settings.plan, ranks[i]);

    char *folded_ranks = fold_numbers(ranks, count);
    char *folded_hosts = fold_names(names, count);
    give_notice(
        root, help_report("fence-stalled", HELP_ARGS("noun", count == 1 ? "rank" : "ranks", "ranks",
                                                     folded_ranks, "hosts", folded_hosts)));
    free(folded_hosts);
    free(folded_ranks);
    free((void *)names);
}

static bool on_spawn_refused(void *context, const struct message *message)
{
    struct wireup_root *root = context;
    const struct plan *plan = root->settings.plan;
    int rank;
    if (json_unpack(message->head, "{si}", "rank", &rank) != 0 || (uint32_t)rank >= plan->map.size)
        return false;

    if (!root->spawn_refused)
        give_notice(root,
                    help_report("spawn-unsupported", HELP_ARGS("rank", HELP_NUMBER(rank), "host",
                                                               host_of(plan, (uint32_t)rank))));
    root->spawn_refused = true;
    return true;
}

struct wireup_root *wireup_root_new(const struct wireup_root_settings *settings)
{
    struct wireup_root *root = memory_new(1, sizeof *root);
    root->settings = *settings;
    root->names = names_new(settings->channel);
    root->fences =
        fence_root_new(settings->channel, &settings->plan->map,
                       &(struct fence_root_events){root, on_completed, on_broken, on_too_large,
                                                   on_stalled, on_missing});

    ev_init(&root->patience, on_patience_over);
    root->patience.data = root;
    channel_handle(settings->channel, SERVICE_SPAWN_REFUSED, on_spawn_refused, root);
    return root;
}

void wireup_root_free(struct wireup_root *root)
{
    if (!root)
        return;

    ev_timer_stop(root->settings.loop, &root->patience);
    fence_root_free(root->fences);
    names_free(root->names);
    free(root);
}
