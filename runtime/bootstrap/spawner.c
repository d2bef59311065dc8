#include "runtime/bootstrap/spawner.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <sodium.h>
#include <uthash.h>

#include "runtime/bootstrap/agent.h"
#include "runtime/bootstrap/diagnosis.h"
#include "runtime/bootstrap/links.h"
#include "runtime/bootstrap/srun.h"
#include "runtime/hosts/local.h"
#include "runtime/hosts/slurm.h"
#include "runtime/util/memory.h"

/* A busy sshd drops connections at random, so those that were dropped come back spread out. */
#define RETRY_PAUSE_MIN_MS 100
#define RETRY_PAUSE_SPREAD_MS 400

enum stage {
    QUEUED,
    UNDER_WAY,
    PAUSED, /* between two attempts */
    JOINED,
    OVER
};

/* A host to start. */
struct start {
    struct spawner *spawner;
    int number;
    char *name;
    struct strv command;
    bool remote; /* by ssh or its like */
    enum stage stage;
    bool abandoned;
    bool retried;
    int attempt;
    int spawn_error; /* why there is no agent */
    struct agent *agent;
    tree_peer tunnel;
    ev_timer timer;
    UT_hash_handle hh; /* by name, in the order of adding */
};

struct spawner {
    struct ev_loop *loop;
    struct tree *tree;
    const struct launch_config *config;
    const struct bootstrap_info *info;
    struct transport *transport;
    struct start *starts;
    struct start *next; /* the first that may still be queued */
    struct srun *srun;
    int under_way;
    int agents;
    int reserved; /* agents that there are descriptors for */
    bool going;
    bool released;

    ev_timer review;
    void (*ended)(void *context);
    void *ended_context;
};

/* Later, so that a daemon that has just said hello gets its welcome before the next is spawned. */
static void review_soon(struct spawner *spawner)
{
    ev_timer_start(spawner->loop, &spawner->review);
}

static void set_timer(struct start *start, double seconds)
{
    ev_timer_stop(start->spawner->loop, &start->timer);
    ev_timer_set(&start->timer, seconds, 0);
    ev_timer_start(start->spawner->loop, &start->timer);
}

static bool is_pending(const struct start *start)
{
    return start->stage == UNDER_WAY || start->stage == PAUSED;
}

static void move_on(struct start *start, enum stage stage)
{
    start->spawner->under_way -= is_pending(start);
    start->stage = stage;
    start->spawner->under_way += is_pending(start);
    if (stage != UNDER_WAY)
        transport_withdraw_tunnel(start->spawner->transport, start->tunnel);
    if (!is_pending(start)) {
        ev_timer_stop(start->spawner->loop, &start->timer);
        review_soon(start->spawner);
    }
}

static void let_go(struct start *start)
{
    if (start->tunnel != TREE_PEER_NONE)
        transport_disconnect(start->spawner->transport, start->tunnel);
    if (start->agent) {
        agent_cut_lifeline(start->agent);
        if (is_pending(start))
            agent_terminate(start->agent);
    }
    move_on(start, OVER);
}

static void abandon(struct start *start)
{
    if (start->agent && !start->abandoned)
        agent_kill_after(start->agent, AGENT_ABANDONED_S);
    start->abandoned = true;
    let_go(start);
}

/* ---- Failures ---- */

static void fail(struct start *start, enum loss_reason reason, const char *cause)
{
    struct spawner *spawner = start->spawner;

    if (start->stage == OVER)
        return;

    abandon(start);
    tree_give_up(spawner->tree, start->number, reason, cause);
}

static void on_slurm_failure(void *context, const char *node, enum loss_reason reason,
                             const char *cause)
{
    struct spawner *spawner = context;
    struct start *start;

    HASH_FIND_STR(spawner->starts, node, start);
    if (start)
        fail(start, reason, cause);
}

/* There is no telling which of the two has the job's key, so no host can be trusted with more. */
static void on_claimed_twice(void *context, const char *node)
{
    struct spawner *spawner = context;

    for (struct start *start = spawner->starts; start; start = start->hh.next)
        fail(start, LOSS_CLAIMED_TWICE, node);
}

static void on_srun_exit(void *context)
{
    review_soon(context);
}

static bool deserves_retry(const struct start *start, int status)
{
    return start->stage == UNDER_WAY && start->remote && !start->retried &&
           diagnosis_is_transient(status, agent_last_lines(start->agent));
}

static void on_note(void *context, const struct note *note)
{
    struct start *start = context;

    if (start->stage != PAUSED)
        fail(start, note->reason, note->cause);
}

