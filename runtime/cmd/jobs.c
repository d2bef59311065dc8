/* oob jobs: this user's jobs that were started from this host. */
#include "runtime/client/lookup.h"
#include "runtime/cmd/command.h"
#include "runtime/cmd/inspect.h"
#include "runtime/cmd/options/table.h"
#include "runtime/cmd/subcommands.h"
#include "runtime/util/loop.h"
#include "runtime/util/status.h"

const struct command_syntax jobs_syntax = {
    .name = "oob jobs",
    .usage = "Usage: oob jobs [--json]\n"
             "List your jobs that were started from this host, in an instance or not.\n",
    .pages = "oob(1)",
    .operands = OPERANDS_WORDS,
    .groups = (const struct option_group *const[]){&help_options, NULL},
    .own = &inspect_options,
};

static void print_table(json_t *jobs)
{
    size_t index;
    json_t *job;

    printf("%12s  %-9s %7s %6s  %s\n", "ID", "STATE", "RANKS", "HOSTS", "COMMAND");
    json_array_foreach (jobs, index, job) {
        json_int_t numbers[3];
        const char *state;
        const char *command;

        if (json_unpack(job, "{sI sI sI ss ss}", "id", &numbers[0], "size", &numbers[1], "hosts",
                        &numbers[2], "state", &state, "command", &command) == 0)
            printf("%12lld  %-9s %7lld %6lld  %s\n", numbers[0], state, numbers[1], numbers[2],
                   command);
    }
    json_decref(jobs);
}

static int obey(struct options *options, void *as_json)
{
    const struct strv *operands = &options->request.apps[0].arguments;

    if (operands->count > 0)
        return command_refuse(help_report("operand-extra", HELP_ARGS("word", operands->items[0])),
                              STATUS_USAGE);

    json_t *jobs = lookup_jobs(loop_open(), NULL);

    if (*(bool *)as_json)
        inspect_print_json("jobs", jobs);
    else
        print_table(jobs);
    return command_check_printed();
}

int jobs_main(char *const *arguments)
{
    return inspect_run(&jobs_syntax, arguments, obey);
}
