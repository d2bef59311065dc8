#include "runtime/bootstrap/starter.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include <sodium.h>
#include <uthash.h>

#include "runtime/bootstrap/diagnosis.h"
#include "runtime/bootstrap/launcher.h"
#include "runtime/util/memory.h"

/* A busy sshd drops connections at random, so those that were dropped come back spread out. */
#define RETRY_PAUSE_MIN_MS 100
#define RETRY_PAUSE_SPREAD_MS 400

/* For a lost daemon to clean up before its launcher is killed. */
#define ABANDONED_PATIENCE_S 2.0

enum stage {
    QUEUED,
    UNDER_WAY,
    PAUSED, /* between two attempts */
    JOINED,
    OVER
};

/* A host to start. Under Slurm one more stands for srun, and the hosts' have no launcher. */
struct start {
    struct starter *starter;
    int number;
    char *name;
    struct strv command;
    bool remote; /* by ssh or its like */
    enum stage stage;
    bool abandoned;
    bool retried;
    int attempt;
    int spawn_error; /* why there is no launcher */
    struct launcher *launcher;
    ev_timer timer;
    UT_hash_handle hh; /* by name, in the order of adding */
};

struct starter {
    struct ev_loop *loop;
    struct tree *tree;
    const struct recipe *recipe;
    const struct ticket *ticket;
    struct start *starts;
    struct start *next; /* the first that may still be queued */
    struct start srun;
    int under_way;
    int launchers;
    bool released;

    ev_timer review;
    void (*ended)(void *context);
    void *ended_context;
};

/* Later, so that a daemon that has just said hello gets its welcome before the next is spawned. */
static void review_soon(struct starter *starter)
{
    ev_timer_start(starter->loop, &starter->review);
}

static bool uses_slurm(const struct starter *starter)
{
    return starter->recipe->launcher == NODE_SLURM;
}

static void set_timer(struct start *start, double seconds)
{
    ev_timer_stop(start->starter->loop, &start->timer);
    ev_timer_set(&start->timer, seconds, 0);
    ev_timer_start(start->starter->loop, &start->timer);
}

static bool is_pending(const struct start *start)
{
    return start->stage == UNDER_WAY || start->stage == PAUSED;
}

static void move_on(struct start *start, enum stage stage)
{
    start->starter->under_way -= is_pending(start);
    start->stage = stage;
    start->starter->under_way += is_pending(start);
    if (!is_pending(start)) {
        ev_timer_stop(start->starter->loop, &start->timer);
        review_soon(start->starter);
    }
}

static void let_go(struct start *start)
{
    if (start->launcher) {
        launcher_cut_lifeline(start->launcher);
        if (is_pending(start))
            launcher_terminate(start->launcher);
    }
    move_on(start, OVER);
}

static void abandon(struct start *start)
{
    if (start->launcher && !start->abandoned)
        launcher_kill_after(start->launcher, ABANDONED_PATIENCE_S);
    start->abandoned = true;
    let_go(start);
}

/* ---- Failures ---- */

static void fail(struct start *start, enum loss_reason reason, const char *cause)
{
    struct starter *starter = start->starter;

    if (start->stage == OVER)
        return;

    abandon(start);
    tree_give_up(starter->tree, start->number, reason, cause);
}

/* What befalls srun befalls all its hosts; its deadline, only those that have not joined. */
static void fail_slurm(struct starter *starter, bool joined_too, const char *cause)
{
    for (struct start *start = starter->starts; start; start = start->hh.next)
        if (start->stage != JOINED)
            fail(start, LOSS_SLURM_FAILED, cause);
        else if (joined_too)
            fail(start, LOSS_DIED, cause);
}

static bool deserves_retry(const struct start *start, int status)
{
    return start->stage == UNDER_WAY && start->remote && !start->retried &&
           diagnosis_is_transient(status, launcher_words(start->launcher));
}

