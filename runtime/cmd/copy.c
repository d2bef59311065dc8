/* oob copy: a job whose hosts store files and start no rank. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "runtime/client/run.h"
#include "runtime/client/wish.h"
#include "runtime/cmd/command.h"
#include "runtime/cmd/instance.h"
#include "runtime/cmd/options/values.h"
#include "runtime/cmd/subcommands.h"
#include "runtime/plan/planner.h"
#include "runtime/util/loop.h"
#include "runtime/util/memory.h"
#include "runtime/util/status.h"

/* From this size on, the links take longer than the logins. */
#define LARGE_BYTES ((uint64_t)16 << 20)

/* For the root to log in to each, and for a piece to pass them all in turn. */
#define CHAIN_HOSTS_MAX 64

static const struct option_entry entries[] = {
    {"--timeout", "TIME", take_time, 0, "give up after that long", NULL},
    {0},
};

const struct command_syntax copy_syntax = {
    .name = "oob copy",
    .usage = "Usage: oob copy [OPTIONS] SOURCE DEST\n"
             "Copy a file or a folder to DEST on every host, with its modes and links, and skip\n"
             "what a host already has. With a slash after DEST, the copy goes inside it.\n",
    .pages = "oob-copy(1) and oobrun(1)",
    .operands = OPERANDS_WORDS,
    .groups = (const struct option_group *const[]){&host_options, &starting_options, &route_options,
                                                   &help_options, NULL},
    .own = &(const struct option_group){.title = "The copy", .entries = entries},
};

/* A host sends all once for each child, so a large copy goes down a chain, or else a binary tree.
 */
static void shape_tree(struct options *options, const struct copy_source *source, uint32_t hosts)
{
    uint64_t bytes = 0;

    for (uint32_t index = 0; index < source->manifest.count; index++)
        bytes += source->manifest.entries[index].size;
    if (options->fanout_given || bytes < LARGE_BYTES)
        return;

    options->fanout = hosts <= CHAIN_HOSTS_MAX ? 1 : 2;
    options->start_from_root |= hosts <= CHAIN_HOSTS_MAX;
}

/* The plan has a rank for each host, which stands for its store. */
static int run_copy(struct ev_loop *loop, struct instance *instance, struct options *options,
                    const struct copy_source *source, double timeout_s)
{
    struct help_report *error = NULL;
    struct timing timing;

    timing_begin(&timing);
    options->request.all.ranks_per_host = 1;
    options->keep_going = true;

    struct plan *plan = plan_make(&options->request, environ, &error);

    if (!plan)
        return command_refuse(error, STATUS_USAGE);
    shape_tree(options, source, plan->hosts.count);

    int status = instance->session
                     ? EXIT_SUCCESS
                     : instance_start(instance, loop, options, INSTANCE_ONE_JOB, plan);

    if (status == EXIT_SUCCESS) {
        struct job_wish wish;
        struct run_settings settings = {.session = instance->session,
                                        .plan = plan,
                                        .job = instance_job_settings(instance, options),
                                        .wish = &wish,
                                        .files = source,
                                        .timeout_s = timeout_s,
                                        .timing = &timing};

        wish_for_plan(session_hosts(instance->session), plan, &wish);
        wish.freedom = FREEDOM_NONE;

        /* Among other jobs it takes no slot. Alone it does, or a lost host would be reported both
         * as its own and as an idle one. */
        wish.slots_per_rank = session_is_owner(instance->session) ? 1 : 0;
        settings.job.copying = true;
        settings.job.protocols = WIREUP_NONE;
        settings.job.stdio.input_rank = INPUT_TO_NONE;
        status = run_job(loop, &settings);
        job_wish_clear(&wish);
    }
    plan_free(plan);
    return status;
}

/* NULL with a report. A relative DEST means the same path on every host. */
static struct copy_source *open_source(const struct strv *operands, struct help_report **error)
{
    if (operands->count != 2 || !operands->items[1][0]) {
        *error = help_report("copy-operands", NULL);
        return NULL;
    }

    const char *given = operands->items[1];
    char *folder = given[0] == '/' ? NULL : get_current_dir_name();

    if (given[0] != '/' && !folder) {
        *error = help_report("copy-unreadable", HELP_ARGS("file", ".", "cause", strerror(errno)));
        return NULL;
    }

    char *destination = folder ? memory_format("%s/%s", folder, given) : memory_copy(given);
    struct copy_source *source =
        copy_source_open((const char *const *)operands->items, 1, destination, error);

    free(destination);
    free(folder);
    return source;
}

static int obey(struct options *options, void *own)
{
    struct strv *operands = &options->request.apps[0].arguments;
    struct help_report *error = NULL;
    struct copy_source *source = open_source(operands, &error);

    if (!source)
        return command_refuse(error, STATUS_USAGE);

    struct strv command = {0}; /* as `oob jobs` shows it */

    strv_add(&command, copy_syntax.name);
    strv_add(&command, operands->items[0]);
    strv_add(&command, operands->items[1]);
    strv_clear(operands);
    *operands = command;

    struct ev_loop *loop = loop_open();
    struct instance instance = {0};
    int status = instance_named() ? instance_join(&instance, loop, options) : EXIT_SUCCESS;

    if (status == EXIT_SUCCESS)
        status = run_copy(loop, &instance, options, source, *(double *)own);
    instance_close(&instance);
    copy_source_free(source);
    return status;
}

int copy_main(char *const *arguments)
{
    return command_run(&copy_syntax, arguments, &(double){0}, obey);
}
