/* oob each: one task for each input. */
#include <stdlib.h>

#include "runtime/client/each/array.h"
#include "runtime/client/each/ensemble.h"
#include "runtime/client/terminal.h"
#include "runtime/client/wish.h"
#include "runtime/cmd/command.h"
#include "runtime/cmd/instance.h"
#include "runtime/cmd/options/values.h"
#include "runtime/cmd/preloaded.h"
#include "runtime/cmd/subcommands.h"
#include "runtime/cmd/surveyor.h"
#include "runtime/plan/planner.h"
#include "runtime/util/loop.h"
#include "runtime/util/status.h"

struct each_options {
    struct ensemble_settings ensemble;
    const char *log_path;
    bool resume;
};

#define OWN(member) offsetof(struct each_options, member)

static const char *take_array(const struct option_use *use)
{
    if (array_count(use->values[0]) == 0)
        return "It takes numbers and rising ranges between commas: 1-5000, 0-99:10 or 1,4,7-9.";
    return take_text(use);
}

static const struct option_entry entries[] = {
    {"--array", "RANGES", take_array, OWN(ensemble.source.array),
     "take numbers as the inputs: 1-5000 or 0-99:10",
     "Numbers and ranges stand between commas. A step follows a colon, and leading zeros are "
     "kept."},
    {"--commands", "FILE", take_text, OWN(ensemble.source.commands_file),
     "run each line of FILE in a shell, with no COMMAND",
     "A line that starts with # is a comment."},
    {"-0 --null", NULL, take_flag, OWN(ensemble.source.null_ended),
     "inputs end with NUL, as from find -print0", "They may then hold line ends."},
    {"-j --jobs", "N", take_count, OWN(ensemble.tasks_at_once), "run at most N tasks at once",
     "The default is as many as the slots hold."},
    {"--retries", "N", take_count_or_zero, OWN(ensemble.retries),
     "try a failed task N more times, on other hosts",
     "If there is no other host, the same one is used."},
    {"--halt", NULL, take_flag, OWN(ensemble.halt), "start no more tasks once one has failed",
     "Those that are running finish."},
    {"--joblog", "FILE", take_text, OWN(log_path), "add a line of JSON for each task that ends",
     "The line is added once the task's output is written. A file that is not empty is refused "
     "without `--resume`."},
    {"--resume", NULL, take_flag, OWN(resume), "leave out what the log shows to have succeeded",
     "Tasks are known by their commands, so the inputs may be reordered or added to between runs. "
     "A command that is among them twice needs two successes. A last line of the log that a kill "
     "cut short is removed."},
    REFUSED("--app -configfile", "Give a COMMAND, or a file of shell commands with --commands."),
    {0},
};

static const struct option_entry task_entries[] = {
    {"--timeout", "TIME", take_time, FIELD(timeout_s), "end a task after that long: 90, 10m, 2h",
     NULL},
    {"--grace", "TIME", take_time, FIELD(grace_s),
     "wait that long before KILL (3 s; 30 s after TERM)", NULL},
    {"--keep-going", NULL, take_flag, FIELD(keep_going),
     "let a task's other ranks finish when one fails", NULL},
    REFUSED("--max-restarts", "Use --retries."),
    REFUSED("--stdin --pty", "Tasks read no input. Run such a program with oobrun."),
    REFUSED("--output --output-filename -outfile-pattern -errfile-pattern",
            "Use --output-dir, which gives each task a folder."),
    {0},
};

static const struct option_group task_options = {.title = "A task's end", .entries = task_entries};

const struct command_syntax each_syntax = {
    .name = "oob each",
    .usage = "Usage: oob each [OPTIONS] COMMAND...\n"
             "       oob each [OPTIONS] --commands FILE\n"
             "Run COMMAND once for each line of standard input, on the slots that are free. {}\n"
             "stands for the line. A task has one rank, unless -n or -N gives it more.\n",
    .pages = "oob-each(1) and oobrun(1)",
    .operands = OPERANDS_WORDS,
    .groups =
        (const struct option_group *const[]){
            &host_options, &placement_options, &environment_options, &mpi_options, &preload_options,
            &output_options, &task_options, &starting_options, &route_options, &help_options, NULL},
    .own = &(const struct option_group){.title = "Tasks", .entries = entries},
};

