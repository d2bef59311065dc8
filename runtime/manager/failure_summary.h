/* What went wrong in one attempt at a job: the status that its cause gives, and one report for all
 * the failures that are alike.
 *
 * The first failure is taken for the cause, unless a likelier one follows at once. A dead host
 * makes ranks fail, and a dead rank makes others abort, but the news of each takes its own way. */
#ifndef RUNTIME_MANAGER_FAILURE_SUMMARY_H
#define RUNTIME_MANAGER_FAILURE_SUMMARY_H

#include "runtime/messages/fault.h"
#include "runtime/overlay/loss.h"

struct failure_summary;

struct failure_summary *failure_summary_new(void);
void failure_summary_free(struct failure_summary *summary);

/* These copy what they keep, and say whether the failure is the cause or is like it. The ranks of
 * `plan` are shown from `first_rank` on. */
bool failure_summary_add_fault(struct failure_summary *summary, const struct fault *fault,
                               const struct plan *plan, uint32_t first_rank, double now_s);
bool failure_summary_add_loss(struct failure_summary *summary, const struct loss *loss,
                              const char *host, double now_s);

/* A failure that the launcher itself saw. `text` is NULL if it goes without saying. */
void failure_summary_add_own(struct failure_summary *summary, int status, const char *text,
                             double now_s);
void failure_summary_add_signal(struct failure_summary *summary, int number, double now_s);

/* The grace period ran out on some process. */
void failure_summary_note_killed(struct failure_summary *summary);

/* The job is being ended, so nothing that comes from now on is its cause. */
void failure_summary_settle(struct failure_summary *summary);

/* Counts more `failed` ranks of a job that tolerates faults, and has had `all`. While any is left,
 * ranks that were killed by a signal and hosts that died give no status. */
void failure_summary_tolerate(struct failure_summary *summary, uint32_t failed, uint32_t all);

/* 0 while nothing has failed. */
int failure_summary_status(const struct failure_summary *summary);

/* `ranks` are those that it is about, if any. */
typedef void failure_report(void *context, const char *text, const uint32_t *ranks, size_t count);

/* Gives the report on the cause, or with `every` on all failures. Hosts that died or did not start
 * are always named. With `news`, gives only those on hosts that were lost after they had joined,
 * which are then not given again. */
void failure_summary_tell(struct failure_summary *summary, bool every, bool news,
                          failure_report *report, void *context);

#endif
