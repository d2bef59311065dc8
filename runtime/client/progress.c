#include "runtime/client/progress.h"

#include <errno.h>
#include <poll.h>
#include <stdio.h>
#include <unistd.h>

#include "runtime/util/clock.h"

#define QUIET_S 1.0
#define WIPE_LINE "\r\033[K"

/* A terminal that was stopped with Ctrl-S must not stop the loop. */
static bool may_write(void)
{
    struct pollfd terminal = {.fd = STDERR_FILENO, .events = POLLOUT};

    return tcgetpgrp(STDERR_FILENO) == getpgrp() && poll(&terminal, 1, 0) == 1;
}

void progress_begin(struct progress *progress)
{
    *progress = (struct progress){.began_s = clock_now_s()};
}

void progress_show(struct progress *progress, int joined, int hosts)
{
    double elapsed_s = clock_now_s() - progress->began_s;

    if (progress->began_s == 0 || elapsed_s < QUIET_S || !may_write())
        return;

    (void)dprintf(STDERR_FILENO, WIPE_LINE "%s: %d of %d hosts started (%.0f s)",
                  program_invocation_short_name, joined, hosts, elapsed_s);
    progress->shown = true;
}

void progress_end(struct progress *progress)
{
    if (progress->shown && may_write())
        (void)dprintf(STDERR_FILENO, WIPE_LINE);
    *progress = (struct progress){0};
}
