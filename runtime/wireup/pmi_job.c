#include "runtime/wireup/pmi_job.h"

#include <stdlib.h>
#include <string.h>

#include <sodium.h>

#include "runtime/util/memory.h"
#include "runtime/util/status.h"

#define EXIT_CODE_MASK 0xffU

void pmi_job_fail(struct pmi_job *job, int status, struct help_report *report)
{
    if (!job->failed) {
        job->failed = true;
        job->settings.failed(job->settings.context, status, report);
    }
    help_report_free(report);
}

const char *pmi_job_host(const struct pmi_job *job)
{
    return channel_name(job->settings.channel);
}

const struct app *pmi_job_app(const struct pmi_job *job, uint32_t rank)
{
    const struct plan *plan = job->settings.plan;
    return &plan->apps[rankmap_app(&plan->map, rank)];
}

bool pmi_job_is_local(const struct pmi_job *job, uint32_t rank)
{
    const struct rankmap *map = &job->settings.plan->map;
    return rank < map->size && (int)rankmap_host(map, rank) == channel_self(job->settings.channel);
}

struct pmi_rank *pmi_job_rank(const struct pmi_job *job, uint32_t rank)
{
    return &job->states[rankmap_local_rank(&job->settings.plan->map, rank)];
}

/* ---- A rank's life ---- */

void pmi_job_rank_reached(struct pmi_job *job, uint32_t rank, enum rank_progress progress)
{
    pmi_job_rank(job, rank)->progress = progress;
    fences_answer_roll_call(job->fences, rank);
}

void pmi_job_rank_needs_all(struct pmi_job *job, uint32_t rank)
{
    pmi_job_rank_reached(job, rank, RANK_CONNECTED);
    fences_await_roll_call(job->fences);
}

static struct help_report *describe_leaver(const struct pmi_job *job, uint32_t rank)
{
    const char *number = HELP_NUMBER(rank);
    const char *host = pmi_job_host(job);
    const char *program = pmi_job_app(job, rank)->arguments.items[0];

    switch (pmi_job_rank(job, rank)->progress) {
    case RANK_UNHEARD:
        return help_report("rank-left-before-init",
                           HELP_ARGS("rank", number, "host", host, "program", program));
    case RANK_FINALIZED:
        return help_report("rank-left-fence",
                           HELP_ARGS("rank", number, "host", host, "program", program));
    default:
        return help_report("rank-left-without-finalize",
                           HELP_ARGS("rank", number, "host", host, "program", program));
    }
}

/* That a failed rank is missed ends the job as an abort would, and must not pass for the cause. */
static void on_abandoned(void *context, uint32_t rank)
{
    struct pmi_job *job = context;
    struct pmi_rank *state = pmi_job_rank(job, rank);

    state->aborted |= state->state == PROCESS_FAILED;
    pmi_job_fail(job, STATUS_FAILED, describe_leaver(job, rank));
}

/* No MPI gets over a rank that never came, so that is not a death to be tolerated. */
static bool has_died(const struct pmi_job *job, uint32_t rank)
{
    enum rank_progress progress = pmi_job_rank(job, rank)->progress;
    return progress != RANK_UNHEARD && progress != RANK_FINALIZED;
}

/* On the control lane, so that the news that the whole job has ended cannot overtake it. */
void pmi_job_rank_ended(const struct pmi_job *job, uint32_t rank)
{
    if (has_died(job, rank) && (job->settings.fault_tolerant || job->has_relatives))
        channel_send(job->settings.channel, CHANNEL_ROOT,
                     &(struct message){.kind = WIREUP_DIED,
                                       .head = memory_check(json_pack("{si}", "rank", (int)rank))});
}

void pmi_job_rank_left(struct pmi_job *job, uint32_t rank)
{
    if (job->settings.fault_tolerant && has_died(job, rank)) {
        fences_excuse(job->fences, rank);
        return;
    }

    enum rank_progress progress = pmi_job_rank(job, rank)->progress;
    if (progress == RANK_CONNECTED && (job->settings.plan->map.size > 1 || job->has_relatives))
        on_abandoned(job, rank);
    fences_rank_left(job->fences, rank);
}

