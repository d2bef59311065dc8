/* What a job's channel costs, and what it keeps from the others. tests/sim/tree/storms.c checks
 * what it delivers. */
#include <malloc.h>
#include <string.h>

#include "tests/sim/tree/cluster.h"
#include "tests/support/unit.h"

/* With a fan-out of 2, hosts 0 and 3 are the root's children, and 4 and 5 are below 3. */
#define HOSTS 6
#define JOBS 100000

struct tally {
    int opened;
    int closed;
    int heard;
    bool greeted[HOSTS];
    struct channel *latest[HOSTS];
};

static bool on_start(void *context, const struct message *message)
{
    (void)message;
    channel_gather(context, "", NULL, 0, &(struct message){.kind = "done"});
    return true;
}

static bool on_done(void *context, const struct message *message)
{
    (void)message;
    channel_close(context);
    return true;
}

static bool on_greeting(void *context, const struct message *message)
{
    struct sim_host *host = context;
    struct tally *tally = host->cluster->user;

    (void)message;
    tally->greeted[host->number] = true;
    return true;
}

static bool on_gossip(void *context, const struct message *message)
{
    struct sim_host *host = context;
    struct tally *tally = host->cluster->user;

    CU_ASSERT(tally->greeted[host->number] && message->source == 0);
    tally->heard++;
    return true;
}

static void on_opened(void *context, struct channel *channel)
{
    struct sim_host *host = context;
    struct tally *tally = host->cluster->user;

    tally->opened++;
    tally->latest[host->number] = channel;
    channel_handle(channel, "start", on_start, channel);
    channel_handle(channel, "greeting", on_greeting, host);
    channel_handle(channel, "gossip", on_gossip, host);
}

static void on_closed(void *context, struct channel *channel)
{
    struct sim_host *host = context;
    struct tally *tally = host->cluster->user;

    (void)channel;
    tally->closed++;
}

static void prepare(struct sim_host *host)
{
    tree_on_channel(host->tree, &(struct channel_events){on_opened, on_closed, host});
}

static struct cluster *two_levels(struct tally *tally)
{
    struct cluster_settings settings = {.hosts = HOSTS, .fanout = 2, .model = &cluster_usual_model};
    struct cluster *cluster = cluster_new(&settings, prepare, tally);

    cluster_run(cluster);
    return cluster;
}

static void run_job(struct cluster *cluster, int host)
{
    struct channel *channel = tree_open_channel(cluster_root(cluster), &host, 1);

    channel_handle(channel, "done", on_done, channel);
    channel_send(channel, CHANNEL_ALL, &(struct message){.kind = "start"});
    cluster_run(cluster);
}

static long frames_of(const struct cluster *cluster, int number)
{
    return cluster_host(cluster, number)->frames_sent +
           cluster_host(cluster, number)->frames_received;
}

TEST(a_job_on_one_host_costs_two_messages_beside_its_own_and_none_off_its_path)
{
    struct tally tally = {0};
    struct cluster *cluster = two_levels(&tally);
    long before[HOSTS];

    for (int host = 0; host < HOSTS; host++)
        before[host] = frames_of(cluster, host);
    run_job(cluster, 4);

    CU_ASSERT(tally.opened == 1 && tally.closed == 1);
    for (int host = 0; host < HOSTS; host++)
        CU_ASSERT_EQUAL(frames_of(cluster, host) - before[host], host == 4 ? 4 : host == 3 ? 8 : 0);
    cluster_free(cluster);
}

/* The most that the heap held while so many jobs ran. */
static size_t peak_of(struct cluster *cluster, int jobs)
{
    size_t peak = 0;

    for (int job = 0; job < jobs; job++) {
        run_job(cluster, job % HOSTS);
        if (job % 100 == 0 && mallinfo2().uordblks > peak)
            peak = mallinfo2().uordblks;
    }
    return peak;
}

TEST(memory_stays_flat_over_many_jobs)
{
    struct tally tally = {0};
    struct cluster *cluster = two_levels(&tally);
    size_t early = peak_of(cluster, JOBS / 10);
    size_t late = peak_of(cluster, JOBS - JOBS / 10);

    CU_ASSERT(tally.opened == JOBS && tally.closed == JOBS);
    CU_ASSERT(late < early + ((size_t)256 << 10));
    cluster_free(cluster);
}

TEST(no_host_hears_from_another_before_the_first_control_message)
{
    struct tally tally = {0};
    struct cluster *cluster = two_levels(&tally);
    struct channel *channel = tree_open_channel(cluster_root(cluster), (int[]){5, 4}, 2);

    channel_send(channel, 0, &(struct message){.kind = "bulk", .lane = LANE_FILES});
    cluster_run(cluster);
    channel_send(tally.latest[5], 1, &(struct message){.kind = "gossip"});
    cluster_run(cluster);
    CU_ASSERT_EQUAL(tally.heard, 0);

    channel_send(channel, CHANNEL_ALL, &(struct message){.kind = "greeting"});
    cluster_run(cluster);
    CU_ASSERT_EQUAL(tally.heard, 1);
    cluster_free(cluster);
}

TEST(a_channel_that_is_closed_unused_troubles_nobody)
{
    struct tally tally = {0};
    struct cluster *cluster = two_levels(&tally);

    channel_close(tree_open_channel(cluster_root(cluster), (int[]){5, 0}, 2));
    CU_ASSERT_FALSE(cluster_step(cluster));
    cluster_free(cluster);
}
