#include "runtime/daemon/daemon_jobs.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include <utlist.h>

#include "runtime/daemon/job_stdio.h"
#include "runtime/messages/fault.h"
#include "runtime/messages/survey.h"
#include "runtime/util/descriptors.h"
#include "runtime/util/memory.h"
#include "runtime/util/status.h"
#include "runtime/util/table.h"

/* From KILL until a job's last output has left. */
#define LAST_OUTPUT_S 1.0

/* What a daemon holds at most: a rank's three streams and its shell's socket, the pipes to a child
 * daemon's ssh, and its own. */
#define DESCRIPTORS_PER_RANK 4
#define DESCRIPTORS_PER_CHILD 2
#define DESCRIPTORS_OWN 48

struct daemon_job {
    struct daemon_job *prev, *next;
    struct daemon_jobs *jobs;
    struct channel *channel;
    struct job_settings settings;
    struct job_stdio *stdio;     /* from MESSAGE_START on */
    struct shell_process *shell; /* until nothing of the job is left in it */
    struct channel *relay;       /* to the shell, while that lives */
    bool started;
    bool roll_called;
    bool ended;
    bool released;
};

/* What an ensemble has sent once for all its jobs. */
struct kept_environment {
    UT_hash_handle hh;
    json_int_t name;
    size_t size;
    char bytes[];
};

struct daemon_jobs {
    struct ev_loop *loop;
    struct node *node;
    struct shells *shells;
    struct daemon_job *all;
    struct kept_environment *environments;
    bool leaving; /* a signal is ending the daemon */
    void (*emptied)(void *context);
    void *context;
};

static void give_part(const struct daemon_job *job, const char *kind)
{
    channel_gather(job->channel, "", NULL, 0, &(struct message){.kind = kind});
}

static void fail(const struct daemon_job *job, struct help_report *report)
{
    fault_send(job->channel,
               &(struct fault){.kind = FAULT_HOST, .code = STATUS_LAUNCHER, .report = *report});
    help_report_free(report);
}

static void close_relay(struct daemon_job *job)
{
    if (job->relay)
        channel_close(job->relay);
    job->relay = NULL;
}

static void leave_shell(struct daemon_job *job, bool reusable)
{
    close_relay(job);
    if (job->shell)
        shell_process_give_back(job->shell, job->released, reusable);
    job->shell = NULL;
}

/* ---- What the shell says ---- */

static bool on_streams(void *context, const struct message *message)
{
    const struct daemon_job *job = context;
    json_int_t present = message_number(message, "present");
    int ends[3];
    size_t taken = 0;
    bool whole = true;

    for (int i = 0; i < 3; i++) {
        ends[i] = present & (1 << i) ? ipc_take_descriptor(taken++) : -1;
        whole &= ends[i] >= 0 || !(present & (1 << i));
    }

    job_stdio_adopt(job->stdio, (uint32_t)message_number(message, "rank"), ends);
    if (!whole)
        fail(job,
             help_report("no-resources", HELP_ARGS("host", channel_name(job->channel), "what",
                                                   "a rank's pipes", "cause", strerror(EMFILE))));
    return true;
}

static bool on_says(void *context, const struct message *message)
{
    const struct daemon_job *job = context;
    const char *lines = message_text(message);

    if (lines)
        (void)job_stdio_say(job->stdio, (uint32_t)message_number(message, "rank"), lines,
                            message_flag(message, "droppable"));
    return lines != NULL;
}

static bool on_rank_ended(void *context, const struct message *message)
{
    job_stdio_rank_ended(((struct daemon_job *)context)->stdio,
                         (uint32_t)message_number(message, "rank"));
    return true;
}

static bool on_ranks_started(void *context, const struct message *message)
{
    (void)message;
    struct daemon_job *job = context;

    if (job->started)
        return true;

    job->started = true;
    job_stdio_seal(job->stdio);
    if (job->roll_called)
        give_part(job, MESSAGE_STARTED);
    return true;
}

static bool on_ranks_ended(void *context, const struct message *message)
{
    (void)message;
    struct daemon_job *job = context;

    job->ended = true;
    job_stdio_finish(job->stdio);
    return true;
}

static bool on_topology(void *context, const struct message *message)
{
    const struct daemon_job *job = context;
    const char *xml = message_text(message);

    if (xml)
        shells_keep_topology(job->jobs->shells, xml);
    return xml != NULL;
}

static bool on_shell_clean(void *context, const struct message *message)
{
    struct daemon_job *job = context;

    leave_shell(job, !message_flag(message, "spent"));
    give_part(job, MESSAGE_CLEAN);
    return true;
}

/* ---- A shell that is lost ---- */

