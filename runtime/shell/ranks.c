#include "runtime/shell/ranks.h"

#include <arpa/inet.h>
#include <signal.h>
#include <stdlib.h>

#include "runtime/shell/survivors.h"
#include "runtime/util/clock.h"
#include "runtime/util/descendants.h"
#include "runtime/util/memory.h"
#include "runtime/util/status.h"

#define SURVIVORS_REVIEW_S 0.05

struct ranks {
    struct ev_loop *loop;
    struct rank_exec *exec;
    struct ranks_events events;

    uint32_t count;
    uint32_t *numbers;  /* by local rank */
    ev_child *watchers; /* likewise; active while the rank runs */
    uint32_t started;
    uint32_t running;
    struct exit_code *codes; /* of those that have ended */
    uint32_t ended;

    ev_idle spawner;
    bool prepared;
    bool start_ended;
    bool finished;
    bool suspended;
    bool interrupted;
    bool terminating;
    ev_timer grace;

    int died_of;       /* the signal, if another process ended a rank; or 0 */
    int ending_signal; /* for the survivors */
    struct survivors survivors;
    ev_timer review;
    double awaited_until_s; /* unless the job is being ended, when KILL is the limit */
};

static void tell(const struct ranks *ranks, int target, const char *kind)
{
    message_send(ranks->exec->channel, target, kind, NULL, NULL);
}

/* ---- What they started ---- */

/* A batch system signals every process of a job, so a wrapper may die before we hear of it. */
static bool was_ended_by_another(const struct ranks *ranks, const ev_child *watcher)
{
    int number = WIFSIGNALED(watcher->rstatus) ? WTERMSIG(watcher->rstatus) : 0;

    return number != ranks->ending_signal &&
           (number == SIGTERM || number == SIGINT || number == SIGHUP || number == SIGQUIT);
}

static enum session_state state_of_session(void *context, pid_t session)
{
    const struct ranks *ranks = context;

    for (const ev_child *rank = ranks->watchers; rank < ranks->watchers + ranks->started; rank++) {
        if (rank->pid == session && was_ended_by_another(ranks, rank))
            return SESSION_SIGNALLED;
        if (rank->pid == session && ev_is_active(rank))
            return SESSION_RUNNING;
    }
    return SESSION_OTHER;
}

static void note_survivors(struct ranks *ranks, int number)
{
    ranks->awaited_until_s = clock_now_s() + job_grace_after(&ranks->exec->settings, 0);
    survivors_note(&ranks->survivors, number, state_of_session, ranks);
    ranks->ending_signal = number;
    ev_timer_again(ranks->loop, &ranks->review);
}

static void review_survivors(struct ranks *ranks)
{
    if (!ranks->terminating && clock_now_s() > ranks->awaited_until_s)
        survivors_clear(&ranks->survivors);
    survivors_review(&ranks->survivors, ranks->terminating ? ranks->ending_signal : 0);
    if (ranks->survivors.count == 0)
        ev_timer_stop(ranks->loop, &ranks->review);
}

/* ---- How they end ---- */

static void check_finished(struct ranks *ranks)
{
    if (!ranks->start_ended || ranks->running > 0 || ranks->finished)
        return;

    review_survivors(ranks);
    if (ranks->survivors.count > 0)
        return;

    ranks->finished = true;
    if (ranks->exec->settings.exit_codes)
        channel_gather(ranks->exec->channel, "", NULL, 0,
                       &(struct message){.kind = MESSAGE_EXIT_CODES,
                                         .data = ranks->codes,
                                         .size = ranks->ended * sizeof *ranks->codes});
    tell(ranks, CHANNEL_PEER, MESSAGE_RANKS_ENDED);
    ranks->events.ended(ranks->events.context);
}

static void on_review(struct ev_loop *loop, ev_timer *timer, int events)
{
    (void)loop, (void)events;
    review_survivors(timer->data);
    check_finished(timer->data);
}

static void end_start(struct ranks *ranks)
{
    if (ranks->start_ended)
        return;

    ranks->start_ended = true;
    ev_idle_stop(ranks->loop, &ranks->spawner);
    tell(ranks, CHANNEL_PEER, MESSAGE_RANKS_STARTED);
    check_finished(ranks);
}

