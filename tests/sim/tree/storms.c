/* Seeded schedules of deaths, pauses and partitions, on trees that carry several jobs at once.
 *
 * TREE_STORMS says how many run, and TEST_SEED is the seed of the first. */
#include <math.h>
#include <stdio.h>

#include "tests/sim/tree/traffic.h"
#include "tests/support/random.h"
#include "tests/support/unit.h"

#define STORMS 1500
#define JOBS_MAX 4
#define ACTIONS_MAX 300
#define FAULTS_MAX 6

/* So short that all of them together cost nobody. */
#define SHORT_OUTAGE_MS 500

/* Everybody is gone so soon after the root was killed. */
#define CLEAN_UP_S 5.0

struct storm {
    uint64_t random;

    /* It has only faults whose cost is certain, and in the start only if the tree is tolerant. */
    bool mild;
    bool is_victim[TRAFFIC_HOSTS_MAX];

    unsigned large_percent;
    int actions_left;
    int faults_left;
    int job_count;
    struct traffic *jobs[JOBS_MAX];
};

static int choose(struct storm *storm, int low, int high)
{
    return low + (int)random_between(&storm->random, 0, (uint64_t)(high - low));
}

static double outage_s(struct storm *storm)
{
    if (storm->mild || random_percent(&storm->random, 30))
        return choose(storm, 0, SHORT_OUTAGE_MS) / 1e3;
    return choose(storm, 0, 2000 * (int)CLUSTER_PEER_TIMEOUT_S) / 1e3;
}

static void strike(struct cluster *cluster, struct storm *storm)
{
    static void (*const deaths[])(struct cluster *, int) = {cluster_kill, cluster_terminate,
                                                            cluster_crash};
    int host = choose(storm, 0, cluster->host_count - 1);
    int other = choose(storm, CHANNEL_ROOT, host - 1);
    int what = choose(storm, 0, storm->mild ? 7 : 9);

    if (what < 3) {
        storm->is_victim[host] = true;
        deaths[what](cluster, host);
    } else if (what == 3) {
        /* A login that drops is not tried again here, and may cost its host. */
        if (!storm->mild || cluster_host(cluster, host)->joined)
            cluster_drop_ssh(cluster, host);
    } else if (what < 6) {
        cluster_pause(cluster, what == 4 ? host : other, outage_s(storm));
    } else if (what == 6) {
        cluster_isolate(cluster, host, outage_s(storm));
    } else if (what == 7) {
        cluster_cut(cluster, host, other, outage_s(storm));
    } else if (what == 8) {
        cluster_isolate(cluster, host, INFINITY);
    } else {
        cluster_cut(cluster, host, other, INFINITY);
    }
}

/* Mostly so close together that messages are under way when something breaks. */
static double gap_s(struct storm *storm)
{
    int what = choose(storm, 0, 199);

    if (what == 0)
        return choose(storm, 0, (int)CLUSTER_PEER_TIMEOUT_S);
    return choose(storm, 0, 100) * (what < 6 ? 3e-3 : 3e-7);
}

static void act(struct cluster *cluster)
{
    struct storm *storm = cluster->user;
    bool root_runs = cluster_host(cluster, CHANNEL_ROOT)->paused_until_s <= cluster->now_s;
    bool may_strike = !storm->mild || cluster->complete_s > 0 || cluster->settings.tolerant;

    if (may_strike && choose(storm, 1, storm->actions_left) <= storm->faults_left) {
        storm->faults_left--;
        strike(cluster, storm);
    } else if (root_runs && storm->job_count < JOBS_MAX &&
               choose(storm, 0, 30 * storm->job_count) == 0) {
        storm->jobs[storm->job_count++] =
            traffic_open(cluster, &storm->random, storm->large_percent);
    } else if (root_runs && !storm->mild && cluster->host_count == cluster->settings.hosts &&
               choose(storm, 0, 500) == 0) {
        cluster_add_host(cluster);
    } else if (root_runs && cluster->complete_s == 0 && choose(storm, 0, 100) == 0) {
        tree_launch_rest(cluster_root(cluster));
    } else if (storm->job_count > 0) {
        traffic_act(storm->jobs[choose(storm, 0, storm->job_count - 1)]);
    }

    if (--storm->actions_left > 0)
        cluster_set_alarm(cluster, gap_s(storm));
}

static struct cluster *brew(struct storm *storm)
{
    struct cluster_settings settings = {.spare_hosts = 1, .model = &cluster_usual_model};

    storm->mild = random_percent(&storm->random, 50);
    storm->large_percent = random_percent(&storm->random, 4) ? 25 : 0;
    storm->actions_left = choose(storm, 10, ACTIONS_MAX);
    storm->faults_left = choose(storm, 1, FAULTS_MAX);
    settings.hosts = choose(storm, 2, TRAFFIC_HOSTS_MAX - 1);
    settings.fanout = choose(storm, 1, 4);
    settings.root_starts_all = random_percent(&storm->random, 30);
    settings.refusal_percent = (unsigned)choose(storm, 0, 1) * 20;
    settings.lost_notice_percent = (unsigned)choose(storm, 0, 1) * 30;
    settings.tolerant = random_percent(&storm->random, 50);
    settings.seed = random_next(&storm->random);