static void on_note(void *context, const struct note *note)
{
    struct start *start = context;
    struct starter *starter = start->starter;

    if (start == &starter->srun)
        HASH_FIND_STR(starter->starts, note->host, start);
    if (start && start->stage != PAUSED)
        fail(start, note->reason, note->cause);
}

static void on_launcher_exit(void *context, int status)
{
    struct start *start = context;
    struct starter *starter = start->starter;
    bool again = deserves_retry(start, status);
    struct diagnosis failure =
        diagnosis_of_exit(start->command.items[0], status, launcher_words(start->launcher));

    launcher_free(start->launcher);
    start->launcher = NULL;
    starter->launchers--;

    if (start->stage == PAUSED) {
        set_timer(start, 0);
    } else if (again) {
        start->retried = true;
        move_on(start, PAUSED);
        set_timer(start, (RETRY_PAUSE_MIN_MS + randombytes_uniform(RETRY_PAUSE_SPREAD_MS)) / 1e3);
    } else if (start == &starter->srun) {
        move_on(start, OVER);
        fail_slurm(starter, true, failure.cause);
    } else {
        fail(start, start->stage == JOINED ? LOSS_DIED : failure.reason, failure.cause);
    }
    free(failure.cause);
    review_soon(starter);
}

/* ---- Launching ---- */

static void launch(struct start *start)
{
    static const struct launcher_events events = {on_note, on_launcher_exit};
    struct starter *starter = start->starter;
    struct ticket ticket = *starter->ticket;

    ticket.host = start->name;
    ticket.attempt = ++start->attempt;

    char *line = ticket_format(&ticket);

    start->launcher = launcher_start(starter->loop, start->command.items, line, &events, start);
    start->spawn_error = errno;
    starter->launchers += start->launcher != NULL;
    free(line);

    move_on(start, UNDER_WAY);
    set_timer(start, start->launcher ? starter->recipe->start_timeout_s : 0);
}

static void on_timer(struct ev_loop *loop, ev_timer *timer, int events)
{
    struct start *start = timer->data;
    struct starter *starter = start->starter;

    (void)loop;
    (void)events;
    if (start->stage == PAUSED) {
        launch(start);
        return;
    }

    const char *program = start->command.items[0];
    struct diagnosis failure = start->launcher
                                   ? diagnosis_of_stall(program, starter->recipe->start_timeout_s,
                                                        launcher_words(start->launcher))
                                   : diagnosis_of_spawn(program, start->spawn_error, start->remote);

    if (start == &starter->srun)
        fail_slurm(starter, false, failure.cause);
    else
        fail(start, failure.reason, failure.cause);
    free(failure.cause);
}

static void fill_window(struct starter *starter)
{
    while (starter->next && starter->under_way < starter->recipe->window) {
        struct start *start = starter->next;

        starter->next = start->hh.next;
        if (start->stage == QUEUED)
            launch(start);
    }
}

static void on_review(struct ev_loop *loop, ev_timer *timer, int events)
{
    struct starter *starter = timer->data;
    void (*ended)(void *context) = starter->ended;

    (void)loop;
    (void)events;
    fill_window(starter);
    if (ended && starter->launchers == 0) {
        starter->ended = NULL;
        ended(starter->ended_context);
    }
}

static void launch_slurm(struct starter *starter)
{
    struct strv names = {0};

    for (struct start *start = starter->starts; start; start = start->hh.next) {
        strv_add(&names, start->name);
        start->attempt = 1;
        move_on(start, UNDER_WAY);
    }
    starter->srun.command = recipe_slurm_command(starter->recipe, &names);
    strv_clear(&names);
    launch(&starter->srun);
}

void starter_go(struct starter *starter)
{
    if (!starter->starts || starter->released)
        return;

    if (uses_slurm(starter)) {
        launch_slurm(starter);
        return;
    }
    launcher_reserve(HASH_COUNT(starter->starts));
    starter->next = starter->starts;
    fill_window(starter);
}

static void begin(struct starter *starter, struct start *start)
{
    start->starter = starter;
    ev_init(&start->timer, on_timer);
    start->timer.data = start;
}

