#include "runtime/cmd/surveyor.h"

#include <stdlib.h>

#include "runtime/client/progress.h"
#include "runtime/messages/survey.h"
#include "runtime/util/memory.h"
#include "runtime/util/status.h"

struct inquiry {
    struct hostlist *hosts;
    struct help_report *error;
    bool answered;

    /* Of an instance that was started for it. */
    struct strv news;
    struct progress progress;
    ev_timer timeout;
};

static void on_answered(void *context, const char *lines, size_t size)
{
    struct inquiry *inquiry = context;

    inquiry->answered = true;
    inquiry->error = survey_read(lines, size, inquiry->hosts);
}

static void on_news(void *context, const char *text)
{
    strv_add(&((struct inquiry *)context)->news, text);
}

static void on_growth(void *context, int joined, int hosts)
{
    progress_show(&((struct inquiry *)context)->progress, joined, hosts);
}

static void on_timeout(struct ev_loop *loop, ev_timer *timer, int events)
{
    (void)loop, (void)events;
    *(bool *)timer->data = true;
}

/* Returns whether all have answered. A host that is lost is taken to be like another, and the job
 * then fares as any job with a lost host does. */
static bool fill_gaps(struct hostlist *hosts)
{
    struct host_shape like = {0};
    bool whole = true;

    for (enum level level = LEVEL_NONE; level < LEVELS; level++)
        like.objects[level] = 1;
    for (uint32_t i = hosts->count; i > 0; i--) {
        if (hosts->hosts[i - 1].shape.objects[LEVEL_NONE])
            like = hosts->hosts[i - 1].shape;
    }
    for (uint32_t i = 0; i < hosts->count; i++) {
        if (!hosts->hosts[i].shape.objects[LEVEL_NONE]) {
            hosts->hosts[i].shape = like;
            whole = false;
        }
    }
    return whole;
}

static void ask(struct surveyor *surveyor, struct inquiry *inquiry,
                const struct strv *gpu_variables)
{
    struct session *session = surveyor->instance->session;
    double timeout_s = surveyor->options->timeout_s;
    bool late = false;

    ev_now_update(surveyor->loop);
    ev_timer_init(&inquiry->timeout, on_timeout, timeout_s, 0);
    inquiry->timeout.data = &late;
    if (timeout_s > 0)
        ev_timer_start(surveyor->loop, &inquiry->timeout);

    session_survey(session, survey_question(gpu_variables), on_answered, inquiry);
    while (!inquiry->answered && !late && !session_is_over(session))
        ev_run(surveyor->loop, EVRUN_ONCE);
    ev_timer_stop(surveyor->loop, &inquiry->timeout);

    if (!inquiry->answered && late) {
        char *seconds = memory_format("%g", timeout_s);

        inquiry->error = help_report("job-timed-out", HELP_ARGS("seconds", seconds));
        free(seconds);
    } else if (!inquiry->answered) {
        inquiry->error = help_report("instance-lost", NULL);
    }
    if (inquiry->error)
        surveyor->status = late ? STATUS_TIMED_OUT : STATUS_LAUNCHER;
}

/* The job goes on to use the instance, unless a host was lost. Only a job that is there when a host
 * is lost can go on without it, or give its place to a spare, so such a job starts afresh. */
static void start_and_ask(struct surveyor *surveyor, struct inquiry *inquiry,
                          const struct strv *gpu_variables)
{
    struct instance *instance = surveyor->instance;
    struct plan everywhere = {.hosts = *inquiry->hosts, .pool = *inquiry->hosts};

    surveyor->status =
        instance_start(instance, surveyor->loop, surveyor->options, INSTANCE_ONE_JOB, &everywhere);
    surveyor->options->request.instance = NULL;
    if (surveyor->status != EXIT_SUCCESS) {
        inquiry->error = help_report("instance-lost", NULL);
        return;
    }

    progress_begin(&inquiry->progress);
    session_listen(
        instance->session,
        &(struct session_events){.news = on_news, .growth = on_growth, .context = inquiry});
    ask(surveyor, inquiry, gpu_variables);
    session_listen(instance->session, &(struct session_events){0});
    progress_end(&inquiry->progress);

    bool whole = fill_gaps(inquiry->hosts);

    for (size_t i = 0; (whole || inquiry->error) && i < inquiry->news.count; i++)
        help_print(inquiry->news.items[i]);
    strv_clear(&inquiry->news);
    if (!whole && !inquiry->error)
        instance_close(instance);
}

static bool survey(void *context, struct hostlist *hosts, const struct strv *gpu_variables,
                   struct help_report **error)
{
    struct surveyor *surveyor = context;
    struct inquiry inquiry = {.hosts = hosts};

    if (surveyor->instance->session) {
        ask(surveyor, &inquiry, gpu_variables);
        fill_gaps(hosts);
    } else {
        start_and_ask(surveyor, &inquiry, gpu_variables);
    }

    if (inquiry.error)
        *error = inquiry.error;
    return !inquiry.error;
}

void surveyor_offer(struct surveyor *surveyor)
{
    struct options *options = surveyor->options;

    /* A dry run starts nothing, but may ask daemons that stand already. */
    if (!options->dry_run || surveyor->instance->session) {
        options->request.survey = survey;
        options->request.survey_context = surveyor;
    }
}
