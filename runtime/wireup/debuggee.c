#include "runtime/wireup/debuggee.h"

#include <signal.h>
#include <stdlib.h>

#include "runtime/messages/debugger.h"
#include "runtime/util/memory.h"

/* The file that a rank runs, for free(); or its name as typed, if it has ended. */
static char *program_of(const struct pmi_job *job, uint32_t local)
{
    char *link = memory_format("/proc/%d/exe", (int)job->states[local].process);
    char *path = job->states[local].state == PROCESS_RUNNING ? realpath(link, NULL) : NULL;
    free(link);
    return path ? path : memory_copy(pmi_job_app(job, job->ranks[local])->arguments.items[0]);
}

static void answer_when_ready(struct debuggee *debuggee)
{
    const struct pmi_job *job = debuggee->job;
    if (!debuggee->asked || debuggee->started < job->rank_count)
        return;

    struct fields table = {0};
    for (uint32_t local = 0; local < job->rank_count; local++) {
        char *program = program_of(job, local);
        fields_put_number(&table, job->ranks[local]);
        fields_put_number(&table, (uint32_t)job->states[local].process);
        fields_put_text(&table, pmi_job_host(job));
        fields_put_text(&table, program);
        free(program);
    }

    debuggee->asked = false;
    channel_gather(job->settings.channel, "", NULL, 0,
                   &(struct message){.kind = MESSAGE_PROCESS_TABLE,
                                     .lane = LANE_WIREUP,
                                     .data = table.data,
                                     .size = table.size});
    free(table.data);
}

void debuggee_count_rank(struct debuggee *debuggee)
{
    debuggee->started++;
    answer_when_ready(debuggee);
}

static bool on_ask(void *context, const struct message *message)
{
    (void)message;
    struct debuggee *debuggee = context;
    debuggee->asked = true;
    answer_when_ready(debuggee);
    return true;
}

static bool on_release(void *context, const struct message *message)
{
    (void)message;
    const struct pmi_job *job = ((struct debuggee *)context)->job;
    for (uint32_t local = 0; local < job->rank_count; local++)
        if (job->states[local].state == PROCESS_RUNNING)
            (void)kill(job->states[local].process, SIGCONT);
    return true;
}

void debuggee_init(struct debuggee *debuggee, const struct pmi_job *job)
{
    *debuggee = (struct debuggee){.job = job};
    channel_handle(job->settings.channel, MESSAGE_ASK_PROCESS_TABLE, on_ask, debuggee);
    channel_handle(job->settings.channel, MESSAGE_RELEASE_RANKS, on_release, debuggee);
}

void debuggee_clear(struct debuggee *debuggee)
{
    channel_handle(debuggee->job->settings.channel, MESSAGE_ASK_PROCESS_TABLE, NULL, NULL);
    channel_handle(debuggee->job->settings.channel, MESSAGE_RELEASE_RANKS, NULL, NULL);
}