/* A shell cannot tell whether its signal came from us. */
static bool on_shell_leaving(void *context, const struct message *message)
{
    const struct daemon_job *job = context;
    json_t *head = json_pack("{sb sb}", "signalled", true, "daemon", job->jobs->leaving);

    message_send(job->channel, CHANNEL_ROOT, MESSAGE_SHELL_LOST, memory_check(head),
                 message_text(message));
    return true;
}

/* Gives the parts that the shell no longer can. */
static void end_without_shell(struct daemon_job *job)
{
    if (job->settings.exit_codes && !job->ended)
        give_part(job, MESSAGE_EXIT_CODES);
    on_ranks_started(job, NULL);
    job_stdio_terminate(job->stdio, 0);
    on_ranks_ended(job, NULL);
}

static void on_shell_lost(void *context, struct shell_process *shell, const char *cause)
{
    const struct daemon_jobs *jobs = context;
    struct daemon_job *job;

    DL_FOREACH (jobs->all, job) {
        if (job->shell != shell)
            continue;

        close_relay(job);
        message_send(job->channel, CHANNEL_ROOT, MESSAGE_SHELL_LOST, NULL, cause);
        end_without_shell(job);
    }
}

static void on_shell_swept(void *context, struct shell_process *shell)
{
    const struct daemon_jobs *jobs = context;
    struct daemon_job *job;

    DL_FOREACH (jobs->all, job) {
        if (job->shell == shell) {
            job->shell = NULL;
            give_part(job, MESSAGE_CLEAN);
        }
    }
}

/* ---- What the manager says ---- */

static void pass_on(const struct daemon_job *job, const struct message *message)
{
    if (!job->relay)
        return;

    json_incref(message->head);
    channel_send(job->relay, CHANNEL_PEER, message);
}

static bool on_terminate(void *context, const struct message *message)
{
    const struct daemon_job *job = context;
    int number;
    double grace_s;

    if (!message_signal(message, &number, &grace_s))
        return false;

    job_stdio_terminate(job->stdio, grace_s);
    pass_on(job, message);
    return true;
}

static bool on_roll_call(void *context, const struct message *message)
{
    (void)message;
    struct daemon_job *job = context;

    if (job->started && !job->roll_called)
        give_part(job, MESSAGE_STARTED);
    job->roll_called = true;
    return true;
}

static bool on_inspect(void *context, const struct message *message)
{
    const struct daemon_job *job = context;

    pass_on(job, message);
    return job->relay || message_answer_inspection(job->channel, message->head, NULL, 0);
}

static bool on_release(void *context, const struct message *message)
{
    struct daemon_job *job = context;

    if (job->relay && !job->released) {
        job->released = true;
        shell_process_release(job->shell);
        pass_on(job, message);
    }
    return true;
}

/* ---- Starting ---- */

static void complete_environment(struct daemon_jobs *jobs, struct job_start *start)
{
    struct bytes *given = &start->parts[JOB_ENVIRONMENT];
    struct kept_environment *kept;

    HASH_FIND(hh, jobs->environments, &start->environment, sizeof start->environment, kept);
    if (kept) {
        *given = (struct bytes){kept->bytes, kept->size};
    } else if (start->environment && given->size > 0) {
        kept = memory_new(1, sizeof *kept + given->size);
        kept->name = start->environment;
        kept->size = given->size;
        memcpy(kept->bytes, given->data, given->size);
        HASH_ADD(hh, jobs->environments, name, sizeof kept->name, kept);
    }
}

static bool on_forget(void *context, const struct message *message)
{
    struct daemon_jobs *jobs = context;
    json_int_t name = message_number(message, "environment");
    struct kept_environment *kept;

    HASH_FIND(hh, jobs->environments, &name, sizeof name, kept);
    if (kept)
        HASH_DEL(jobs->environments, kept);
    free(kept);
    return true;
}

static bool on_ask_room(void *context, const struct message *message)
{
    (void)message;
    const struct daemon_jobs *jobs = context;
    int limit = (int)MIN(descriptors_given_limit()->rlim_max, INT_MAX);
    int spare =
        limit - DESCRIPTORS_OWN - DESCRIPTORS_PER_CHILD * tree_child_count(node_tree(jobs->node));
    json_t *head =
        json_pack("{si si}", "ranks", MAX(spare / DESCRIPTORS_PER_RANK, 1), "limit", limit);

    message_send(node_channel(jobs->node), CHANNEL_ROOT, MESSAGE_ROOM, memory_check(head), NULL);
    return true;
}

