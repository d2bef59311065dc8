/* oob stacks: where a job's ranks are, with equal stacks shown once. */
#include "runtime/messages/stacks.h"

#include <stdlib.h>

#include "runtime/client/stacks_text.h"
#include "runtime/cmd/command.h"
#include "runtime/cmd/inspect.h"
#include "runtime/cmd/options/table.h"
#include "runtime/cmd/subcommands.h"
#include "runtime/messages/job.h"

const struct command_syntax stacks_syntax = {
    .name = "oob stacks",
    .usage = "Usage: oob stacks [ID] [--json]\n"
             "Show the stacks of a job's ranks, each different one once, and the rarest last. ID\n"
             "is as in `oob jobs`, and may be left out when there is one job.\n",
    .pages = "oob-stacks(1)",
    .operands = OPERANDS_WORDS,
    .groups = (const struct option_group *const[]){&help_options, NULL},
    .own = &inspect_options,
};

static int obey(struct options *options, void *as_json)
{
    int status;
    json_t *rows = inspect_job(options, MESSAGE_STACKS, &status);

    if (!rows)
        return status;

    json_t *stacks = stacks_unite(rows);

    if (*(bool *)as_json) {
        inspect_print_json("stacks", stacks);
    } else {
        char *text = stacks_text(stacks, false);

        (void)fputs(text, stdout);
        free(text);
        json_decref(stacks);
    }
    return command_check_printed();
}

int stacks_main(char *const *arguments)
{
    return inspect_run(&stacks_syntax, arguments, obey);
}
