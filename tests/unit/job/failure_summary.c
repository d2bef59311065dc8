/* Which failure decides, and how those that are alike are told as one. */
#include "runtime/manager/failure_summary.h"

#include <signal.h>
#include <string.h>

#include "runtime/util/status.h"
#include "tests/unit/plan/fixture.h"

#define HOSTS 1000
#define STRIDE 387 /* has no factor in common with HOSTS, so it visits each once, out of order */

struct trial {
    struct launch launch;
    struct failure_summary *summary;
    double now_s;
};

static struct trial trial_begin(void)
{
    struct launch launch = launch_make("-H n[0001-1000] ./solver", VARIABLES("PATH=/bin"));

    REQUIRE(launch.plan);
    return (struct trial){launch, failure_summary_new(), 1};
}

static void trial_end(struct trial *trial)
{
    failure_summary_free(trial->summary);
    launch_clear(&trial->launch);
}

static bool add(struct trial *trial, struct fault fault)
{
    return failure_summary_add_fault(trial->summary, &fault, trial->launch.plan, 0, trial->now_s);
}

static bool add_fault(struct trial *trial, enum fault_kind kind, int code, int rank)
{
    return add(trial, (struct fault){.kind = kind, .code = code, .rank = rank, .host = rank});
}

static void add_abort(struct trial *trial, int code, int rank)
{
    add(trial, (struct fault){.kind = FAULT_HOST,
                              .code = code,
                              .host = rank,
                              .aborted = true,
                              .report = {"rank-aborted", "an abort"}});
    add(trial,
        (struct fault){
            .kind = FAULT_EXITED, .code = code, .rank = rank, .host = rank, .aborted = true});
}

static bool add_loss(struct trial *trial, enum loss_reason reason, int host, const char *cause)
{
    struct loss loss = {.reason = reason, .cause = cause, .witness = "a witness"};

    return failure_summary_add_loss(trial->summary, &loss,
                                    trial->launch.plan->hosts.hosts[host].name, trial->now_s);
}

static void keep(void *context, const char *text, const uint32_t *ranks, size_t count)
{
    (void)ranks, (void)count;
    strv_add(context, text);
}

enum telling {
    CAUSE,
    EVERY,
    NEWS
};

/* There must be just as many reports as parts, each holding its own. */
static void expect_reports(const struct trial *trial, enum telling telling, char *const *parts)
{
    struct strv reports = {0};
    size_t count = 0;

    failure_summary_tell(trial->summary, telling != CAUSE, telling == NEWS, keep, &reports);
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

    CU_ASSERT_EQUAL(failure_summary_status(trial.summary), 0);
    for (int i = 0; i < HOSTS; i++)
        CU_ASSERT(add_fault(&trial, FAULT_EXITED, 3, i * STRIDE % HOSTS));

    CU_ASSERT_EQUAL(failure_summary_status(trial.summary), 3);
    expect_reports(&trial, EVERY, VARIABLES("ranks 0-999 on n[0001-1000] exited with status 3"));
    trial_end(&trial);
}

TEST(a_daemons_own_report_is_shown_once_with_all_its_hosts)
{
    struct trial trial = trial_begin();
    struct help_report *report =
        help_report("no-resources", HELP_ARGS("what", "a thread", "cause", "a cause"));

    for (int host = 0; host < HOSTS; host++)
        CU_ASSERT(add(&trial, (struct fault){.kind = FAULT_HOST,
                                             .code = STATUS_LAUNCHER,
                                             .host = host,
                                             .report = *report}));
    expect_reports(&trial, EVERY, VARIABLES("on each of n[0001-1000]."));
    help_report_free(report);
    trial_end(&trial);
}

TEST(the_first_failure_decides_and_the_rest_are_told_on_request)
{
    for (enum telling telling = CAUSE; telling <= EVERY; telling++) {
        struct trial trial = trial_begin();

        CU_ASSERT(add_fault(&trial, FAULT_KILLED, SIGSEGV, 7));
        CU_ASSERT_FALSE(add_fault(&trial, FAULT_EXITED, SIGSEGV, 2));
        CU_ASSERT(add_fault(&trial, FAULT_KILLED, SIGSEGV, 6));
        failure_summary_add_own(trial.summary, STATUS_SIGNAL + SIGPIPE, NULL, trial.now_s);

        CU_ASSERT_EQUAL(failure_summary_status(trial.summary), 139);
        if (telling == CAUSE)
            expect_reports(&trial, CAUSE, VARIABLES("ranks 6-7 on n[0007-0008] died of signal 11"));
        else
            expect_reports(&trial, EVERY,
                           VARIABLES("ranks 6-7", "rank 2 on n0003 exited with status 11"));
        trial_end(&trial);
    }
}

