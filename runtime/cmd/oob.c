/* oob: instances, ensembles, and looking inside jobs. */
#include <stdio.h>
#include <string.h>

#include "runtime/client/signals.h"
#include "runtime/cmd/command.h"
#include "runtime/cmd/subcommands.h"
#include "runtime/util/status.h"

static const struct {
    const char *name;
    int (*run)(char *const *arguments);
    const char *summary;
} subcommands[] = {
    {"start", start_main, "start daemons once, for a script or a shell that runs many jobs"},
    {"each", each_main, "run a command once for each input, on the slots that are free"},
    {"copy", copy_main, "copy a file or a folder to every host"},
    {"jobs", jobs_main, "list your jobs that were started from this host"},
    {"ps", ps_main, "show the processes of a job's ranks"},
    {"stacks", stacks_main, "show where a job's ranks are, so that the odd one stands out"},
};
#define SUBCOMMANDS (sizeof subcommands / sizeof *subcommands)

static int print_help(void)
{
    (void)puts("Usage: oob COMMAND [OPTIONS] ...\n"
               "Run many jobs on the same hosts, and look inside jobs. oobrun starts one.\n");
    for (size_t i = 0; i < SUBCOMMANDS; i++)
        printf("  %-8s %s\n", subcommands[i].name, subcommands[i].summary);
    (void)puts("\n`oob COMMAND --help` shows a command's options.");
    return command_check_printed();
}

int main(int count, char **arguments)
{
    const char *name = count > 1 ? arguments[1] : "";

    if (strcmp(name, "--help") == 0 || strcmp(name, "-h") == 0 || strcmp(name, "help") == 0)
        return print_help();
    if (strcmp(name, "--version") == 0 || strcmp(name, "-V") == 0) {
        (void)puts("oob " PACKAGE_VERSION);
        return command_check_printed();
    }

    for (size_t i = 0; i < SUBCOMMANDS; i++) {
        if (strcmp(name, subcommands[i].name) == 0) {
            int status = subcommands[i].run(arguments + 1);

            signals_die_if_interrupted(status);
            return status;
        }
    }
    return command_refuse(count > 1 ? help_report("command-unknown", HELP_ARGS("name", name))
                                    : help_report("command-missing", NULL),
                          STATUS_USAGE);
}
