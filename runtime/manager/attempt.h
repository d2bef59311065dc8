/* What holds for all the worlds of a job's attempt: its failures, its ending, and what its client
 * is told. Nothing here frees a job or a world: the manager's next step does. */
#ifndef RUNTIME_MANAGER_ATTEMPT_H
#define RUNTIME_MANAGER_ATTEMPT_H

#include "runtime/manager/state.h"

/* Forgets the failures and the ending of the attempt before. */
void attempt_reset(struct job *job);

/* Has the next step look at the job. */
void attempt_touch(struct job *job);

/* Tells the client, with the job's number added to the head. Takes that reference, or NULL. */
void attempt_tell(const struct job *job, const char *kind, json_t *head, const char *text);
void attempt_tell_phase(const struct job *job, enum job_phase phase);
void attempt_notify(const struct job *job, const struct help_report *notice);

/* The reports on its failures: on lost hosts so far, or on all. The `last` ones wait for the end of
 * its output. */
void attempt_tell_news(struct job *job);
void attempt_tell_failures(struct job *job, bool last);

void attempt_call_roll(struct world *world);

void attempt_add_fault(struct world *world, const struct fault *fault);
void attempt_add_loss(struct job *job, const struct loss *loss, const char *host, uint32_t ranks);

/* Ends it for something that the launcher itself saw. `text` may be NULL. */
void attempt_fail(struct job *job, int status, const char *text);

/* A rank has ended, which fails a probation if there is one. */
void attempt_hear_interrupted(struct job *job);

/* `text` may be NULL. */
void attempt_obey(struct job *job, enum job_order order, int number, const char *text);

#endif
