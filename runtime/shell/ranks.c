#include "runtime/shell/ranks.h"

#include <signal.h>
#include <stdlib.h>

#include "runtime/daemon/keeper.h"
#include "runtime/util/descendants.h"
#include "runtime/util/memory.h"
#include "runtime/util/status.h"

struct ranks {
    struct ev_loop *loop;
    struct launch *launch;

    uint32_t count;
    uint32_t *numbers;  /* by local rank */
    ev_child *watchers; /* likewise; active while the rank runs */
    uint32_t started;
    uint32_t running;

    ev_idle spawner;
    bool prepared;
    bool start_ended;
    bool roll_called;
    bool suspended;
    bool terminating;
    ev_timer grace;
};

static bool is_launcher(void *context, pid_t child)
{
    const struct ranks *ranks = context;
    return node_owns_process(ranks->launch->node, child);
}

static void check_finished(struct ranks *ranks)
{
    if (ranks->start_ended && ranks->running == 0)
        job_stdio_finish(ranks->launch->stdio);
}

static void answer_roll_call(struct ranks *ranks)
{
    if (ranks->roll_called && ranks->start_ended)
        channel_gather(ranks->launch->channel, "", NULL, 0,
                       &(struct message){.kind = MESSAGE_STARTED});
}

void ranks_call_roll(struct ranks *ranks)
{
    ranks->roll_called = true;
    answer_roll_call(ranks);
}

static void end_start(struct ranks *ranks)
{
    if (ranks->start_ended)
        return;

    ranks->start_ended = true;
    ev_idle_stop(ranks->loop, &ranks->spawner);
    job_stdio_seal(ranks->launch->stdio);
    keeper_leave_session();
    answer_roll_call(ranks);
    check_finished(ranks);
}

void ranks_fail(struct ranks *ranks, int status, const struct help_report *report)
{
    if (!ranks->terminating)
        fault_send(ranks->launch->channel,
                   &(struct fault){.kind = FAULT_HOST, .code = status, .report = *report});
    end_start(ranks);
}

/* A fault with the code 0 is a success. */
static void judge(struct ranks *ranks, const struct fault *fault)
{
    job_stdio_rank_ended(ranks->launch->stdio, (uint32_t)fault->rank);
    wireup_rank_exited(ranks->launch->wireup, (uint32_t)fault->rank, fault->code == 0);
    if (fault->code != 0 && !ranks->terminating)
        fault_send(ranks->launch->channel, fault);
}

static void on_ended(struct ev_loop *loop, ev_child *watcher, int events)
{
    (void)events;
    struct ranks *ranks = watcher->data;
    ev_child_stop(loop, watcher);

    int state = watcher->rstatus;
    judge(ranks, &(struct fault){.kind = WIFSIGNALED(state) ? FAULT_KILLED : FAULT_EXITED,
                                 .code = WIFSIGNALED(state) ? WTERMSIG(state) : WEXITSTATUS(state),
                                 .rank = (int)ranks->numbers[watcher - ranks->watchers]});
    ranks->running--;
    check_finished(ranks);
}

static void start_next(struct ev_loop *loop, ev_idle *spawner, int events)
{
    (void)events;
    struct ranks *ranks = spawner->data;
    uint32_t local_rank = ranks->started++;
    uint32_t rank = ranks->numbers[local_rank];

    struct fault fault = {.rank = (int)rank};
    struct help_report *error = NULL;
    pid_t process = launch_rank(ranks->launch, rank, local_rank, &fault, &error);
    if (process > 0) {
        ev_child *watcher = &ranks->watchers[local_rank];
        ev_child_init(watcher, on_ended, process, 0);
        watcher->data = ranks;
        ev_child_start(loop, watcher);
        ranks->running++;
    } else if (fault.kind == FAULT_HOST) {
        ranks_fail(ranks, STATUS_LAUNCHER, error);
        help_report_free(error);
    } else {
        judge(ranks, &fault);
    }

    if (ranks->started == ranks->count)
        end_start(ranks);
}