/* Returns what is wrong, or NULL. */
static const char *check_tasks(const struct each_options *own, const struct strv *command)
{
    const struct task_source_settings *source = &own->ensemble.source;

    if (source->commands_file && (source->array || command->count > 0))
        return "--commands goes with neither --array nor a COMMAND. Leave one of them out.";
    if (!source->commands_file && command->count == 0)
        return "Give a COMMAND, as in `oob each gzip {} <files`, or --commands FILE.";
    if (own->resume && !own->log_path)
        return "--resume needs the log of the earlier run. Name it with --joblog FILE.";
    return NULL;
}

/* Whether every task would go to the same hosts, and leave the others idle. */
static bool is_pinned(const struct plan_request *request, struct plan *plan)
{
    struct job_wish wish;

    wish_for_plan(request->instance, plan, &wish);

    bool pinned = wish.freedom == FREEDOM_NONE && plan->hosts.count < plan->pool.count;

    job_wish_clear(&wish);
    return pinned && !request->rank_file;
}

static int plan_and_run(struct ev_loop *loop, struct instance *instance, struct options *options,
                        struct ensemble_settings *settings)
{
    struct help_report *error = NULL;

    struct surveyor surveyor = {.instance = instance, .loop = loop, .options = options};

    surveyor_offer(&surveyor);
    settings->plan = plan_make(&options->request, environ, &error);
    if (!settings->plan)
        return command_refuse(error, surveyor.status ? surveyor.status : STATUS_USAGE);
    if (is_pinned(&options->request, settings->plan)) {
        plan_free(settings->plan);
        return command_refuse(help_report("tasks-pinned", NULL), STATUS_USAGE);
    }

    if (options->universe_size)
        settings->plan->universe_size = options->universe_size;
    settings->job = instance_job_settings(instance, options);
    settings->job.stdio.input_rank = INPUT_TO_NONE;
    terminal_describe(&settings->job.stdio, false);
    settings->pmix_library = options->pmix_library;
    settings->timeout_s = options->timeout_s;

    struct copy_source *files;
    int status = preloaded_open(options, settings->plan, &files);

    settings->files = files;
    if (status == EXIT_SUCCESS)
        status = ensemble_run(loop, settings);
    copy_source_free(files);
    plan_free(settings->plan);
    return status;
}

static int obey(struct options *options, void *context)
{
    struct each_options *own = context;
    struct ensemble_settings *settings = &own->ensemble;
    struct app_request *app = &options->request.apps[0];
    const char *problem = check_tasks(own, &app->arguments);

    if (problem)
        return command_refuse(help_report("tasks-unclear", HELP_ARGS("problem", problem)),
                              STATUS_USAGE);

    /* The plan is made once, for no task in particular. */
    if (app->arguments.count == 0)
        strv_add(&app->arguments, "sh");
    if (!app->ranks && !app->ranks_per_host && !options->request.all.ranks_per_host &&
        !options->request.rank_file)
        app->ranks = 1;
    options->request.all.in_turns = app->in_turns = options->request.default_in_turns = false;
    settings->source.command = &app->arguments;

    struct ev_loop *loop = loop_open();
    struct help_report *error = task_source_open(&settings->source);

    if (error ||
        (own->log_path && !(settings->log = joblog_open(own->log_path, own->resume, &error))))
        return command_refuse(error, STATUS_USAGE);

    struct instance instance = {0};
    int status = instance_named()
                     ? instance_join(&instance, loop, options)
                     : instance_start(&instance, loop, options, INSTANCE_ENSEMBLE, NULL);

    settings->session = instance.session;
    if (status == EXIT_SUCCESS)
        status = plan_and_run(loop, &instance, options, settings);
    instance_close(&instance);
    joblog_close(settings->log);
    return status;
}

int each_main(char *const *arguments)
{
    return command_run(&each_syntax, arguments, &(struct each_options){0}, obey);
}
