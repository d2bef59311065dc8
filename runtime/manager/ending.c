#include "runtime/manager/ending.h"

#include <signal.h>
#include <sys/param.h>

/* Hosts that are still starting fail further apart. */
#define STARTING_QUIET_S 2.0

/* Two tries of ssh at a host that has no route. */
#define DEAD_HOSTS_QUIET_S 10.0

/* Once every rank has been started, the window is kept open for no longer than this. */
#define WINDOW_LIMIT_S 2.0

static void enter(struct ending *ending, enum ending_state state, double deadline_s)
{
    ending->state = state;
    ending->deadline_s = deadline_s;
}

static void prolong_window(struct ending *ending, double now_s)
{
    if (ending->started_at_s == 0)
        ending->deadline_s = now_s + MAX(STARTING_QUIET_S, ending->starting_quiet_s);
    else if (now_s <= MAX(ending->started_at_s, ending->failed_at_s) + WINDOW_LIMIT_S)
        ending->deadline_s = now_s + FAILURE_QUIET_S;
}

void ending_add_failure(struct ending *ending, bool like_the_first, double now_s)
{
    if (ending->state < ENDING_FAILURE_WINDOW) {
        ending->state = ENDING_FAILURE_WINDOW;
        ending->failed_at_s = now_s;
        prolong_window(ending, now_s);
        ending->actions->call_roll(ending->context);
    } else if (ending->state == ENDING_FAILURE_WINDOW && like_the_first) {
        prolong_window(ending, now_s);
    }
}

void ending_await_hosts(struct ending *ending, double now_s)
{
    if (ending->starting_quiet_s == 0)
        ending->starting_quiet_s = DEAD_HOSTS_QUIET_S + (now_s - ending->began_s);
}

void ending_hear_started(struct ending *ending, double now_s)
{
    ending->started_at_s = now_s;
    if (ending->state == ENDING_FAILURE_WINDOW)
        prolong_window(ending, now_s);
}

void ending_begin_probation(struct ending *ending, double grace_s, double now_s)
{
    if (ending->state == ENDING_RUNNING)
        enter(ending, ENDING_PROBATION, now_s + grace_s);
}

bool ending_fail_probation(struct ending *ending, double now_s)
{
    if (ending->state != ENDING_PROBATION)
        return false;

    ending_terminate(ending, 0, MAX(0, ending->deadline_s - now_s), now_s);
    return true;
}

void ending_terminate(struct ending *ending, int number, double grace_s, double now_s)
{
    if (ending->state == ENDING_GIVEN_UP)
        return;

    if (ending->state == ENDING_TERMINATING)
        grace_s = MIN(grace_s, MAX(0, ending->kill_at_s - now_s));
    ending->kill_at_s = now_s + grace_s;
    enter(ending, ENDING_TERMINATING, ending->kill_at_s + SILENT_HOSTS_TIMEOUT_S);
    ending->actions->terminate(ending->context, number, grace_s);
}

void ending_give_up(struct ending *ending)
{
    enter(ending, ENDING_GIVEN_UP, 0);
}

void ending_expire(struct ending *ending, double now_s)
{
    if (ending->deadline_s == 0 || now_s < ending->deadline_s)
        return;

    if (ending->state == ENDING_PROBATION) {
        enter(ending, ENDING_RUNNING, 0);
        ending->actions->reprieve(ending->context);
    } else if (ending->state == ENDING_FAILURE_WINDOW) {
        ending_terminate(ending, SIGTERM, ending->grace_s, now_s);
    } else if (ending->actions->is_busy(ending->context)) {
        ending->deadline_s = now_s + SILENT_HOSTS_TIMEOUT_S;
    } else {
        ending_give_up(ending);
    }
}
