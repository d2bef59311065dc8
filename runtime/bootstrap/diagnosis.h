/* What it means that an agent failed, stalled or could not be run. No I/O. */
#ifndef RUNTIME_BOOTSTRAP_DIAGNOSIS_H
#define RUNTIME_BOOTSTRAP_DIAGNOSIS_H

#include <stdbool.h>

#include "runtime/overlay/loss.h"

struct diagnosis {
    enum loss_reason reason; /* for a daemon that had not joined */
    char *cause;             /* such as "ssh exited with status 255: ...", for free() */
};

/* `words` are the last that the agent wrote, and may be empty. */
struct diagnosis diagnosis_of_exit(const char *program, int wait_status, const char *words);
struct diagnosis diagnosis_of_stall(const char *program, double seconds, const char *words);

/* `error` is an errno. The program is a remote shell if `remote`. */
struct diagnosis diagnosis_of_spawn(const char *program, int error, bool remote);

/* Whether a remote shell that ended so might succeed on another try. */
bool diagnosis_is_transient(int wait_status, const char *words);

/* Whether the daemon of a remote shell that ended so may still be running. */
bool diagnosis_may_be_dropped(int wait_status);

#endif
