#include "runtime/cmd/command.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "runtime/util/status.h"

int command_refuse(struct help_report *report, int status)
{
    help_print(report->text);
    help_report_free(report);
    return status;
}

int command_check_printed(void)
{
    if (fflush(stdout) == 0 && !ferror(stdout))
        return EXIT_SUCCESS;

    help_show("output-failed",
              HELP_ARGS("destination", "standard output", "cause", strerror(errno)));
    return STATUS_LAUNCHER;
}

int command_run(const struct command_syntax *syntax, char *const *arguments, void *own,
                int (*obey)(struct options *options, void *own))
{
    struct options options;
    struct help_report *error = NULL;
    int status;

    if (!options_parse(syntax, &options, own, arguments, environ, &error)) {
        status = command_refuse(error, STATUS_USAGE);
    } else if (options.help) {
        options_print_help(syntax, stdout);
        status = command_check_printed();
    } else if (options.version) {
        printf("%.*s " PACKAGE_VERSION "\n", (int)strcspn(syntax->name, " "), syntax->name);
        status = command_check_printed();
    } else {
        status = obey(&options, own);
    }
    options_clear(&options);
    return status;
}