    struct cluster *cluster = cluster_new(&settings, traffic_prepare, storm);
    unsigned down_percent = random_percent(&storm->random, 30) ? 20 : 0;

    for (int number = 0; number < settings.hosts; number++) {
        struct sim_host *host = cluster_host(cluster, number);

        host->fails_to_start = random_percent(&storm->random, down_percent);
        host->kept = random_percent(&storm->random, 5);
        storm->is_victim[number] = host->fails_to_start;
    }
    cluster->alarm = act;
    cluster_set_alarm(cluster,
                      random_percent(&storm->random, 70) ? 10 : choose(storm, 0, 9) / 10.0);
    return cluster;
}

static void check_hosts(const struct cluster *cluster, const struct storm *storm)
{
    REQUIRE(cluster->complete_s > 0);
    for (int number = 0; number < cluster->host_count; number++) {
        const struct sim_host *host = cluster_host(cluster, number);
        bool runs = host->joined && !host->dead;

        REQUIRE(host->launches <= 1 + cluster->settings.tolerant && host->losses_named == !runs);
        REQUIRE(!host->joined || host->launches == host->launches_when_joined);
        REQUIRE(host->joins_named <= 1);
        REQUIRE(runs || host->dead || !host->tree);
        REQUIRE(!storm->mild || runs == !storm->is_victim[number]);
    }
}

static void check_clean_up(struct cluster *cluster)
{
    double killed_s = cluster->now_s;

    cluster_kill(cluster, CHANNEL_ROOT);
    cluster_run(cluster);
    for (int number = 0; number < cluster->host_count; number++) {
        const struct sim_host *host = cluster_host(cluster, number);

        REQUIRE(!host->tree || (host->dead && host->died_s < killed_s + CLEAN_UP_S));
    }
}

static void run_storm(uint64_t seed)
{
    struct storm storm = {.random = seed};
    struct cluster *cluster = brew(&storm);

    cluster_run(cluster);
    check_hosts(cluster, &storm);
    for (int job = 0; job < storm.job_count; job++)
        traffic_wind_up(storm.jobs[job]);
    cluster_run(cluster);
    check_hosts(cluster, &storm);
    for (int job = 0; job < storm.job_count; job++)
        traffic_check(storm.jobs[job]);
    check_clean_up(cluster);

    cluster_free(cluster);
    for (int job = 0; job < storm.job_count; job++)
        traffic_free(storm.jobs[job]);
}

static uint64_t running_seed;

/* A failed check leaves its test by a jump. */
__attribute__((destructor)) static void tell_how_to_replay(void)
{
    if (running_seed)
        printf("# replay the storm: TEST_SEED=%llu TREE_STORMS=1\n",
               (unsigned long long)running_seed);
}

TEST(storms_cause_no_hang_no_orphan_and_no_lost_or_repeated_message)
{
    const char *wanted = getenv("TREE_STORMS");
    uint64_t count = wanted ? strtoull(wanted, NULL, 10) : STORMS;
    uint64_t first = unit_seed();

    for (running_seed = first; running_seed < first + count; running_seed++)
        run_storm(running_seed);
    running_seed = 0;
    CU_ASSERT(count > 0);
}

/* Its parent is cut off for good, so the end of the root does not end its lifeline. */
TEST(an_orphan_that_the_root_welcomes_first_does_not_trust_its_lifeline)
{
    run_storm(35547);
}

/* Its parent had been adopted, so the root hears of that death only after the login is over. */
TEST(a_host_whose_login_ended_with_its_parent_is_launched_again)
{
    run_storm(21149);
}

/* False once the tree is complete within so many steps. */
static bool die_in_start(int steps, void (*die)(struct cluster *, int), int victim)
{
    struct cluster_settings settings = {
        .hosts = 4, .fanout = 1, .tolerant = true, .model = &cluster_usual_model};
    struct cluster *cluster = cluster_new(&settings, NULL, NULL);

    while (steps-- > 0 && cluster_step(cluster))
        continue;

    bool starting = cluster->complete_s == 0;

    die(cluster, victim);
    cluster_run(cluster);
    for (int number = 0; number < settings.hosts; number++) {
        const struct sim_host *host = cluster_host(cluster, number);
        bool lost = number == victim;

        CU_ASSERT_EQUAL(host->losses_named, lost);
        CU_ASSERT(lost || (host->joined && !host->dead));
    }
    cluster_free(cluster);
    return starting;
}

TEST(a_daemon_that_dies_at_any_step_of_the_start_costs_only_itself)
{
    static void (*const deaths[])(struct cluster *, int) = {cluster_kill, cluster_terminate,
                                                            cluster_crash};

    for (size_t death = 0; death < sizeof deaths / sizeof *deaths; death++)
        for (int victim = 0; victim < 3; victim++)
            for (int steps = 0; die_in_start(steps, deaths[death], victim); steps++)
                continue;
}