TEST(a_rank_that_exits_is_the_cause_of_the_aborts_that_are_heard_first)
{
    struct trial trial = trial_begin();

    add_abort(&trial, 15, 0);
    add_fault(&trial, FAULT_KILLED, SIGPIPE, 1);
    CU_ASSERT_EQUAL(failure_summary_status(trial.summary), 15);
    CU_ASSERT(add_fault(&trial, FAULT_EXITED, 3, 9));

    CU_ASSERT_EQUAL(failure_summary_status(trial.summary), 3);
    expect_reports(&trial, CAUSE, VARIABLES("rank 9 on n0010 exited with status 3"));
    trial_end(&trial);
}

TEST(a_dead_daemon_is_the_cause_even_if_a_rank_was_heard_first)
{
    struct trial trial = trial_begin();

    add_fault(&trial, FAULT_EXITED, 1, 0);
    add_loss(&trial, LOSS_DIED, 10, "a cause");
    CU_ASSERT_EQUAL(failure_summary_status(trial.summary), STATUS_LAUNCHER);
    expect_reports(&trial, CAUSE, VARIABLES("lost the daemon on n0011"));
    trial_end(&trial);
}

TEST(what_comes_much_later_or_during_the_end_is_no_cause_but_a_dead_daemon_is_named)
{
    for (int settled = 0; settled <= 1; settled++) {
        struct trial trial = trial_begin();

        add_abort(&trial, 7, 0);
        if (settled)
            failure_summary_settle(trial.summary);
        else
            trial.now_s += 10;
        add_fault(&trial, FAULT_EXITED, 1, 1);
        add_loss(&trial, LOSS_DIED, 10, "a cause");

        CU_ASSERT_EQUAL(failure_summary_status(trial.summary), 7);
        expect_reports(&trial, CAUSE, VARIABLES("an abort", "lost the daemon on n0011"));
        trial_end(&trial);
    }
}

TEST(a_loss_in_mid_job_is_told_once_and_a_later_one_apart)
{
    struct trial trial = trial_begin();

    add_loss(&trial, LOSS_START_FAILED, 0, "a cause");
    add_loss(&trial, LOSS_CUT_OFF, 1, "a cause");
    expect_reports(&trial, NEWS, VARIABLES("n0002 stopped answering"));
    add_loss(&trial, LOSS_CUT_OFF, 2, "a cause");
    expect_reports(&trial, EVERY, VARIABLES("n0001", "n0003 stopped answering"));
    trial_end(&trial);
}

TEST(hosts_that_do_not_start_share_a_report_with_each_cause)
{
    struct trial trial = trial_begin();

    add_loss(&trial, LOSS_START_FAILED, 0, "host n0001: refused");
    add_loss(&trial, LOSS_START_FAILED, 1, "host n0002: no route");
    add_loss(&trial, LOSS_START_FAILED, 2, "host n0003: refused");
    add_loss(&trial, LOSS_START_FAILED, 3, "host n0004: no route");
    expect_reports(&trial, CAUSE, VARIABLES("\n  On n[0002,0004]: host n0002: no route\n  More:"));
    trial_end(&trial);
}

TEST(hosts_of_different_versions_are_told_apart)
{
    struct trial trial = trial_begin();

    for (int host = 0; host < 3; host++)
        add_loss(&trial, LOSS_OTHER_VERSION, host, host == 1 ? "8.0" : "9.0");
    expect_reports(&trial, EVERY, VARIABLES("n[0001,0003] is version 9.0", "n0002 is version 8.0"));
    trial_end(&trial);
}

TEST(a_garbled_message_is_reported_with_both_its_ends)
{
    struct trial trial = trial_begin();

    add_loss(&trial, LOSS_GARBLED, 4, "a cause");
    expect_reports(&trial, CAUSE, VARIABLES("n0005 sent a message that a witness cannot read"));
    trial_end(&trial);
}

TEST(shells_that_got_the_jobs_signal_first_are_not_told_as_lost)
{
    struct trial trial = trial_begin();
    struct loss loss = {.reason = LOSS_DIED, .cause = "TERM", .witness = "", .signalled = true};

    failure_summary_add_loss(trial.summary, &loss, "n0001", trial.now_s);
    add_loss(&trial, LOSS_DIED, 1, "a crash");
    failure_summary_add_signal(trial.summary, SIGTERM, trial.now_s);
    expect_reports(&trial, CAUSE, (char *[]){"got signal 15", "daemon on n0002", NULL});
    trial_end(&trial);
}
