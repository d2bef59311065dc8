/* Which failure decides, and how those that are alike are told as one. */
#include "runtime/manager/verdict.h"

#include <signal.h>
#include <string.h>

#include "runtime/util/status.h"
#include "tests/unit/plan/fixture.h"

#define HOSTS 1000
#define STRIDE 387 /* has no factor in common with HOSTS, so it visits each once, out of order */

struct trial {
    struct launch launch;
    struct verdict *verdict;
};

static struct trial trial_begin(void)
{
    struct launch launch = launch_make("-H n[0001-1000] ./solver", VARIABLES("PATH=/bin"));

    REQUIRE(launch.plan);
    return (struct trial){launch, verdict_new(launch.plan)};
}

static void trial_end(struct trial *trial)
{
    verdict_free(trial->verdict);
    launch_clear(&trial->launch);
}

static bool add_fault(struct trial *trial, enum fault_kind kind, int code, int rank)
{
    return verdict_add_fault(
        trial->verdict, &(struct fault){.kind = kind, .code = code, .rank = rank, .host = rank});
}

static bool add_loss(struct trial *trial, enum loss_reason reason, int first, int count)
{
    struct loss loss = {{.first = first, .count = count}, reason, "a cause", "a witness"};

    return verdict_add_loss(trial->verdict, &loss);
}

/* There must be just as many reports as parts, each holding its own. */
static void expect_reports(const struct trial *trial, bool every, char *const *parts)
{
    struct strv reports = verdict_reports(trial->verdict, every);
    size_t count = 0;

    for (; parts[count]; count++) {
        REQUIRE(count < reports.count);
        if (!strstr(reports.items[count], parts[count]))
            expect_text(reports.items[count], parts[count]);
    }
    CU_ASSERT_EQUAL(reports.count, count);
    strv_clear(&reports);
}

TEST(one_fault_on_1000_hosts_is_one_report)
{
    struct trial trial = trial_begin();

    CU_ASSERT_EQUAL(verdict_status(trial.verdict), 0);
    for (int i = 0; i < HOSTS; i++)
        CU_ASSERT(add_fault(&trial, FAULT_EXITED, 3, i * STRIDE % HOSTS));

    CU_ASSERT_EQUAL(verdict_status(trial.verdict), 3);
    expect_reports(&trial, true, VARIABLES("ranks 0-999 on n[0001-1000] exited with status 3"));
    trial_end(&trial);
}

TEST(a_daemons_own_report_is_shown_once_with_all_its_hosts)
{
    struct trial trial = trial_begin();
    struct help_report *report =
        help_report("no-resources", HELP_ARGS("what", "a thread", "cause", "a cause"));

    for (int host = 0; host < HOSTS; host++) {
        struct fault fault = {
            .kind = FAULT_HOST, .code = STATUS_LAUNCHER, .host = host, .report = *report};

        CU_ASSERT(verdict_add_fault(trial.verdict, &fault));
    }
    expect_reports(&trial, true, VARIABLES("on each of n[0001-1000]."));
    help_report_free(report);
    trial_end(&trial);
}

TEST(the_first_failure_decides_and_the_rest_are_told_on_request)
{
    struct trial trial = trial_begin();

    CU_ASSERT(add_fault(&trial, FAULT_KILLED, SIGSEGV, 7));
    CU_ASSERT_FALSE(add_fault(&trial, FAULT_EXITED, SIGSEGV, 2));
    CU_ASSERT(add_fault(&trial, FAULT_KILLED, SIGSEGV, 6));
    verdict_add_own(trial.verdict, STATUS_SIGNAL + SIGPIPE, NULL);

    CU_ASSERT_EQUAL(verdict_status(trial.verdict), 139);
    expect_reports(&trial, false, VARIABLES("ranks 6-7 on n[0007-0008] died of signal 11"));
    expect_reports(&trial, true, VARIABLES("ranks 6-7", "rank 2 on n0003 exited with status 11"));
    trial_end(&trial);
}

TEST(a_dead_daemon_is_named_even_if_a_rank_was_heard_first)
{
    struct trial trial = trial_begin();

    add_fault(&trial, FAULT_EXITED, 1, 0);
    add_loss(&trial, LOSS_DIED, 10, 3);
    expect_reports(&trial, false, VARIABLES("rank 0 on n0001", "tree: n[0012-0013]"));
    trial_end(&trial);
}

TEST(a_loss_in_mid_job_is_told_once_and_a_later_one_apart)
{
    struct trial trial = trial_begin();

    add_loss(&trial, LOSS_START_FAILED, 0, 1);
    add_loss(&trial, LOSS_CUT_OFF, 1, 1);
    struct strv news = verdict_news(trial.verdict, true);

    REQUIRE(news.count == 1);
    CU_ASSERT_PTR_NOT_NULL(strstr(news.items[0], "n0002 stopped answering"));
    add_loss(&trial, LOSS_CUT_OFF, 2, 1);
    expect_reports(&trial, true, VARIABLES("n0001", "n0003 stopped answering"));
    strv_clear(&news);
    trial_end(&trial);
}

TEST(hosts_of_different_versions_are_told_apart)
{
    struct trial trial = trial_begin();

    for (int host = 0; host < 3; host++)
        verdict_add_loss(
            trial.verdict,
            &(struct loss){{host, 1}, LOSS_OTHER_VERSION, host == 1 ? "8.0" : "9.0", "a witness"});
    expect_reports(&trial, true, VARIABLES("n[0001,0003] is version 9.0", "n0002 is version 8.0"));
    trial_end(&trial);
}

TEST(a_garbled_message_is_reported_with_both_its_ends)
{
    struct trial trial = trial_begin();

    add_loss(&trial, LOSS_GARBLED, 4, 1);
    expect_reports(&trial, false, VARIABLES("n0005 sent a message that a witness cannot read"));
    trial_end(&trial);
}

TEST(a_host_that_is_lost_twice_counts_once)
{
    struct trial trial = trial_begin();

    add_loss(&trial, LOSS_CUT_OFF, 5, 1);
    add_loss(&trial, LOSS_CUT_OFF, 1, HOSTS - 1);
    CU_ASSERT_FALSE(verdict_all_lost(trial.verdict));
    add_loss(&trial, LOSS_CUT_OFF, 0, 1);

    CU_ASSERT(verdict_all_lost(trial.verdict));
    CU_ASSERT_EQUAL(verdict_status(trial.verdict), STATUS_LAUNCHER);
    expect_reports(&trial, true, VARIABLES("tree: n[0003-0005,0007-1000]"));
    trial_end(&trial);
}
