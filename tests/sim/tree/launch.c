#include "tests/sim/tree/launch.h"

#include <stdlib.h>
#include <string.h>

#include "runtime/util/memory.h"
#include "runtime/wireup/fence.h"
#include "runtime/wireup/fence_root.h"

/* Arguments and an environment. */
#define JOB_BYTES 8192

struct launch {
    struct rankmap map;
    size_t fence_bytes;
    void *first_result;
    struct launch_figures figures;
};

static bool on_job(void *context, const struct message *message)
{
    struct sim_host *host = context;
    struct launch *launch = host->cluster->user;

    host->user = fences_new(tree_channel(host->tree), &launch->map, &(struct fences_events){0});
    return message->size == JOB_BYTES;
}

static void prepare(struct sim_host *host)
{
    channel_handle(tree_channel(host->tree), "job", on_job, host);
}

/* Each share begins with its host's number. */
static bool has_every_share(const struct launch *launch, const char *data, int hosts)
{
    bool *seen = memory_new((size_t)hosts, sizeof *seen);
    int count = 0;

    for (int index = 0; index < hosts; index++) {
        int number;

        memcpy(&number, data + (size_t)index * launch->fence_bytes, sizeof number);
        if (number >= 0 && number < hosts && !seen[number]) {
            seen[number] = true;
            count++;
        }
    }
    free(seen);
    return count == hosts;
}

static void on_release(void *context, const struct fence_result *result)
{
    struct sim_host *host = context;
    struct launch *launch = host->cluster->user;
    int hosts = host->cluster->settings.hosts;

    if (!result || result->size != (size_t)hosts * launch->fence_bytes)
        return;

    if (!launch->first_result && has_every_share(launch, result->data, hosts))
        launch->first_result = memcpy(memory_new(result->size, 1), result->data, result->size);
    launch->figures.released +=
        launch->first_result && memcmp(launch->first_result, result->data, result->size) == 0;
}

static void enter_fence(struct sim_host *host)
{
    struct launch *launch = host->cluster->user;
    struct fence *fence = fences_find(host->user, "barrier", NULL);
    int *share = memory_new(launch->fence_bytes, 1);

    share[0] = host->number;
    if (fence_arrive(fence, (uint32_t)host->number))
        fence_contribute(fence, share, launch->fence_bytes, on_release, host);
    free(share);
}

static void end_ranks(struct sim_host *host)
{
    channel_gather(tree_channel(host->tree), "", NULL, 0, &(struct message){.kind = "end"});
}

static bool on_end(void *context, const struct message *message)
{
    struct launch *launch = context;

    (void)message;
    launch->figures.ended = true;
    return true;
}

/* How long it takes until nothing more happens. */
static double run_phase(struct cluster *cluster, void (*begin)(struct sim_host *host))
{
    double began_s = cluster->now_s;

    for (int number = 0; begin && number < cluster->settings.hosts; number++)
        begin(cluster_host(cluster, number));
    cluster_run(cluster);
    return cluster->now_s - began_s;
}

static long frames_of(const struct sim_host *host)
{
    return host->frames_sent + host->frames_received;
}

struct launch_figures launch_simulate(const struct cluster_settings *settings, size_t fence_bytes)
{
    static const char job[JOB_BYTES];
    struct launch launch = {.fence_bytes = fence_bytes};
    struct launch_figures *figures = &launch.figures;
    uint32_t hosts = (uint32_t)settings->hosts;

    rankmap_add(&launch.map, 0, hosts, &(struct rank_run){0, hosts, 1}, 1);

    struct cluster *cluster = cluster_new(settings, prepare, &launch);
    struct tree *root = cluster_root(cluster);
    struct fence_root *fences =
        fence_root_new(tree_channel(root), &launch.map, &(struct fence_root_events){0});

    channel_handle(tree_channel(root), "end", on_end, &launch);
    channel_send(tree_channel(root), CHANNEL_ALL,
                 &(struct message){.kind = "job", .data = job, .size = sizeof job});
    figures->start_s = run_phase(cluster, NULL);
    figures->fence_s = run_phase(cluster, enter_fence);
    figures->end_s = run_phase(cluster, end_ranks);

    figures->root_frames = frames_of(cluster_host(cluster, CHANNEL_ROOT));
    for (int number = 0; number < settings->hosts; number++) {
        struct sim_host *host = cluster_host(cluster, number);

        if (frames_of(host) > figures->most_frames)
            figures->most_frames = frames_of(host);
        fences_free(host->user);
    }

    fence_root_free(fences);
    cluster_free(cluster);
    rankmap_clear(&launch.map);
    free(launch.first_result);
    return launch.figures;
}
