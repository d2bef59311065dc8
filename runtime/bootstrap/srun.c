#include "runtime/bootstrap/srun.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include <utlist.h>

#include "runtime/bootstrap/agent.h"
#include "runtime/bootstrap/diagnosis.h"
#include "runtime/bootstrap/key_exchange.h"
#include "runtime/bootstrap/srun_steps.h"
#include "runtime/util/memory.h"
#include "runtime/util/table.h"

enum node_state {
    NODE_AWAITED,
    NODE_JOINED,
    NODE_FAILED
};

struct slurm_node {
    struct step *step;
    enum node_state state;
    bool claimed;
    UT_hash_handle hh; /* by name, which the step holds */
};

/* One srun. */
struct step {
    struct srun *srun;
    struct strv nodes;
    struct agent *agent; /* NULL once it has exited, or if it could not be run */
    char *why_not_run;
    bool any_joined;
    ev_timer deadline;
    struct step *next;
};

struct srun {
    struct srun_settings settings;
    struct step *steps;
    struct slurm_node *nodes;
    size_t awaited;
    struct key_server *key_server; /* open while nodes are awaited */
    bool released;
};

static struct slurm_node *find_node(const struct srun *srun, const char *name)
{
    struct slurm_node *node;

    HASH_FIND_STR(srun->nodes, name, node);
    return node;
}

static void close_key_server(struct srun *srun)
{
    key_server_close(srun->key_server);
    srun->key_server = NULL;
}

static void set_state(struct srun *srun, struct slurm_node *node, enum node_state state)
{
    if (node->state == NODE_AWAITED && --srun->awaited == 0)
        close_key_server(srun);
    node->state = state;
}

static void fail_node(struct srun *srun, const char *name, enum loss_reason reason,
                      const char *cause)
{
    struct slurm_node *node = find_node(srun, name);

    if (!node || node->state == NODE_FAILED || srun->released)
        return;
    set_state(srun, node, NODE_FAILED);
    srun->settings.events->failed(srun->settings.context, name, reason, cause);
}

/* What befalls srun befalls all its nodes; its deadline, only those that have not joined. */
static void fail_step(struct step *step, bool joined_too, const char *cause)
{
    for (size_t index = 0; index < step->nodes.count; index++) {
        const char *name = step->nodes.items[index];
        bool joined = find_node(step->srun, name)->state == NODE_JOINED;

        if (!joined || joined_too)
            fail_node(step->srun, name, joined ? LOSS_DIED : LOSS_SLURM_FAILED, cause);
    }
}

static void on_note(void *context, const struct note *note)
{
    struct step *step = context;

    fail_node(step->srun, note->host, note->reason, note->cause);
}

static void on_claim(void *context, const struct claim *claim)
{
    struct srun *srun = ((struct step *)context)->srun;
    struct slurm_node *node = find_node(srun, claim->host);

    if (!node || srun->released)
        return;

    if (node->claimed) {
        close_key_server(srun);
        srun->settings.events->claimed_twice(srun->settings.context, claim->host);
    } else if (node->state == NODE_AWAITED && srun->key_server) {
        key_server_trust(srun->key_server, claim->public_key);
    }
    node->claimed = true;
}

static void on_agent_exit(void *context, int status)
{
    struct step *step = context;
    const struct srun_settings *settings = &step->srun->settings;
    struct diagnosis failure = diagnosis_of_exit("srun", status, agent_last_lines(step->agent));

    ev_timer_stop(settings->loop, &step->deadline);
    agent_free(step->agent);
    step->agent = NULL;
    fail_step(step, true, failure.cause);
    free(failure.cause);
    settings->events->exited(settings->context);
}

static void on_deadline(struct ev_loop *loop, ev_timer *timer, int events)
{
    struct step *step = timer->data;

    (void)loop;
    (void)events;
    if (!step->agent) {
        fail_step(step, false, step->why_not_run);
        return;
    }

    struct diagnosis failure = diagnosis_of_stall(
        "srun", step->srun->settings.config->start_timeout_s, agent_last_lines(step->agent));

    fail_step(step, false, failure.cause);
    free(failure.cause);
}

static struct step *add_step(struct srun *srun, struct strv nodes)
{
    struct step *step = memory_new(1, sizeof *step);