static void on_agent_exit(void *context, int status)
{
    struct start *start = context;
    struct spawner *spawner = start->spawner;
    bool again = deserves_retry(start, status);
    struct diagnosis failure =
        diagnosis_of_exit(start->command.items[0], status, agent_last_lines(start->agent));

    agent_free(start->agent);
    start->agent = NULL;
    spawner->agents--;

    if (start->stage == PAUSED) {
        set_timer(start, 0);
    } else if (again) {
        start->retried = true;
        move_on(start, PAUSED);
        set_timer(start, (RETRY_PAUSE_MIN_MS + randombytes_uniform(RETRY_PAUSE_SPREAD_MS)) / 1e3);
    } else if (start->stage == JOINED && start->remote && diagnosis_may_be_dropped(status)) {
        tree_doubt(spawner->tree, start->number, failure.cause);
    } else {
        fail(start, start->stage == JOINED ? LOSS_DIED : failure.reason, failure.cause);
    }
    free(failure.cause);
    review_soon(spawner);
}

/* ---- Launching ---- */

static void launch(struct start *start)
{
    static const struct agent_events events = {.noted = on_note, .exited = on_agent_exit};
    struct spawner *spawner = start->spawner;
    struct bootstrap_info info = *spawner->info;
    struct agent_request request = {.command = start->command.items, .info = &info};

    info.address = transport_address(spawner->transport);
    info.host = start->name;
    info.root = tree_fallback_address(spawner->tree);
    info.number = start->number;
    info.attempt = ++start->attempt;
    info.may_tunnel = start->remote && links_are_automatic(info.options);
    if (start->remote)
        request.lingering = spawner->config->never_master ? AGENT_ENDED : AGENT_LEFT;

    if (spawner->agents >= spawner->reserved) {
        spawner->reserved = (int)HASH_COUNT(spawner->starts);
        agent_reserve((size_t)spawner->reserved);
    }
    start->agent = agent_start(spawner->loop, &request, &events, start);
    start->spawn_error = errno;
    spawner->agents += start->agent != NULL;
    sodium_memzero(info.key, sizeof info.key);

    if (start->agent && info.may_tunnel) {
        int input;
        int output;

        agent_take_pipes(start->agent, &input, &output);
        start->tunnel = transport_offer_tunnel(spawner->transport, input, output);
    }
    move_on(start, UNDER_WAY);
    set_timer(start, start->agent ? spawner->config->start_timeout_s : 0);
}

static void on_timer(struct ev_loop *loop, ev_timer *timer, int events)
{
    struct start *start = timer->data;
    struct spawner *spawner = start->spawner;

    (void)loop;
    (void)events;
    if (start->stage == PAUSED) {
        launch(start);
        return;
    }

    const char *program = start->command.items[0];
    struct diagnosis failure = start->agent
                                   ? diagnosis_of_stall(program, spawner->config->start_timeout_s,
                                                        agent_last_lines(start->agent))
                                   : diagnosis_of_spawn(program, start->spawn_error, start->remote);

    fail(start, failure.reason, failure.cause);
    free(failure.cause);
}

/* In a batch script on one of the job's nodes, this process already has all that the job holds
 * there, and its daemon belongs in the same container. A step may have only a share, which will do
 * for a job that stays on the node. Under salloc, only srun can give a node's resources. */
static bool needs_srun(const struct spawner *spawner, const char *name)
{
    const char *own_node = getenv("SLURMD_NODENAME");

    if (own_node && strcmp(name, own_node) == 0)
        return slurm_in_step(environ) && HASH_COUNT(spawner->starts) > 1;
    return !host_is_local(name) || slurm_holds(environ, name);
}

/* Slurm does its own pacing, so all go at once. */
static void launch_with_slurm(struct spawner *spawner)
{
    struct strv nodes = {0};

    for (struct start *start = spawner->next; start; start = start->hh.next) {
        if (start->stage == QUEUED && needs_srun(spawner, start->name)) {
            strv_add(&nodes, start->name);
            start->attempt = 1;
            move_on(start, UNDER_WAY);
        } else if (start->stage == QUEUED) {
            launch(start);
        }
    }
    spawner->next = NULL;
    if (nodes.count > 0)
        srun_launch(spawner->srun, &nodes);
    strv_clear(&nodes);
}

static void fill_window(struct spawner *spawner)
{
    if (spawner->next && spawner->config->launcher == NODE_SLURM)
        launch_with_slurm(spawner);

    while (spawner->next && spawner->under_way < spawner->config->window) {
        struct start *start = spawner->next;

        spawner->next = start->hh.next;
        if (start->stage == QUEUED)
            launch(start);
    }
}