static bool any_aborted(const struct ranks *ranks)
{
    for (uint32_t i = 0; ranks->exec->wireup && i < ranks->started; i++) {
        if (wireup_rank_aborted(ranks->exec->wireup, ranks->numbers[i]))
            return true;
    }
    return false;
}

void ranks_fail(struct ranks *ranks, int status, const struct help_report *report)
{
    if (!ranks->terminating)
        fault_send(ranks->exec->channel, &(struct fault){.kind = FAULT_HOST,
                                                         .code = status,
                                                         .aborted = any_aborted(ranks),
                                                         .report = *report});
    end_start(ranks);
}

/* A fault with the code 0 is a success. */
static void judge(struct ranks *ranks, struct fault *fault)
{
    const struct rank_exec *exec = ranks->exec;
    uint32_t rank = (uint32_t)fault->rank;

    if (ranks->interrupted)
        tell(ranks, CHANNEL_ROOT, MESSAGE_INTERRUPTED);
    ranks->interrupted = false;

    if (stdio_has_input(&exec->settings.stdio, rank))
        message_send(exec->channel, CHANNEL_PEER, MESSAGE_RANK_ENDED,
                     memory_check(json_pack("{si}", "rank", fault->rank)), NULL);
    ranks->codes[ranks->ended++] =
        (struct exit_code){htonl(rank), htonl((uint32_t)fault_status(fault))};

    wireup_rank_exited(exec->wireup, rank, fault->code == 0);
    fault->aborted = wireup_rank_aborted(exec->wireup, rank);
    if (fault->code != 0 && !ranks->terminating)
        fault_send(exec->channel, fault);
}

static void on_ended(struct ev_loop *loop, ev_child *watcher, int events)
{
    (void)events;
    struct ranks *ranks = watcher->data;
    int state = watcher->rstatus;

    ev_child_stop(loop, watcher);
    judge(ranks, &(struct fault){.kind = WIFSIGNALED(state) ? FAULT_KILLED : FAULT_EXITED,
                                 .code = WIFSIGNALED(state) ? WTERMSIG(state) : WEXITSTATUS(state),
                                 .rank = (int)ranks->numbers[watcher - ranks->watchers]});
    if (was_ended_by_another(ranks, watcher))
        ranks->died_of = WTERMSIG(state);
    if (--ranks->running == 0 && !ranks->terminating && ranks->died_of)
        note_survivors(ranks, ranks->died_of);
    check_finished(ranks);
}

/* ---- Starting ---- */