    *step = (struct step){.srun = srun, .nodes = nodes};
    ev_init(&step->deadline, on_deadline);
    step->deadline.data = step;
    LL_PREPEND(srun->steps, step);

    for (size_t index = 0; index < nodes.count; index++) {
        struct slurm_node *node = memory_new(1, sizeof *node);

        node->step = step;
        HASH_ADD_KEYPTR(hh, srun->nodes, nodes.items[index], strlen(nodes.items[index]), node);
    }
    srun->awaited += nodes.count;
    return step;
}

static void run_step(struct step *step, const struct strv *command)
{
    static const struct agent_events events = {
        .noted = on_note, .claimed = on_claim, .exited = on_agent_exit};
    const struct srun_settings *settings = &step->srun->settings;
    struct bootstrap_info info = {.address = transport_address(settings->transport),
                                  .attempt = 1,
                                  .timeout_ms = settings->info->timeout_ms,
                                  .options = settings->info->options};
    struct strv environment = srun_environment();

    key_server_describe(step->srun->key_server, &info);
    step->agent =
        agent_start(settings->loop,
                    &(struct agent_request){
                        .command = command->items, .environment = environment.items, .info = &info},
                    &events, step);
    if (!step->agent)
        step->why_not_run = diagnosis_of_spawn("srun", errno, true).cause;
    strv_clear(&environment);
}

void srun_launch(struct srun *srun, const struct strv *nodes)
{
    const struct srun_settings *settings = &srun->settings;
    oob_error *error = NULL;
    size_t count;
    struct srun_step *planned = srun_steps_make(nodes, settings->config->daemon, &count);

    if (!srun->key_server)
        srun->key_server = key_server_open(settings->loop, settings->info, &error);
    agent_reserve(count);
    ev_now_update(settings->loop);

    for (size_t index = 0; index < count; index++) {
        struct step *step = add_step(srun, planned[index].nodes);

        if (srun->key_server)
            run_step(step, &planned[index].command);
        else
            step->why_not_run =
                memory_format("oobrun needs a second endpoint while it hands out the job's key: %s",
                              oob_error_text(error));
        strv_clear(&planned[index].command);
        ev_timer_set(&step->deadline, step->agent ? settings->config->start_timeout_s : 0, 0);
        ev_timer_start(settings->loop, &step->deadline);
    }
    oob_error_free(error);
    free(planned);
}

void srun_note_joined(struct srun *srun, const char *name)
{
    struct slurm_node *node = find_node(srun, name);

    if (node && node->state == NODE_AWAITED) {
        node->step->any_joined = true;
        set_state(srun, node, NODE_JOINED);
    }
}

bool srun_is_running(const struct srun *srun)
{
    for (const struct step *step = srun->steps; step; step = step->next)
        if (step->agent)
            return true;
    return false;
}

bool srun_owns(const struct srun *srun, pid_t process)
{
    for (const struct step *step = srun->steps; step; step = step->next)
        if (step->agent && agent_process(step->agent) == process)
            return true;
    return false;
}

/* A signal to srun would kill the daemons that have joined, before they have cleaned up. */
void srun_release(struct srun *srun)
{
    if (srun->released)
        return;

    srun->released = true;
    close_key_server(srun);
    for (struct step *step = srun->steps; step; step = step->next) {
        ev_timer_stop(srun->settings.loop, &step->deadline);
        if (step->agent)
            agent_cut_lifeline(step->agent);
        if (step->agent && !step->any_joined)
            agent_terminate(step->agent);
    }
}

void srun_kill_after(struct srun *srun, double seconds)
{
    for (struct step *step = srun->steps; step; step = step->next)
        if (step->agent)
            agent_kill_after(step->agent,
                             step->any_joined ? seconds : MIN(seconds, AGENT_ABANDONED_S));
}

struct srun *srun_new(const struct srun_settings *settings)
{
    struct srun *srun = memory_new(1, sizeof *srun);

    srun->settings = *settings;
    return srun;
}

void srun_free(struct srun *srun)
{
    struct step *step;
    struct step *next;

    close_key_server(srun);
    TABLE_CLEAR(srun->nodes, free);
    LL_FOREACH_SAFE (srun->steps, step, next) {
        ev_timer_stop(srun->settings.loop, &step->deadline);
        agent_free(step->agent);
        strv_clear(&step->nodes);
        free(step->why_not_run);
        free(step);
    }
    free(srun);
}