void pmi_job_abort(struct pmi_job *job, uint32_t rank, long code)
{
    int status = (int)((unsigned long)code & EXIT_CODE_MASK);
    pmi_job_rank(job, rank)->aborted = true;
    pmi_job_fail(
        job, status == 0 ? STATUS_FAILED : status,
        help_report("rank-aborted", HELP_ARGS("rank", HELP_NUMBER(rank), "host", pmi_job_host(job),
                                              "program", pmi_job_app(job, rank)->arguments.items[0],
                                              "code", HELP_NUMBER(code))));
}

/* ---- Messages from the root ---- */

static bool on_dead(void *context, const struct message *message)
{
    struct pmi_job *job = context;
    json_t *jobs;
    json_t *spans;
    const char *name;
    if (json_unpack(message->head, "{so ss so}", "jobs", &jobs, "job", &name, "ranks", &spans) != 0)
        return false;

    bool own = strcmp(name, job->name) == 0;
    struct rankset ranks;
    if (!job_name_is_valid(name) ||
        !rankset_from_json(&ranks, spans, own ? job->settings.plan->map.size : RANKS_MAX))
        return false;

    if (own)
        rankset_join(&job->dead, &ranks);
    if (job->events.dead)
        job->events.dead(job->events.context, jobs, name, &ranks);
    rankset_clear(&ranks);
    return true;
}

static bool on_ask_processes(void *context, const struct message *message)
{
    const struct pmi_job *job = context;
    json_int_t number;
    if (json_unpack(message->head, "{sI}", "number", &number) != 0)
        return false;

    struct fields table = {0};
    for (uint32_t local = 0; local < job->rank_count; local++) {
        fields_put_number(&table, job->ranks[local]);
        fields_put_number(&table, (uint32_t)job->states[local].process);
        fields_put_number(&table, job->states[local].state);
    }
    channel_gather(job->settings.channel, HELP_NUMBER(number), NULL, 0,
                   &(struct message){.kind = WIREUP_PROCESSES,
                                     .lane = LANE_WIREUP,
                                     .head = json_incref(message->head),
                                     .data = table.data,
                                     .size = table.size});
    free(table.data);
    return true;
}

/* ---- Making and freeing ---- */

static void on_waiting(void *context)
{
    const struct pmi_job *job = context;
    if (job->events.waiting)
        job->events.waiting(job->events.context);
}

static void learn_lineage(struct pmi_job *job, const struct wireup_settings *settings)
{
    job->has_relatives = settings->lineage_size > 0;
    if (!job->has_relatives) {
        job_name_make(job->name, settings->rank_key);
        memcpy(job->lineage.family, job->name, JOB_NAME_SIZE);
        return;
    }

    lineage_decode(&job->lineage, settings->lineage, settings->lineage_size);
    job_name_of_child(job->name, job->lineage.family, job->lineage.number);
}

struct pmi_job *pmi_job_new(const struct wireup_settings *settings,
                            const struct pmi_job_events *events)
{
    const struct rankmap *map = &settings->plan->map;
    struct channel *channel = settings->channel;
    struct pmi_job *job = memory_new(1, sizeof *job);
    *job = (struct pmi_job){.settings = *settings, .events = *events};
    job->settings.pmix_library = NULL;
    job->settings.lineage = NULL;

    learn_lineage(job, settings);
    job->ranks = rankmap_ranks(map, (uint32_t)channel_self(channel), &job->rank_count);
    job->states = memory_new(job->rank_count, sizeof *job->states);
    job->rpc = rpc_new(channel, WIREUP_RESPONSE, LANE_WIREUP);
    job->fences = fences_new(channel, map, &(struct fences_events){job, on_waiting, on_abandoned});
    if (settings->fault_tolerant)
        fences_keep_parts(job->fences);
    channel_handle(channel, WIREUP_DEAD, on_dead, job);
    channel_handle(channel, WIREUP_ASK_PROCESSES, on_ask_processes, job);
    return job;
}

void pmi_job_free(struct pmi_job *job)
{
    channel_handle(job->settings.channel, WIREUP_DEAD, NULL, NULL);
    channel_handle(job->settings.channel, WIREUP_ASK_PROCESSES, NULL, NULL);
    fences_free(job->fences);
    rpc_free(job->rpc);

    strv_clear(&job->lineage.puts);
    rankset_clear(&job->dead);
    free(job->states);
    free(job->ranks);
    sodium_memzero(job, sizeof *job);
    free(job);
}