static void on_grace_over(struct ev_loop *loop, ev_timer *timer, int events)
{
    (void)loop, (void)events;
    ranks_terminate(timer->data, SIGKILL);
}

struct ranks *ranks_new(struct ev_loop *loop, struct launch *launch)
{
    struct ranks *ranks = memory_new(1, sizeof *ranks);
    *ranks = (struct ranks){.loop = loop, .launch = launch};
    ranks->numbers =
        rankmap_ranks(&launch->plan->map, (uint32_t)channel_self(launch->channel), &ranks->count);
    ranks->watchers = memory_new(ranks->count + 1, sizeof *ranks->watchers);

    /* At this priority it runs each turn, however busy the ranks that have started keep us. */
    ev_idle_init(&ranks->spawner, start_next);
    ev_set_priority(&ranks->spawner, 1);
    ranks->spawner.data = ranks;
    ev_timer_init(&ranks->grace, on_grace_over, launch->settings.grace_s, 0);
    ranks->grace.data = ranks;
    return ranks;
}

void ranks_start(struct ranks *ranks)
{
    if (ranks->start_ended)
        return;

    struct help_report *error = NULL;
    if (!launch_prepare(ranks->launch, ranks->count, &error)) {
        ranks_fail(ranks, STATUS_LAUNCHER, error);
        help_report_free(error);
    } else if (ranks->count == 0) {
        end_start(ranks);
    } else {
        ranks->prepared = true;
        if (!ranks->suspended)
            ev_idle_start(ranks->loop, &ranks->spawner);
    }
}

/* A rank that has been reaped is left out: its number may be another's by now. */
static void signal_each(struct ranks *ranks, int number, bool whole_group)
{
    for (uint32_t i = 0; i < ranks->started; i++) {
        const ev_child *watcher = &ranks->watchers[i];
        if (!ev_is_active(watcher) || ev_is_pending(watcher))
            continue;
        if (!whole_group || kill(-watcher->pid, number) < 0)
            (void)kill(watcher->pid, number);
    }
}

void ranks_signal(struct ranks *ranks, int number)
{
    bool job_control = number == SIGSTOP || number == SIGCONT;
    signal_each(ranks, number, job_control);
    if (!job_control)
        return;

    descendants_signal(number, is_launcher, ranks);
    ranks->suspended = number == SIGSTOP;
    if (ranks->suspended)
        ev_idle_stop(ranks->loop, &ranks->spawner);
    else if (ranks->prepared && !ranks->start_ended)
        ev_idle_start(ranks->loop, &ranks->spawner);
}

void ranks_terminate(struct ranks *ranks, int number)
{
    signal_each(ranks, number, true);
    if (number == SIGKILL) {
        ev_timer_stop(ranks->loop, &ranks->grace);
        descendants_signal(SIGKILL, is_launcher, ranks);
    } else {
        signal_each(ranks, SIGCONT, true);
        if (!ranks->terminating)
            ev_timer_start(ranks->loop, &ranks->grace);
    }

    ranks->terminating = true;
    job_stdio_terminate(ranks->launch->stdio,
                        number == SIGKILL ? 0 : ranks->launch->settings.grace_s);
    end_start(ranks);
    check_finished(ranks);
}

void ranks_free(struct ranks *ranks)
{
    if (!ranks)
        return;

    if (ranks->running > 0) {
        signal_each(ranks, SIGKILL, true);
        descendants_signal(SIGKILL, is_launcher, ranks);
    }

    for (uint32_t i = 0; i < ranks->started; i++)
        ev_child_stop(ranks->loop, &ranks->watchers[i]);
    ev_idle_stop(ranks->loop, &ranks->spawner);
    ev_timer_stop(ranks->loop, &ranks->grace);
    free(ranks->watchers);
    free(ranks->numbers);
    free(ranks);
}
