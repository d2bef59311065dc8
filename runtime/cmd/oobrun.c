/* oobrun: starts a parallel job, and ends with its status. */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "help/help.h"
#include "runtime/client/root.h"
#include "runtime/cmd/options.h"
#include "runtime/plan/describe.h"
#include "runtime/shell/process.h"
#include "runtime/util/memory.h"
#include "runtime/util/status.h"

static int refuse(struct help_report *error, int status)
{
    help_print(error->text);
    help_report_free(error);
    return status;
}

static int check_printed(void)
{
    if (fflush(stdout) == 0 && !ferror(stdout))
        return EXIT_SUCCESS;

    help_show("output-failed",
              HELP_ARGS("destination", "standard output", "cause", strerror(errno)));
    return STATUS_LAUNCHER;
}

/* ---- From options to settings ---- */

static struct node_settings node_settings(const struct options *options, const struct plan *plan)
{
    return (struct node_settings){.hosts = &plan->hosts,
                                  .launcher = options->launcher,
                                  .rsh = options->rsh,
                                  .daemon_path = options->daemon,
                                  .fanout = (int)options->fanout,
                                  .root_starts_all = options->start_from_root,
                                  .start_window = (int)options->start_window,
                                  .start_timeout_s = options->start_timeout_s,
                                  .show_progress = true,
                                  .peer_timeout_s = options->peer_timeout_s,
                                  .link = options->link,
                                  .device = options->device,
                                  .iface = options->iface,
                                  .ports = options->ports};
}

static struct job_settings job_settings(const struct options *options)
{
    return (struct job_settings){.protocols = (int)options->pmi,
                                 .stdio = options->stdio,
                                 .grace_s = options->grace_s,
                                 .virtual_hosts = options->launcher == NODE_FORK,
                                 .preloading = options->preload.count > 0,
                                 .programs_preloaded = options->preload_binary};
}

/* ---- Running ---- */

static void add_once(struct strv *paths, const char *path)
{
    for (size_t i = 0; i < paths->count; i++) {
        if (strcmp(paths->items[i], path) == 0)
            return;
    }
    strv_add(paths, path);
}

/* Finds the programs on this host, and adds them to the files to preload. Returns a status. */
static int add_programs(struct strv *files, const struct plan *plan)
{
    for (uint32_t i = 0; i < plan->app_count; i++) {
        const struct app *app = &plan->apps[i];
        char *path = process_find(app->arguments.items[0], app->path, getenv("PATH"), ".");
        if (!path || access(path, X_OK) < 0) {
            struct fault fault = {.kind = FAULT_PROGRAM, .code = errno};
            help_show("program-not-preloadable",
                      HELP_ARGS("program", app->arguments.items[0], "cause", strerror(fault.code)));
            free(path);
            return fault_status(&fault);
        }
        add_once(files, path);
        free(path);
    }
    return EXIT_SUCCESS;
}

static int run(struct options *options, const struct plan *plan, struct timing *timing)
{
    int status = options->preload_binary ? add_programs(&options->preload, plan) : EXIT_SUCCESS;
    if (status != EXIT_SUCCESS)
        return status;

    struct root_settings settings = {.plan = plan,
                                     .node = node_settings(options, plan),
                                     .job = job_settings(options),
                                     .timeout_s = options->timeout_s,
                                     .keep_going = options->keep_going,
                                     .timing = timing,
                                     .show_timing = options->timing,
                                     .timing_as_json = options->json};
    if (settings.job.preloading) {
        settings.preload =
            preload_open((const char *const *)options->preload.items, options->preload.count);
        if (!settings.preload)
            return STATUS_USAGE;
    }

    timing_reach(timing, TIMING_PLAN);
    status = root_run(&settings);
    preload_free(settings.preload);
    return status;
}

static int obey(struct options *options, struct timing *timing)
{
    if (options->help || options->version) {
        if (options->help)
            options_print_help(&oobrun_syntax, stdout);
        else
            (void)puts("oobrun " PACKAGE_VERSION);
        return check_printed();
    }

    int status;
    struct help_report *error = NULL;
    struct plan *plan = plan_make(&options->request, environ, &error);
    if (plan)
        options_show_plan(options, plan);
    if (!plan || !options_check(options, plan->map.size, &error)) {
        status = refuse(error, STATUS_USAGE);
    } else if (options->dry_run) {
        (void)describe_plan(stdout, plan, options->json);
        status = check_printed();
    } else {
        status = run(options, plan, timing);
    }

    plan_free(plan);
    return status;
}

int main(int count, char **arguments)
{
    (void)count;
    struct timing timing;
    timing_begin(&timing);

    struct options options;
    struct help_report *error = NULL;
    int status = options_parse(&oobrun_syntax, &options, NULL, arguments, environ, &error)
                     ? obey(&options, &timing)
                     : refuse(error, STATUS_USAGE);
    options_clear(&options);
    return status;
}
