/* A client's connection to the root of an instance: its jobs, its questions, and for the client
 * that started the instance, news of that. */
#ifndef RUNTIME_CLIENT_SESSION_H
#define RUNTIME_CLIENT_SESSION_H

#include <ev.h>

#include "runtime/messages/session.h"
#include "runtime/plan/plan.h"

struct session;
struct session_job;

/* Any of these may be NULL. None may free the session. */
struct session_events {
    /* The root has gone without a word. Every job has had its `ended` first, with status 125. */
    void (*lost)(void *context);

    /* The rest come only to the client that started the instance. */
    void (*news)(void *context, const char *text); /* a report that concerns no one job */
    void (*growth)(void *context, int joined, int hosts);
    void (*ready)(void *context, uint32_t lost_hosts); /* every daemon has joined or is lost */

    /* The daemons have exited, and this is the last call. Every job has ended before it. Without
     * liboob's counters, the instance never began, and the root has printed why. */
    void (*stopped)(void *context, json_t *counters);

    void *context;
};

/* Takes over a connected socket. */
struct session *session_new(struct ev_loop *loop, int socket);

/* Kills its jobs; and stops the instance, if we started it. Accepts NULL. */
void session_free(struct session *session);

/* Call it before the loop runs again. */
void session_listen(struct session *session, const struct session_events *events);

/* Writes what has been queued without waiting for the loop, as before this process stops itself. */
void session_flush(struct session *session);

/* ---- The instance ---- */

/* Learns the hosts of an instance that another process started, and runs the loop meanwhile. False
 * with a report. */
bool session_greet(struct session *session, struct help_report **error);

/* For an instance that we started with these hosts, which the session takes over. Its daemons begin
 * to start now. */
void session_own(struct session *session, struct hostlist *hosts);

bool session_is_owner(const struct session *session);

/* Whether `stopped` or `lost` has come. */
bool session_is_over(const struct session *session);

/* Hosts are numbered by this list. One that is lost has no slots. */
struct hostlist *session_hosts(struct session *session);

/* After session_greet(): an object with the options and "limits" that the instance began with. */
json_t *session_options(const struct session *session);

/* The owner's: stops the instance once no other client has been there for `quiet_s`, and no job. */
void session_stop(struct session *session, double quiet_s);

/* The owner's: ends every job as if its client had got that signal, and admits no more. */
void session_cancel(struct session *session, int number);

/* ---- Jobs ---- */

struct submission {
    struct plan *plan; /* the `forwarded` of the first serves for all of a session's jobs */
    const struct job_settings *settings;
    const struct job_wish *wish;
    const char *pmix_library; /* or NULL */
    bool many;                /* more jobs will follow, so the daemons keep the environment */
};

struct job_outcome {
    int status;
    bool host_lost;        /* one of its hosts was */
    struct host_set hosts; /* where it ran last; none if it never did */
};

/* Any but the last may be NULL. Pointers live until the call returns, unless said otherwise. */
struct session_job_events {
    /* A world has started: an attempt at the job, with `first_rank` 0, or one that it spawned. Set
     * the handlers for its output now. The channel and the plan, which says where it runs, last
     * until `detached` returns. */
    void (*attached)(void *context, struct channel *channel, const struct plan *plan,
                     uint32_t first_rank);
    void (*detached)(void *context, struct channel *channel);
    void (*host_lost)(void *context, struct channel *channel, int host);

    /* `ranks` are some of those that it is about. The `last` ones come just before `ended`, and
     * belong after the job's output. */
    void (*report)(void *context, const char *text, const uint32_t *ranks, size_t count, bool last);

    void (*phase)(void *context, enum job_phase phase); /* if the settings say `timed` */

    /* The ranks have been told to end, and get KILL in `grace_s`. If it is not `cancelled`, the job
     * may yet be started again. */
    void (*ending)(void *context, double grace_s, bool cancelled);

    /* The job is freed when this returns. */
    void (*ended)(void *context, const struct job_outcome *outcome);
};

/* `events` must outlive the job. The submission need not. */
struct session_job *session_submit(struct session *session, const struct submission *submission,
                                   const struct session_job_events *events, void *context);

/* `text` is a report, or NULL. */
void session_order(struct session_job *job, enum job_order order, int number, const char *text);

/* ---- Questions, one at a time ---- */

/* `jobs` is the array of `oob jobs --json`. */
void session_list(struct session *session, void (*listed)(void *context, json_t *jobs),
                  void *context);

/* `lines` are those of the gather, from all the job's worlds. There are none if it is not running.
 */
typedef void session_answered(void *context, const char *lines, size_t size);

/* Asks the hosts of a job for MESSAGE_PROCESSES or MESSAGE_STACKS: of ours, or if that is NULL, of
 * the one with that id. */
void session_ask(struct session *session, const struct session_job *own, json_int_t id,
                 const char *what, session_answered *answered, void *context);

/* Asks the instance's daemons a survey_question(), whose reference it takes. */
void session_survey(struct session *session, json_t *question, session_answered *answered,
                    void *context);

#endif