void starter_add(struct starter *starter, int number, const struct tree_host *host)
{
    struct start *start = memory_new(1, sizeof *start);

    begin(starter, start);
    start->number = number;
    start->name = memory_copy(host->name);
    start->remote = starter->recipe->launcher == NODE_SSH && !host_is_local(host->name);
    if (!uses_slurm(starter))
        start->command = recipe_command(starter->recipe, host, start->remote);
    HASH_ADD_KEYPTR(hh, starter->starts, start->name, strlen(start->name), start);
    memory_check(start->hh.tbl);
}

/* The daemon of a dropped connection may still say hello. It is refused here, before it has heard
 * of any job, so a retry never leaves two. */
int starter_admit(struct starter *starter, const char *name, int attempt)
{
    struct start *start;

    HASH_FIND_STR(starter->starts, name, start);
    if (!start || start->stage != UNDER_WAY || start->attempt != attempt)
        return -1;

    move_on(start, JOINED);

    /* srun must now be spared signals, which would kill this daemon; its deadline runs on. */
    if (starter->srun.stage == UNDER_WAY)
        starter->srun.stage = JOINED;
    return start->number;
}

/* ---- The whole ---- */

/* The starts in turn, beginning with srun's. */
static struct start *after(const struct start *start)
{
    return start == &start->starter->srun ? start->starter->starts : start->hh.next;
}

void starter_abandon(struct starter *starter, struct span hosts)
{
    for (struct start *start = starter->starts; start; start = start->hh.next)
        if (span_holds(hosts, start->number))
            abandon(start);
}

void starter_restart(struct starter *starter)
{
    for (struct start *start = starter->starts; start; start = start->hh.next) {
        if (start->stage != UNDER_WAY || !start->launcher)
            continue;

        move_on(start, PAUSED);
        ev_timer_stop(starter->loop, &start->timer);
        launcher_cut_lifeline(start->launcher);
        launcher_terminate(start->launcher);
        launcher_kill_after(start->launcher, ABANDONED_PATIENCE_S);
    }
}

bool starter_owns(struct starter *starter, pid_t process)
{
    for (struct start *start = &starter->srun; start; start = after(start))
        if (start->launcher && launcher_process(start->launcher) == process)
            return true;
    return false;
}

void starter_release(struct starter *starter)
{
    starter->released = true;
    starter->next = NULL;
    for (struct start *start = &starter->srun; start; start = after(start))
        if (is_pending(start))
            abandon(start);
        else
            let_go(start);
}

void starter_await(struct starter *starter, double patience_s, void (*ended)(void *context),
                   void *context)
{
    starter->ended = ended;
    starter->ended_context = context;
    for (struct start *start = &starter->srun; start; start = after(start))
        if (start->launcher && (!start->abandoned || patience_s < ABANDONED_PATIENCE_S))
            launcher_kill_after(start->launcher, patience_s);
    review_soon(starter);
}

struct starter *starter_new(struct ev_loop *loop, struct tree *tree, const struct recipe *recipe,
                            const struct ticket *ticket)
{
    struct starter *starter = memory_new(1, sizeof *starter);

    *starter = (struct starter){.loop = loop, .tree = tree, .recipe = recipe, .ticket = ticket};
    begin(starter, &starter->srun);
    ev_timer_init(&starter->review, on_review, 0, 0);
    starter->review.data = starter;
    return starter;
}

static void clear(struct start *start)
{
    ev_timer_stop(start->starter->loop, &start->timer);
    launcher_free(start->launcher);
    strv_clear(&start->command);
    free(start->name);
}

void starter_free(struct starter *starter)
{
    struct start *start = starter->starts;

    HASH_CLEAR(hh, starter->starts);
    while (start) {
        struct start *next = start->hh.next;

        clear(start);
        free(start);
        start = next;
    }
    clear(&starter->srun);
    ev_timer_stop(starter->loop, &starter->review);
    free(starter);
}
