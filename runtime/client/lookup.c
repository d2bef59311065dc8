#include "runtime/client/lookup.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "runtime/ipc/listener.h"
#include "runtime/messages/lines.h"
#include "runtime/util/memory.h"

/* A root answers at once, unless it is stopped. A host may have thousands of stacks to read. */
#define ROOT_TIMEOUT_S 5.0
#define HOSTS_TIMEOUT_S 30.0

struct lookup {
    struct ev_loop *loop;
    struct session *session;
    json_t *answer;
};

static bool connect_to(struct lookup *lookup, const char *path)
{
    pid_t root;
    int socket = listener_connect(path, &root);

    /* Both of its processes were killed. */
    if (socket < 0 && errno == ECONNREFUSED)
        listener_remove(path);

    /* Jobs are named by process ids, which mean nothing outside their PID namespace. */
    if (socket >= 0 && root == 0)
        close(socket);
    else if (socket >= 0)
        lookup->session = session_new(lookup->loop, socket);
    return lookup->session != NULL;
}

static void on_overdue(struct ev_loop *loop, ev_timer *timer, int events)
{
    (void)loop, (void)timer, (void)events;
}

static json_t *await_answer(struct lookup *lookup, double timeout_s)
{
    ev_timer deadline;

    ev_now_update(lookup->loop);
    ev_timer_init(&deadline, on_overdue, timeout_s, 0);
    ev_timer_start(lookup->loop, &deadline);
    while (!lookup->answer && !session_is_over(lookup->session) && ev_is_active(&deadline))
        ev_run(lookup->loop, EVRUN_ONCE);
    ev_timer_stop(lookup->loop, &deadline);
    session_free(lookup->session);
    return lookup->answer;
}

static void on_listed(void *context, json_t *jobs)
{
    ((struct lookup *)context)->answer = json_incref(jobs);
}

static void add_jobs(json_t *all, struct ev_loop *loop, const char *path)
{
    struct lookup lookup = {.loop = loop};
    size_t index;
    json_t *job;

    if (!connect_to(&lookup, path))
        return;

    session_list(lookup.session, on_listed, &lookup);
    await_answer(&lookup, ROOT_TIMEOUT_S);
    json_array_foreach (lookup.answer, index, job) {
        if (json_object_set_new(job, "instance", json_string(path)) == 0 &&
            json_array_append(all, job))
            memory_exhausted();
    }
    json_decref(lookup.answer);
}

json_t *lookup_jobs(struct ev_loop *loop, const char *only)
{
    json_t *all = memory_check(json_array());
    struct strv paths = listener_list();

    for (size_t i = 0; i < paths.count; i++) {
        if (!only || strcmp(only, paths.items[i]) == 0)
            add_jobs(all, loop, paths.items[i]);
    }
    strv_clear(&paths);
    return all;
}

static json_int_t id_of(const json_t *job)
{
    return json_integer_value(json_object_get(job, "id"));
}

json_t *lookup_choose(json_t *jobs, const char *id, struct help_report **error)
{
    size_t index;
    json_t *job;

    if (!id && json_array_size(jobs) == 1)
        return json_array_get(jobs, 0);

    json_array_foreach (jobs, index, job) {
        if (id && strcmp(id, HELP_NUMBER(id_of(job))) == 0)
            return job;
    }

    if (id)
        *error = help_report("job-unknown", HELP_ARGS("id", id));
    else if (json_array_size(jobs) == 0)
        *error = help_report("no-jobs", NULL);
    else
        *error =
            help_report("job-ambiguous", HELP_ARGS("count", HELP_NUMBER(json_array_size(jobs))));
    return NULL;
}

static void on_answered(void *context, const char *lines, size_t size)
{
    ((struct lookup *)context)->answer = message_read_lines(lines, size);
}

json_t *lookup_ask(struct ev_loop *loop, json_t *job, const char *what, struct help_report **error)
{
    struct lookup lookup = {.loop = loop};

    if (connect_to(&lookup, json_string_value(json_object_get(job, "instance")))) {
        session_ask(lookup.session, NULL, id_of(job), what, on_answered, &lookup);
        await_answer(&lookup, HOSTS_TIMEOUT_S);
    }
    if (!lookup.answer)
        *error = help_report("job-silent", HELP_ARGS("id", HELP_NUMBER(id_of(job))));
    return lookup.answer;
}