static void open_relay(struct daemon_job *job)
{
    job->relay = ipc_relay(shell_process_ipc(job->shell), job->channel);
    channel_handle(job->relay, MESSAGE_RANK_STREAMS, on_streams, job);
    channel_handle(job->relay, MESSAGE_RANK_SAYS, on_says, job);
    channel_handle(job->relay, MESSAGE_RANK_ENDED, on_rank_ended, job);
    channel_handle(job->relay, MESSAGE_RANKS_STARTED, on_ranks_started, job);
    channel_handle(job->relay, MESSAGE_RANKS_ENDED, on_ranks_ended, job);
    channel_handle(job->relay, MESSAGE_TOPOLOGY, on_topology, job);
    channel_handle(job->relay, MESSAGE_SHELL_CLEAN, on_shell_clean, job);
    channel_handle(job->relay, MESSAGE_SHELL_LEAVING, on_shell_leaving, job);
}

static bool on_start(void *context, const struct message *message)
{
    struct daemon_job *job = context;
    struct daemon_jobs *jobs = job->jobs;
    struct job_start start;

    if (job->stdio || !job_start_read(&start, message) || start.family == 0)
        return false;

    job->settings = start.settings;
    job->stdio = job_stdio_new(jobs->loop, job->channel, &job->settings.stdio);
    channel_handle(job->channel, MESSAGE_TERMINATE, on_terminate, job);
    channel_handle(job->channel, MESSAGE_ROLL_CALL, on_roll_call, job);
    channel_handle(job->channel, MESSAGE_INSPECT, on_inspect, job);
    channel_handle(job->channel, MESSAGE_RELEASE, on_release, job);
    complete_environment(jobs, &start);

    job->shell = shells_take(jobs->shells, start.family);
    if (job->shell) {
        open_relay(job);
        job_start_send(job->relay, CHANNEL_PEER, MESSAGE_START, &start, NULL);
    } else {
        fail(job, help_report("no-resources", HELP_ARGS("host", channel_name(job->channel), "what",
                                                        "a process", "cause", strerror(errno))));
        end_without_shell(job);
        give_part(job, MESSAGE_CLEAN);
    }
    return true;
}

static void on_opened(void *context, struct channel *channel)
{
    struct daemon_jobs *jobs = context;
    struct daemon_job *job = memory_new(1, sizeof *job);

    *job = (struct daemon_job){.jobs = jobs, .channel = channel};
    DL_APPEND(jobs->all, job);
    channel_handle(channel, MESSAGE_START, on_start, job);
}

/* ---- Ending ---- */

static void free_job(struct daemon_job *job)
{
    DL_DELETE(job->jobs->all, job);
    leave_shell(job, false);
    job_stdio_free(job->stdio);
    free(job);
}

static void on_closed(void *context, struct channel *closed)
{
    const struct daemon_jobs *jobs = context;
    struct daemon_job *job;

    DL_SEARCH_SCALAR(jobs->all, job, channel, closed);
    if (job)
        free_job(job);
    if (!jobs->all)
        jobs->emptied(jobs->context);
}

struct daemon_jobs *daemon_jobs_new(struct ev_loop *loop, struct node *node,
                                    struct first_shell first, void (*emptied)(void *context),
                                    void *context)
{
    struct daemon_jobs *jobs = memory_new(1, sizeof *jobs);

    *jobs =
        (struct daemon_jobs){.loop = loop, .node = node, .emptied = emptied, .context = context};
    jobs->shells =
        shells_new(loop, node, first, &(struct shells_events){on_shell_lost, on_shell_swept, jobs});
    tree_on_channel(
        node_tree(node),
        &(struct channel_events){.opened = on_opened, .closed = on_closed, .context = jobs});
    channel_handle(node_channel(node), MESSAGE_FORGET, on_forget, jobs);
    channel_handle(node_channel(node), MESSAGE_ASK_ROOM, on_ask_room, jobs);
    channel_handle(node_channel(node), MESSAGE_SURVEY, survey_answer, node_channel(node));
    return jobs;
}

double daemon_jobs_signal(struct daemon_jobs *jobs, int number)
{
    const struct daemon_job *job;
    double longest_s = 0;

    jobs->leaving = true;
    DL_FOREACH (jobs->all, job)
        longest_s = MAX(longest_s, job_grace_after(&job->settings, number) + LAST_OUTPUT_S);
    return shells_signal(jobs->shells, number) ? longest_s : 0;
}

void daemon_jobs_stop(struct daemon_jobs *jobs, void (*stopped)(void *context), void *context)
{
    struct daemon_job *job;
    struct daemon_job *next;

    DL_FOREACH_SAFE (jobs->all, job, next)
        free_job(job);
    shells_stop(jobs->shells, stopped, context);
}

void daemon_jobs_free(struct daemon_jobs *jobs)
{
    shells_free(jobs->shells);
    TABLE_CLEAR(jobs->environments, free);
    free(jobs);
}
