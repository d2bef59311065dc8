#include "runtime/shell/rank_stdio.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <termios.h>
#include <unistd.h>

static int duplicate(int descriptor)
{
    return fcntl(descriptor, F_DUPFD_CLOEXEC, STANDARD_DESCRIPTORS);
}

static bool open_pipe(struct rank_stdio *stdio, int number)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) < 0)
        return false;

    stdio->rank_ends[number] = ends[number != STDIN_FILENO];
    stdio->daemon_ends[number] = ends[number == STDIN_FILENO];
    return true;
}

static void set_modes(int terminal, const struct stdio_settings *settings, bool raw)
{
    struct termios modes;
    if (tcgetattr(terminal, &modes) < 0)
        return;

    modes.c_iflag |= IUTF8;
    if (raw)
        cfmakeraw(&modes);
    if (!settings->pty_echoes)
        modes.c_lflag &= ~(tcflag_t)ECHO;
    if (!settings->pty_returns)
        modes.c_oflag &= ~(tcflag_t)ONLCR;

    (void)tcsetattr(terminal, TCSANOW, &modes);
    (void)ioctl(terminal, TIOCSWINSZ,
                &(struct winsize){.ws_row = (unsigned short)settings->rows,
                                  .ws_col = (unsigned short)settings->columns});
}

/* As standard output. A raw one changes no byte, but libc writes each line to it at once. */
static bool open_terminal(struct rank_stdio *stdio, const struct stdio_settings *settings, bool raw)
{
    const int flags = O_RDWR | O_NOCTTY | O_CLOEXEC;
    char path[sizeof "/dev/pts/4294967295"];
    int master = posix_openpt(flags);
    if (master < 0)
        return false;

    int slave = -1;
    if (unlockpt(master) == 0 && ptsname_r(master, path, sizeof path) == 0)
        slave = open(path, flags);
    if (slave < 0) {
        close(master);
        return false;
    }

    set_modes(slave, settings, raw);
    stdio->rank_ends[STDOUT_FILENO] = slave;
    stdio->daemon_ends[STDOUT_FILENO] = master;
    return true;
}

static bool share_output(struct rank_stdio *stdio, int number)
{
    stdio->rank_ends[number] = duplicate(stdio->rank_ends[STDOUT_FILENO]);
    return stdio->rank_ends[number] >= 0;
}

static bool open_controlling(struct rank_stdio *stdio, const struct stdio_settings *settings)
{
    stdio->controlling = true;
    if (!open_terminal(stdio, settings, false) || !share_output(stdio, STDIN_FILENO) ||
        !share_output(stdio, STDERR_FILENO))
        return false;

    stdio->daemon_ends[STDIN_FILENO] = duplicate(stdio->daemon_ends[STDOUT_FILENO]);
    return stdio->daemon_ends[STDIN_FILENO] >= 0;
}

static bool open_input(struct rank_stdio *stdio, bool wanted)
{
    if (wanted)
        return open_pipe(stdio, STDIN_FILENO);

    stdio->rank_ends[STDIN_FILENO] = open("/dev/null", O_RDONLY | O_CLOEXEC);
    return stdio->rank_ends[STDIN_FILENO] >= 0;
}

/* Open MPI leaves it to its launcher to keep libc from holding lines back, which a rank that is
 * killed would lose. When the host has no more terminals, a pipe still carries the job. */
static bool open_output(struct rank_stdio *stdio, const struct stdio_settings *settings,
                        const struct rank_program *program)
{
    bool by_line = settings->line_buffered || linkage_has_open_mpi(program);
    return (by_line && open_terminal(stdio, settings, true)) || open_pipe(stdio, STDOUT_FILENO);
}

static bool open_ends(struct rank_stdio *stdio, const struct stdio_settings *settings,
                      uint32_t rank, const struct rank_program *program)
{
    if (stdio_has_pty(settings, rank))
        return open_controlling(stdio, settings);

    return open_input(stdio, stdio_has_input(settings, rank)) &&
           open_output(stdio, settings, program) &&
           (settings->merge_errors ? share_output(stdio, STDERR_FILENO)
                                   : open_pipe(stdio, STDERR_FILENO));
}

bool rank_stdio_open(struct rank_stdio *stdio, const struct stdio_settings *settings, uint32_t rank,
                     const struct rank_program *program)
{
    if (!environment_get(program->environment->items, "PYTHONUNBUFFERED"))
        strv_add(program->environment, "PYTHONUNBUFFERED=1");

    *stdio = (struct rank_stdio){.rank_ends = {-1, -1, -1}, .daemon_ends = {-1, -1, -1}};
    if (open_ends(stdio, settings, rank, program))
        return true;

    int error = errno;
    rank_stdio_close(stdio);
    errno = error;
    return false;
}

void rank_stdio_close(struct rank_stdio *stdio)
{
    for (int number = 0; number < STANDARD_DESCRIPTORS; number++) {
        if (stdio->rank_ends[number] >= 0)
            close(stdio->rank_ends[number]);
        if (stdio->daemon_ends[number] >= 0)
            close(stdio->daemon_ends[number]);
        stdio->rank_ends[number] = stdio->daemon_ends[number] = -1;
    }
}
