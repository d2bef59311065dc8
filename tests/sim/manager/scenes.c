/* The manager's queue and a job's ending: single scenes, and seeded mixes of jobs, signals and
 * failures. TEST_SEEDS says how many of those. */
#include <signal.h>
#include <stdio.h>

#include "runtime/manager/ending.h"
#include "runtime/manager/queue.h"
#include "runtime/util/status.h"
#include "tests/sim/manager/rig.h"
#include "tests/support/random.h"
#include "tests/support/unit.h"

#define DEFAULT_SEEDS 2000
#define FOR_EVER_S 1e4

static const struct job_settings plain = {.grace_s = GRACE_UNSAID};

static struct rig_job *submit(struct rig *rig, uint32_t ranks, double run_s)
{
    struct rig_job *job = rig_submit(rig, ranks, &plain);

    job->run_s = run_s;
    return job;
}

static void end(struct rig *rig)
{
    if (rig->violation)
        printf("# broken: %s\n", rig->violation);
    CU_ASSERT_PTR_NULL(rig->violation);
    rig_free(rig);
}

TEST(a_small_job_passes_one_that_waits_but_a_stream_of_them_starves_nobody)
{
    struct rig *rig = rig_new(1, (uint32_t[]){2, 2}, 2);

    submit(rig, 1, 10);
    const struct rig_job *large = submit(rig, 4, 1);
    int passed = 0;

    for (int i = 0; i < 40; i++)
        submit(rig, 1, 10);
    rig_run(rig, FOR_EVER_S);

    for (int i = 2; i < rig->job_count; i++)
        passed += rig->jobs[i].started_at_s < large->started_at_s;
    CU_ASSERT(large->endings == 1 && large->status == 0);
    CU_ASSERT_EQUAL(passed, OVERTAKES_MAX);
    end(rig);
}

TEST(a_job_that_can_never_fit_is_refused_at_once_and_one_that_no_longer_can_when_a_host_is_lost)
{
    struct rig *rig = rig_new(1, (uint32_t[]){2, 2}, 2);
    const struct rig_job *running = submit(rig, 2, 100);
    const struct rig_job *waiting = submit(rig, 3, 1);
    const struct rig_job *oversized = submit(rig, 5, 1);

    rig_run(rig, 0);
    CU_ASSERT(oversized->endings == 1 && oversized->status == STATUS_USAGE &&
              waiting->endings == 0);
    rig_kill_host(rig, 1);
    rig_run(rig, 0);
    CU_ASSERT(waiting->endings == 1 && waiting->status == STATUS_LAUNCHER);
    rig_run(rig, FOR_EVER_S);
    CU_ASSERT(running->endings == 1 && running->status == 0);
    end(rig);
}

TEST(ranks_have_30_s_after_an_outside_term_and_3_s_after_other_signals)
{
    const struct {
        int number;
        double grace_s;
    } cases[] = {{SIGTERM, 30}, {SIGHUP, 3}, {SIGINT, 3}};

    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        struct rig *rig = rig_new(1, (uint32_t[]){1}, 1);
        struct rig_job *job = submit(rig, 1, FOR_EVER_S);

        job->ignores_signals = true;
        rig_run(rig, 1);
        rig_order(job, ORDER_TERMINATE, cases[i].number);
        rig_run(rig, cases[i].grace_s - 0.1);
        CU_ASSERT_EQUAL(job->endings, 0);
        rig_run(rig, 0.3);
        CU_ASSERT(job->endings == 1 && job->status == STATUS_SIGNAL + cases[i].number);
        end(rig);
    }
}

TEST(a_host_that_answers_nothing_holds_up_the_end_for_a_limited_time)
{
    struct rig *rig = rig_new(1, (uint32_t[]){1, 1}, 2);
    struct rig_job *job = submit(rig, 2, FOR_EVER_S);

    rig_run(rig, 1);
    rig->hosts[1].frozen = true;
    rig_order(job, ORDER_TERMINATE, SIGINT);
    rig_run(rig, GRACE_S + SILENT_HOSTS_TIMEOUT_S + 0.1);
    CU_ASSERT(job->endings == 1 && job->status == STATUS_SIGNAL + SIGINT);
    end(rig);
}

/* ---- Seeded mixes ---- */

