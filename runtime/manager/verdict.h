/* oobrun's account of what went wrong: the first failure's status, and one report for all the
 * failures that are alike. */
#ifndef RUNTIME_MANAGER_VERDICT_H
#define RUNTIME_MANAGER_VERDICT_H

#include <stdbool.h>

#include "runtime/messages/fault.h"
#include "runtime/overlay/loss.h"
#include "runtime/plan/plan.h"
#include "runtime/util/strv.h"

struct verdict;

/* The plan must outlive the verdict. */
struct verdict *verdict_new(const struct plan *plan);
void verdict_free(struct verdict *verdict);

/* These copy what they keep, and say whether the failure is the first or is like the first. */
bool verdict_add_fault(struct verdict *verdict, const struct fault *fault);
bool verdict_add_loss(struct verdict *verdict, const struct loss *loss);

/* A failure that oobrun itself saw. `report` is NULL if it goes without saying. */
void verdict_add_own(struct verdict *verdict, int status, const struct help_report *report);

/* 0 while nothing has failed. */
int verdict_status(const struct verdict *verdict);

bool verdict_all_lost(const struct verdict *verdict);

/* The texts on hosts that were lost after they had joined, for strv_clear(): those that
 * verdict_reports() would give at the end, and now will not. */
struct strv verdict_news(struct verdict *verdict, bool every);

/* The texts to show, for strv_clear(): on the first failure, or with `every` on all of them. A
 * daemon that died is always named, as the ranks that miss its own can be heard from sooner. */
struct strv verdict_reports(const struct verdict *verdict, bool every);

#endif
