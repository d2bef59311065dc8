/* oobrun's exit statuses, other than a rank's own. docs/jobs.md says when each is given. */
#ifndef RUNTIME_UTIL_STATUS_H
#define RUNTIME_UTIL_STATUS_H

#include <sys/wait.h>

enum status {
    STATUS_FAILED = 1, /* where the code at hand is 0, but the job did not succeed */
    STATUS_USAGE = 2,
    STATUS_TIMED_OUT = 124,
    STATUS_LAUNCHER = 125,
    STATUS_CANNOT_RUN = 126,
    STATUS_NOT_FOUND = 127,
    STATUS_SIGNAL = 128 /* plus the signal's number */
};

/* What a shell makes of a state from waitpid(). */
static inline int status_of_process(int state)
{
    return WIFSIGNALED(state) ? STATUS_SIGNAL + WTERMSIG(state) : WEXITSTATUS(state);
}

#endif
