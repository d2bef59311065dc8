/* oobrun: starts a parallel job, and ends with its status. */
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "help/help.h"
#include "runtime/client/run.h"
#include "runtime/client/signals.h"
#include "runtime/client/wish.h"
#include "runtime/cmd/command.h"
#include "runtime/cmd/instance.h"
#include "runtime/cmd/preloaded.h"
#include "runtime/cmd/surveyor.h"
#include "runtime/plan/describe.h"
#include "runtime/plan/planner.h"
#include "runtime/util/loop.h"
#include "runtime/util/memory.h"
#include "runtime/util/status.h"

struct launch {
    struct ev_loop *loop;
    struct instance instance;
    struct timing timing;
    bool goes_again; /* without the hosts that were lost */
};

/* The check of all pairs is wanted most when hosts are down, and any two will do for it. */
static void plan_next_check(struct launch *launch, struct options *options, const struct plan *plan,
                            const struct strv *lost_hosts)
{
    launch->goes_again = lost_hosts->count > 0 && lost_hosts->count + 2 <= plan->hosts.count;
    if (!launch->goes_again)
        return;

    for (size_t i = 0; i < lost_hosts->count; i++)
        strv_add(&options->request.excluded, lost_hosts->items[i]);
    options->request.instance = NULL;
    help_show("check-goes-on",
              HELP_ARGS("count", HELP_NUMBER(plan->hosts.count - lost_hosts->count)));
}

static bool checks_all_pairs(const struct plan *plan, const struct options *options)
{
    return plan->app_count == 1 && options->max_restarts == 0 && !instance_named() &&
           strcmp(basename(plan->apps[0].arguments.items[0]), "oob-ping") == 0;
}

static int run_in_instance(struct launch *launch, struct options *options, struct plan *plan,
                           const struct copy_source *files)
{
    struct instance *instance = &launch->instance;
    int status = instance->session
                     ? EXIT_SUCCESS
                     : instance_start(instance, launch->loop, options, INSTANCE_ONE_JOB, plan);
    if (status != EXIT_SUCCESS)
        return status;

    struct job_wish wish;
    struct strv lost_hosts = {0};
    struct strv *noted = checks_all_pairs(plan, options) ? &lost_hosts : NULL;

    wish_for_plan(session_hosts(instance->session), plan, &wish);

    /* The plan has been made for these very hosts, and has judged their slots. */
    if (session_is_owner(instance->session)) {
        wish.freedom = FREEDOM_NONE;
        wish.oversubscribe = true;
    }

    status = run_job(launch->loop,
                     &(struct run_settings){.session = instance->session,
                                            .plan = plan,
                                            .job = instance_job_settings(instance, options),
                                            .wish = &wish,
                                            .pmix_library = options->pmix_library,
                                            .files = files,
                                            .timeout_s = options->timeout_s,
                                            .lost_hosts = noted,
                                            .timing = &launch->timing,
                                            .timing_as_json = options->json});
    if (status == STATUS_LAUNCHER)
        plan_next_check(launch, options, plan, &lost_hosts);
    strv_clear(&lost_hosts);
    job_wish_clear(&wish);
    return status;
}

static int run(struct launch *launch, struct options *options, struct plan *plan)
{
    struct copy_source *files;
    int status = preloaded_open(options, plan, &files);
    if (status != EXIT_SUCCESS)
        return status;

    timing_reach(&launch->timing, PHASE_PLAN);
    status = run_in_instance(launch, options, plan, files);
    copy_source_free(files);
    return status;
}

static int plan_and_run(struct launch *launch, struct options *options)
{
    int status;
    struct help_report *error = NULL;
    struct surveyor surveyor = {
        .instance = &launch->instance, .loop = launch->loop, .options = options};

    surveyor_offer(&surveyor);

    struct plan *plan = plan_make(&options->request, environ, &error);
    if (plan)
        options_show_plan(options, plan);

    if (!plan || !options_check(options, plan->map.size, &error)) {
        status = command_refuse(error, surveyor.status ? surveyor.status : STATUS_USAGE);
    } else if (options->dry_run) {
        (void)signal(SIGPIPE, SIG_DFL);
        (void)describe_plan(stdout, plan, options->json);
        status = command_check_printed();
    } else {
        if (options->universe_size)
            plan->universe_size = options->universe_size;
        status = run(launch, options, plan);
    }

    plan_free(plan);
    return status;
}

static int obey(struct options *options, void *context)
{
    struct launch *launch = context;

    launch->loop = loop_open();

    int status =
        instance_named() ? instance_join(&launch->instance, launch->loop, options) : EXIT_SUCCESS;

    if (status == EXIT_SUCCESS)
        status = plan_and_run(launch, options);
    instance_close(&launch->instance);

    /* The lost hosts remain the cause of failure, however the others fare. */
    while (launch->goes_again) {
        launch->goes_again = false;
        status = plan_and_run(launch, options);
        status = status <= STATUS_USAGE ? STATUS_LAUNCHER : status;
        instance_close(&launch->instance);
    }
    return status;
}

int main(int count, char **arguments)
{
    (void)count;
    struct launch launch = {0};

    timing_begin(&launch.timing);

    int status = command_run(&oobrun_syntax, arguments, &launch, obey);

    /* A plain job always returns its status, as under mpirun. */
    if (instance_named())
        signals_die_if_interrupted(status);
    return status;
}
