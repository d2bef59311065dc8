/* A job's life in the manager: queued, running one attempt after another, and ended. */
#ifndef RUNTIME_MANAGER_JOB_H
#define RUNTIME_MANAGER_JOB_H

#include "runtime/manager/state.h"

/* Queues the job of a MESSAGE_SUBMIT, or refuses it if it can never run. False if the message is
 * malformed. */
bool job_submit(struct client *client, const struct message *message);

/* Starts a queued job if it fits now. */
bool job_try_start(struct job *job);

/* Refuses a queued job if it can no longer run, now that a host is lost. */
void job_review(struct job *job);

/* Its client has gone: kills it, and drops its output. */
void job_abandon(struct job *job);

/* Does what is due, and may free the job. Otherwise gives the time of its next step, or 0. */
double job_step(struct job *job);

/* At any stage, without a word to its client. */
void job_free(struct job *job);

/* The daemons are told when the last reference has gone. Accepts NULL. */
void environment_release(struct manager *manager, struct environment *environment);

#endif