static void on_review(struct ev_loop *loop, ev_timer *timer, int events)
{
    struct spawner *spawner = timer->data;
    void (*ended)(void *context) = spawner->ended;

    (void)loop;
    (void)events;
    fill_window(spawner);
    if (ended && spawner->agents == 0 && !srun_is_running(spawner->srun)) {
        spawner->ended = NULL;
        ended(spawner->ended_context);
    }
}

void spawner_go(struct spawner *spawner)
{
    spawner->going = true;
    if (spawner->released)
        return;

    spawner->next = spawner->starts;
    fill_window(spawner);
}

void spawner_add(struct spawner *spawner, int number, const struct tree_host *host)
{
    struct start *start = memory_new(1, sizeof *start);

    start->spawner = spawner;
    ev_init(&start->timer, on_timer);
    start->timer.data = start;
    start->number = number;
    start->name = memory_copy(host->name);
    start->remote = spawner->config->launcher == NODE_SSH &&
                    host_needs_login(host->name, host->user, host->port);
    start->command = launch_config_command(spawner->config, host, start->remote);
    HASH_ADD_KEYPTR(hh, spawner->starts, start->name, strlen(start->name), start);
    memory_check(start->hh.tbl);

    if (spawner->going && !spawner->released && !spawner->next) {
        spawner->next = start;
        review_soon(spawner);
    }
}

/* The daemon of a dropped connection may still say hello. It is refused here, before it has heard
 * of any job, so a retry never leaves two. */
int spawner_admit(struct spawner *spawner, const char *name, int attempt)
{
    struct start *start;

    HASH_FIND_STR(spawner->starts, name, start);
    if (!start || start->stage != UNDER_WAY || start->attempt != attempt)
        return -1;

    move_on(start, JOINED);
    srun_note_joined(spawner->srun, name);
    return start->number;
}

/* ---- The whole ---- */

void spawner_abandon(struct spawner *spawner, struct span hosts)
{
    for (struct start *start = spawner->starts; start; start = start->hh.next)
        if (span_holds(hosts, start->number))
            abandon(start);
}

bool spawner_owns(struct spawner *spawner, pid_t process)
{
    for (struct start *start = spawner->starts; start; start = start->hh.next)
        if (start->agent && agent_process(start->agent) == process)
            return true;
    return srun_owns(spawner->srun, process);
}

void spawner_release(struct spawner *spawner)
{
    spawner->released = true;
    srun_release(spawner->srun);
    spawner->next = NULL;
    for (struct start *start = spawner->starts; start; start = start->hh.next)
        if (is_pending(start))
            abandon(start);
        else
            let_go(start);
}

void spawner_await(struct spawner *spawner, double timeout_s, void (*ended)(void *context),
                   void *context)
{
    spawner->ended = ended;
    spawner->ended_context = context;
    srun_kill_after(spawner->srun, timeout_s);
    for (struct start *start = spawner->starts; start; start = start->hh.next)
        if (start->agent && (!start->abandoned || timeout_s < AGENT_ABANDONED_S))
            agent_kill_after(start->agent, timeout_s);
    review_soon(spawner);
}

struct spawner *spawner_new(struct ev_loop *loop, struct tree *tree,
                            const struct launch_config *config, const struct bootstrap_info *info,
                            struct transport *transport)
{
    static const struct srun_events events = {on_slurm_failure, on_claimed_twice, on_srun_exit};
    struct spawner *spawner = memory_new(1, sizeof *spawner);

    *spawner = (struct spawner){
        .loop = loop, .tree = tree, .config = config, .info = info, .transport = transport};
    spawner->srun =
        srun_new(&(struct srun_settings){loop, config, info, transport, &events, spawner});
    ev_timer_init(&spawner->review, on_review, 0, 0);
    spawner->review.data = spawner;
    return spawner;
}

static void clear(struct start *start)
{
    ev_timer_stop(start->spawner->loop, &start->timer);
    agent_free(start->agent);
    strv_clear(&start->command);
    free(start->name);
}

void spawner_free(struct spawner *spawner)
{
    struct start *start = spawner->starts;

    HASH_CLEAR(hh, spawner->starts);
    while (start) {
        struct start *next = start->hh.next;

        clear(start);
        free(start);
        start = next;
    }
    srun_free(spawner->srun);
    ev_timer_stop(spawner->loop, &spawner->review);
    free(spawner);
}
