/* What the ranks had started when a signal came to end them. A wrapper script dies at once, and the
 * program behind it must still get the signal and its grace period. */
#ifndef RUNTIME_SHELL_SURVIVORS_H
#define RUNTIME_SHELL_SURVIVORS_H

#include <stdbool.h>
#include <sys/types.h>

/* Starts as zeros. */
struct survivors {
    struct survivor *items;
    size_t count;
};

enum session_state {
    SESSION_OTHER,
    SESSION_RUNNING,  /* its leader's process group is about to get the signal */
    SESSION_SIGNALLED /* its leader has died of one from elsewhere */
};

/* Adds our descendants in those sessions, but for their leaders. One that ignores the signal is
 * left out, unless it may have begun to on getting it. */
void survivors_note(struct survivors *survivors, int number,
                    enum session_state (*state_of)(void *context, pid_t session), void *context);

/* Forgets those that have ended. Unless `number` is 0, sends it once to each other process group,
 * when that has lost the parent that could have passed it on. */
void survivors_review(struct survivors *survivors, int number);

void survivors_clear(struct survivors *survivors);

#endif
