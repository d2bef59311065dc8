/* How one attempt at a job is brought to an end before its time. It does no I/O and is handed the
 * time.
 *
 *     RUNNING --Ctrl-C--> PROBATION --every rank outlasts it--> RUNNING
 *     RUNNING --a failure--> FAILURE_WINDOW --no more of its kind--> TERMINATING
 *     any of these --a signal, a time-out, a rank that Ctrl-C ends--> TERMINATING
 *     TERMINATING --KILL, and the hosts stay silent--> GIVEN_UP */
#ifndef RUNTIME_MANAGER_ENDING_H
#define RUNTIME_MANAGER_ENDING_H

#include <stdbool.h>

/* The silence after which no more failures of a kind are expected. */
#define FAILURE_QUIET_S 0.4

/* After KILL, for hosts that send nothing. */
#define SILENT_HOSTS_TIMEOUT_S 4.0

enum ending_state {
    ENDING_RUNNING,
    ENDING_PROBATION,
    ENDING_FAILURE_WINDOW, /* the ranks are left alone, so that one report can name all that fail */
    ENDING_TERMINATING,
    ENDING_GIVEN_UP
};

struct ending_actions {
    /* Ask the hosts to say when all ranks have been started, and call ending_hear_started(). */
    void (*call_roll)(void *context);

    /* Send the ranks that signal, unless it is 0, and KILL after `grace_s`. */
    void (*terminate)(void *context, int number, double grace_s);

    /* Every rank has outlasted Ctrl-C. */
    void (*reprieve)(void *context);

    /* Whether the hosts deserve more time, as when their output still flows. */
    bool (*is_busy)(void *context);
};

/* Set the first four fields, and zero the rest. */
struct ending {
    const struct ending_actions *actions;
    void *context;
    double grace_s; /* after a failure */
    double began_s;

    enum ending_state state;
    double deadline_s; /* for ending_expire(), or 0 */
    double starting_quiet_s;
    double failed_at_s;
    double started_at_s;
    double kill_at_s;
};

/* The first failure opens the window, and those that are like it keep it open. */
void ending_add_failure(struct ending *ending, bool like_the_first, double now_s);
void ending_hear_started(struct ending *ending, double now_s);

/* Before ending_add_failure(), for a host that did not start. The hosts below it in the tree are
 * tried only now, and may need as long again to fail. */
void ending_await_hosts(struct ending *ending, double now_s);

/* The ranks have been sent INT. If they last for `grace_s`, the job goes on. */
void ending_begin_probation(struct ending *ending, double grace_s, double now_s);

/* One of them has not lasted. False if there is no probation, and so this means nothing. */
bool ending_fail_probation(struct ending *ending, double now_s);

/* KILL comes after `grace_s`, or when an earlier call said if that is sooner. */
void ending_terminate(struct ending *ending, int number, double grace_s, double now_s);

void ending_give_up(struct ending *ending);

/* Acts on the deadline, if that has come. */
void ending_expire(struct ending *ending, double now_s);

#endif