static void start_next(struct ev_loop *loop, ev_idle *spawner, int events)
{
    (void)events;
    struct ranks *ranks = spawner->data;
    uint32_t local_rank = ranks->started++;
    uint32_t rank = ranks->numbers[local_rank];

    struct fault fault = {.rank = (int)rank};
    struct help_report *error = NULL;
    pid_t process = rank_exec_start(ranks->exec, rank, local_rank, &fault, &error);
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

void ranks_start(struct ranks *ranks)
{
    if (ranks->start_ended)
        return;

    struct help_report *error = NULL;
    if (!rank_exec_prepare(ranks->exec, ranks->count, &error)) {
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

void ranks_omit(struct ranks *ranks)
{
    end_start(ranks);
}

/* ---- Signals ---- */

/* A rank that has been reaped is left out: its number may be another's by now. */
static bool signal_each(const struct ranks *ranks, int number, bool whole_group)
{
    bool any = false;

    for (uint32_t i = 0; i < ranks->started; i++) {
        const ev_child *watcher = &ranks->watchers[i];
        if (!ev_is_active(watcher) || ev_is_pending(watcher))
            continue;
        if (!whole_group || kill(-watcher->pid, number) < 0)
            (void)kill(watcher->pid, number);
        any = true;
    }
    return any;
}

void ranks_signal(struct ranks *ranks, int number)
{
    /* The grace period runs on, so the ranks must too. */
    if (number == SIGSTOP && ranks->terminating)
        return;

    bool job_control = number == SIGSTOP || number == SIGCONT;
    signal_each(ranks, number, job_control);
    if (!job_control)
        return;

    descendants_signal(number, NULL, NULL);
    ranks->suspended = number == SIGSTOP;
    if (ranks->suspended)
        ev_idle_stop(ranks->loop, &ranks->spawner);
    else if (ranks->prepared && !ranks->start_ended)
        ev_idle_start(ranks->loop, &ranks->spawner);
}

void ranks_interrupt(struct ranks *ranks)
{
    note_survivors(ranks, SIGINT);
    signal_each(ranks, SIGINT, true);
    ranks->interrupted = ranks->start_ended;
    if (!ranks->start_ended)
        tell(ranks, CHANNEL_ROOT, MESSAGE_INTERRUPTED);
}

/* True if anything was still there. */
static bool kill_all(struct ranks *ranks)
{
    bool any = signal_each(ranks, SIGKILL, true);

    ev_timer_stop(ranks->loop, &ranks->grace);
    survivors_clear(&ranks->survivors);
    return ranks->events.killing(ranks->events.context) || any;
}

static void on_grace_over(struct ev_loop *loop, ev_timer *timer, int events)
{
    (void)loop, (void)events;
    if (kill_all(timer->data))
        tell(timer->data, CHANNEL_ROOT, MESSAGE_KILLED);
}

void ranks_terminate(struct ranks *ranks, int number, double grace_s)
{
    ranks->terminating = true;
    if (number == SIGKILL) {
        kill_all(ranks);
    } else {
        if (number != 0)
            note_survivors(ranks, number);
        signal_each(ranks, number, true);
        signal_each(ranks, SIGCONT, true);
        ev_timer_stop(ranks->loop, &ranks->grace);
        ev_timer_set(&ranks->grace, grace_s, 0);
        ev_timer_start(ranks->loop, &ranks->grace);
    }
    end_start(ranks);
}

/* ---- The whole ---- */

struct ranks *ranks_new(struct ev_loop *loop, struct rank_exec *exec,
                        const struct ranks_events *events)
{
    struct ranks *ranks = memory_new(1, sizeof *ranks);
    *ranks = (struct ranks){.loop = loop, .exec = exec, .events = *events};
    ranks->numbers =
        rankmap_ranks(&exec->plan->map, (uint32_t)channel_self(exec->channel), &ranks->count);
    ranks->watchers = memory_new(ranks->count + 1, sizeof *ranks->watchers);
    ranks->codes = memory_new(ranks->count + 1, sizeof *ranks->codes);

    /* At this priority it runs each turn, however busy the ranks that have started keep us. */
    ev_idle_init(&ranks->spawner, start_next);
    ev_set_priority(&ranks->spawner, 1);
    ranks->spawner.data = ranks;
    ev_init(&ranks->grace, on_grace_over);
    ranks->grace.data = ranks;
    ev_timer_init(&ranks->review, on_review, 0, SURVIVORS_REVIEW_S);
    ranks->review.data = ranks;
    return ranks;
}

bool ranks_have_ended(const struct ranks *ranks)
{
    return ranks->finished;
}

bool ranks_are_terminating(const struct ranks *ranks)
{
    return ranks->terminating;
}

uint32_t ranks_count(const struct ranks *ranks)
{
    return ranks->count;
}

struct rank_process ranks_get(const struct ranks *ranks, uint32_t local_rank)
{
    const ev_child *watcher = &ranks->watchers[local_rank];

    return (struct rank_process){.rank = ranks->numbers[local_rank],
                                 .process = watcher->pid,
                                 .ended = !ev_is_active(watcher) &&
                                          (local_rank < ranks->started || ranks->start_ended)};
}

void ranks_free(struct ranks *ranks)
{
    if (!ranks)
        return;

    signal_each(ranks, SIGKILL, true);
    for (uint32_t i = 0; i < ranks->started; i++)
        ev_child_stop(ranks->loop, &ranks->watchers[i]);
    ev_idle_stop(ranks->loop, &ranks->spawner);
    ev_timer_stop(ranks->loop, &ranks->grace);
    ev_timer_stop(ranks->loop, &ranks->review);
    survivors_clear(&ranks->survivors);
    free(ranks->watchers);
    free(ranks->numbers);
    free(ranks->codes);
    free(ranks);
}
