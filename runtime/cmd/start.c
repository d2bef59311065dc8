/* oob start: an instance that stands for as long as a command runs. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "runtime/client/standing.h"
#include "runtime/cmd/command.h"
#include "runtime/cmd/instance.h"
#include "runtime/cmd/options/values.h"
#include "runtime/cmd/subcommands.h"
#include "runtime/util/loop.h"
#include "runtime/util/status.h"

static const struct option_entry entries[] = {
    {"--keep-going", NULL, take_flag, offsetof(struct standing_settings, keep_going),
     "go on without the hosts that do not start", NULL},
    {0},
};

const struct command_syntax start_syntax = {
    .name = "oob start",
    .usage = "Usage: oob start [OPTIONS] [--] [COMMAND...]\n"
             "Start a daemon on each host, and run COMMAND (your shell, by default) here. Each\n"
             "oobrun in it uses those daemons, and waits its turn for free slots.\n",
    .pages = "oob(1) and oobrun(1)",
    .operands = OPERANDS_WORDS,
    .groups = (const struct option_group *const[]){&host_options, &starting_options, &route_options,
                                                   &help_options, NULL},
    .own = &(const struct option_group){.title = "The instance", .entries = entries},
};

static int obey(struct options *options, void *own)
{
    struct standing_settings *settings = own;
    struct ev_loop *loop = loop_open();
    struct instance instance = {0};

    if (instance_named())
        return command_refuse(help_report("instance-nested", NULL), STATUS_USAGE);

    int status = instance_start(&instance, loop, options, INSTANCE_STANDING, NULL);

    if (status == EXIT_SUCCESS) {
        settings->session = instance.session;
        settings->root = instance.root;
        settings->path = instance.path;
        settings->command = options->request.apps[0].arguments.items;
        status = standing_run(loop, settings);
    }
    instance_close(&instance);
    return status;
}

int start_main(char *const *arguments)
{
    return command_run(&start_syntax, arguments, &(struct standing_settings){0}, obey);
}
