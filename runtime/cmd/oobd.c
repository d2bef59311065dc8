/* oobd: the daemon that oobrun starts on each host, and under another name its shells. */
#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "help/help.h"
#include "runtime/bootstrap/note.h"
#include "runtime/daemon/daemon.h"
#include "runtime/shell/shell.h"
#include "runtime/util/descendants.h"
#include "runtime/util/loop.h"
#include "runtime/util/status.h"

static const char usage[] =
    "Usage: oobd [--help | --version]\n"
    "\n"
    "The daemon that oobrun starts on each host of a job. It is told all that it needs on its\n"
    "standard input. It is not meant to be started by hand.\n";

static int print(const char *text)
{
    if (fputs(text, stdout) >= 0 && fflush(stdout) == 0)
        return EXIT_SUCCESS;

    help_show("output-failed",
              HELP_ARGS("destination", "standard output", "cause", strerror(errno)));
    return STATUS_LAUNCHER;
}

/* ssh cannot tell a daemon that was killed from a connection that dropped, so the shell says which.
 */
static _Noreturn void be_shell(int socket)
{
    char *orphaned_on = shell_run(socket);

    if (orphaned_on)
        note_write(&(struct note){orphaned_on, "oobd was killed", LOSS_DIED});
    free(orphaned_on);
    loop_exit(EXIT_SUCCESS);
}

/* The first shell is forked before the daemon holds anything, which spares it loading the program.
 */
static bool fork_shell(struct first_shell *first)
{
    int ends[2];
    sigset_t all;

    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, NULL);
    (void)signal(SIGCHLD, SIG_DFL);
    *first = (struct first_shell){0};
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
        return false;
    if (descendants_exist())
        first->inherited = descendants_list(&first->inherited_count);

    first->process = fork();
    if (first->process == 0) {
        free(first->inherited);
        close(ends[0]);
        be_shell(ends[1]);
    }
    first->socket = ends[0];
    return first->process > 0 && close(ends[1]) == 0;
}

int main(int count, char **arguments)
{
    if (count == 1 && strcmp(arguments[0], SHELL_NAME) == 0)
        be_shell(SHELL_SOCKET);
    if (count == 2 && (strcmp(arguments[1], "--help") == 0 || strcmp(arguments[1], "-h") == 0))
        return print(usage);
    if (count == 2 && strcmp(arguments[1], "--version") == 0)
        return print("oobd " PACKAGE_VERSION "\n");
    if (count > 1 || isatty(STDIN_FILENO)) {
        help_show("daemon-by-hand", NULL);
        return STATUS_USAGE;
    }

    struct first_shell first;

    if (!fork_shell(&first)) {
        help_show("no-resources", HELP_ARGS("what", "a process", "cause", strerror(errno)));
        return STATUS_LAUNCHER;
    }

    int status = daemon_run(first);

    free(first.inherited);
    if (status != STATUS_LAUNCHER)
        note_write_exit(status);
    loop_exit(status);
}
