/* oobd: the daemon that oobrun starts on each host of a job. */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "help/help.h"
#include "runtime/bootstrap/note.h"
#include "runtime/daemon/daemon.h"
#include "runtime/daemon/keeper.h"
#include "runtime/util/status.h"

static const char usage[] =
    "Usage: oobd [--help | --version]\n"
    "\n"
    "The daemon that oobrun starts on each host of a job. It is told all that it needs on its\n"
    "standard input, and ends when that does. It is not meant to be started by hand.\n";

static int print(const char *text)
{
    if (fputs(text, stdout) >= 0 && fflush(stdout) == 0)
        return EXIT_SUCCESS;

    help_show("output-failed",
              HELP_ARGS("destination", "standard output", "cause", strerror(errno)));
    return STATUS_LAUNCHER;
}

/* Present in a build with the leak sanitizer, which otherwise runs among the exit handlers. */
__attribute__((weak)) void __lsan_do_leak_check(void); // NOLINT(*-reserved-identifier,cert-dcl*)

/* The libraries' exit handlers only free memory, and their page faults cost 3% of a launch. */
static _Noreturn void leave(int status)
{
    if (__lsan_do_leak_check)
        __lsan_do_leak_check();
    _exit(status);
}

int main(int count, char **arguments)
{
    if (count == 2 && (strcmp(arguments[1], "--help") == 0 || strcmp(arguments[1], "-h") == 0))
        return print(usage);
    if (count == 2 && strcmp(arguments[1], "--version") == 0)
        return print("oobd " PACKAGE_VERSION "\n");
    if (count > 1 || isatty(STDIN_FILENO)) {
        help_show("daemon-by-hand", NULL);
        return STATUS_USAGE;
    }

    if (!keeper_start()) {
        help_show("no-resources", HELP_ARGS("what", "a process", "cause", strerror(errno)));
        return STATUS_LAUNCHER;
    }

    int status = daemon_run();
    keeper_clean_up();
    if (status != STATUS_LAUNCHER)
        note_write_exit(status);
    leave(status);
}