static void add_job(struct rig *rig)
{
    struct job_settings settings = {.grace_s = GRACE_UNSAID,
                                    .max_restarts = (int)random_between(&rig->random, 0, 2),
                                    .keep_going = random_percent(&rig->random, 25)};
    struct rig_job *job = rig_submit(rig, (uint32_t)random_between(&rig->random, 1, 6), &settings);

    job->run_s =
        random_percent(&rig->random, 50) ? 0.02 : (double)random_between(&rig->random, 1, 8);
    job->failure_percent = random_percent(&rig->random, 40) ? 30 : 0;
    job->ignores_signals = random_percent(&rig->random, 30);
}

static void disturb(struct rig *rig)
{
    struct rig_job *job = &rig->jobs[random_between(&rig->random, 0, (uint64_t)rig->job_count - 1)];
    int host = (int)random_between(&rig->random, 0, rig->list.count - 1);
    uint64_t choice = random_between(&rig->random, 0, 11);

    if (choice < 2)
        rig_order(job, ORDER_TERMINATE, choice ? SIGTERM : SIGKILL);
    else if (choice < 6)
        rig_order(job, ORDER_INTERRUPT, SIGINT);
    else if (choice == 6)
        rig_order(job, ORDER_TIME_OUT, 0);
    else if (choice == 7)
        rig_order(job, ORDER_FAIL, STATUS_SIGNAL + SIGPIPE);
    else if (choice == 8)
        rig_order(job, ORDER_SIGNAL, SIGUSR1);
    else if (choice == 9)
        rig_kill_client(job);
    else if (!rig->hosts[host].dead)
        rig_kill_host(rig, host);
}

static const char *judge(const struct rig_job *job)
{
    if (job->client && job->endings != 1)
        return "every job ends, once";
    if (job->endings > 0 && job->status == 0 && !job->attempt_is_whole)
        return "0 means that every rank succeeded";
    if (job->client && job->status != 0 && job->attempts > 0 && !job->disturbed)
        return "a job fails only for what befell it";
    return NULL;
}

/* At the end, one job must be able to take every slot that is left. */
static const char *run_mix(struct rig *rig)
{
    for (int round = 0; round < 30; round++) {
        if (round == 0 || random_percent(&rig->random, 65))
            add_job(rig);
        else
            disturb(rig);
        rig_run(rig, random_percent(&rig->random, 50) ? 0.01 : 1);
    }
    rig_run(rig, FOR_EVER_S);

    uint32_t left = 0;

    for (uint32_t i = 0; i < rig->list.count; i++)
        left += rig->hosts[i].dead ? 0 : rig->hosts[i].slots;

    const struct rig_job *last = left ? submit(rig, left, 1) : NULL;
    const char *broken = NULL;

    rig_run(rig, FOR_EVER_S);
    for (int i = 0; i < rig->job_count; i++) {
        broken = broken ? broken : judge(&rig->jobs[i]);
        rig_kill_client(&rig->jobs[i]);
    }
    rig_stop(rig);
    rig_run(rig, 1);

    if (rig->violation || broken)
        return rig->violation ? rig->violation : broken;
    if (last && last->status != 0)
        return "every slot comes free";
    return rig->finished ? NULL : "the instance stops";
}

TEST(seeded_mixes_of_jobs_signals_and_failures)
{
    const char *wanted = getenv("TEST_SEEDS");
    uint64_t count = wanted ? strtoull(wanted, NULL, 10) : DEFAULT_SEEDS;
    const char *broken = NULL;

    for (uint64_t seed = unit_seed(); !broken && seed < unit_seed() + count; seed++) {
        uint64_t random = ~seed;
        uint32_t slots[RIG_HOSTS_MAX];

        for (int i = 0; i < RIG_HOSTS_MAX; i++)
            slots[i] = (uint32_t)random_between(&random, 1, 4);

        struct rig *rig = rig_new(seed, slots, (int)random_between(&random, 1, RIG_HOSTS_MAX));

        broken = run_mix(rig);
        if (broken)
            printf("# broken: %s. Replay with TEST_SEED=%llu TEST_SEEDS=1\n", broken,
                   (unsigned long long)seed);
        rig_free(rig);
    }
    CU_ASSERT_PTR_NULL(broken);
}
