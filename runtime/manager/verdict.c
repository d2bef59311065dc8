#include "runtime/manager/verdict.h"

#include <stdlib.h>
#include <string.h>

#include <utlist.h>

#include "runtime/hosts/fold.h"
#include "runtime/util/memory.h"
#include "runtime/util/status.h"

struct numbers {
    uint32_t *items;
    size_t count;
};

enum origin {
    ORIGIN_RANK,
    ORIGIN_REPORT,
    ORIGIN_LOSS
};

/* Failures that are alike, told by the first of them. */
struct group {
    struct group *next;
    char *likeness; /* equal for those that are alike */
    enum origin origin;
    int status;
    bool told; /* and so closed to more */
    struct numbers hosts;
    char *text; /* a report, which may be NULL, or a loss's cause */

    struct fault fault;
    struct numbers ranks;

    enum loss_reason reason;
    char *witness;
    struct numbers hosts_below;
};

struct verdict {
    const struct plan *plan;
    struct group *groups;
    bool *lost; /* by host; NULL until one is */
    uint32_t lost_count;
};

static void add_number(struct numbers *numbers, int number)
{
    numbers->items = memory_grow(numbers->items, numbers->count, sizeof *numbers->items);
    numbers->items[numbers->count++] = (uint32_t)number;
}

struct verdict *verdict_new(const struct plan *plan)
{
    struct verdict *verdict = memory_new(1, sizeof *verdict);
    verdict->plan = plan;
    return verdict;
}

void verdict_free(struct verdict *verdict)
{
    struct group *group;
    struct group *next;
    LL_FOREACH_SAFE (verdict->groups, group, next) {
        free(group->likeness);
        free(group->hosts.items);
        free(group->text);
        free(group->ranks.items);
        free(group->witness);
        free(group->hosts_below.items);
        free(group);
    }
    free(verdict->lost);
    free(verdict);
}

/* ---- Taking note ---- */

/* Takes `likeness`. A new group starts as `first`, with a copy of `text`. */
static struct group *find_group(struct verdict *verdict, char *likeness, const struct group *first,
                                const char *text)
{
    struct group *group;
    LL_FOREACH (verdict->groups, group) {
        if (!group->told && strcmp(group->likeness, likeness) == 0) {
            free(likeness);
            return group;
        }
    }

    group = memory_new(1, sizeof *group);
    *group = *first;
    group->likeness = likeness;
    group->text = memory_copy(text);
    LL_APPEND(verdict->groups, group);
    return group;
}

static struct group *find_report(struct verdict *verdict, int status,
                                 const struct help_report *report)
{
    return find_group(verdict, memory_format("report %d %s", status, report ? report->topic : ""),
                      &(struct group){.origin = ORIGIN_REPORT, .status = status},
                      report ? report->text : NULL);
}

bool verdict_add_fault(struct verdict *verdict, const struct fault *fault)
{
    struct group *group;
    if (fault->kind == FAULT_HOST) {
        group = find_report(verdict, fault->code, &fault->report);
    } else {
        uint32_t app = rankmap_app(&verdict->plan->map, (uint32_t)fault->rank);
        const char *program = verdict->plan->apps[app].arguments.items[0];
        struct group first = {
            .origin = ORIGIN_RANK, .status = fault_status(fault), .fault = *fault};
        group =
            find_group(verdict, memory_format("rank %d %d %s", fault->kind, fault->code, program),
                       &first, NULL);
        add_number(&group->ranks, fault->rank);
    }

    add_number(&group->hosts, fault->host);
    return group == verdict->groups;
}

bool verdict_add_loss(struct verdict *verdict, const struct loss *loss)
{
    struct group first = {.origin = ORIGIN_LOSS, .status = STATUS_LAUNCHER, .reason = loss->reason};
    const char *version = loss->reason == LOSS_OTHER_VERSION ? loss->cause : "";
    struct group *group = find_group(verdict, memory_format("loss %d %s", loss->reason, version),
                                     &first, loss->cause);
    if (!group->witness)
        group->witness = memory_copy(loss->witness);

    if (!verdict->lost)
        verdict->lost = memory_new(verdict->plan->hosts.count, sizeof *verdict->lost);
    add_number(&group->hosts, loss->hosts.first);
    for (int host = loss->hosts.first; host < loss->hosts.first + loss->hosts.count; host++) {
        if (verdict->lost[host])
            continue;
        verdict->lost[host] = true;
        verdict->lost_count++;
        if (host != loss->hosts.first)
            add_number(&group->hosts_below, host);
    }
    return group == verdict->groups;
}

void verdict_add_own(struct verdict *verdict, int status, const struct help_report *report)
{
    find_report(verdict, status, report);
}

int verdict_status(const struct verdict *verdict)
{
    return verdict->groups ? verdict->groups->status : 0;
}

bool verdict_all_lost(const struct verdict *verdict)
{
    return verdict->lost_count == verdict->plan->hosts.count;
}

/* ---- Reporting ---- */

static char *fold_hosts(const struct plan *plan, const struct numbers *hosts)
{
    const char **names = memory_new(hosts->count + 1, sizeof *names);
    for (size_t i = 0; i < hosts->count; i++)
        names[i] = plan->hosts.hosts[hosts->items[i]].name;

    char *folded = fold_names(names, hosts->count);
    free((void *)names);
    return folded;
}

/* A daemon's own report names its host alone. The rest go above the last line, "More: ...". */
static char *name_all_hosts(const char *text, const char *hosts)
{
    const char *last = strrchr(text, '\n');
    int length = (int)(last ? (size_t)(last - text) : strlen(text));
    return memory_format("%.*s\n  The same happened on each of %s.%s", length, text, hosts,
                         text + length);
}

static char *describe(const struct plan *plan, const struct group *group, const char *hosts)
{
    if (group->origin == ORIGIN_REPORT)
        return group->hosts.count > 1 ? name_all_hosts(group->text, hosts)
                                      : memory_copy(group->text);

    char *others;
    struct help_report *report;
    if (group->origin == ORIGIN_RANK) {
        others = fold_numbers(group->ranks.items, group->ranks.count);
        report = fault_report(&group->fault, plan, group->ranks.count, others, hosts);
    } else {
        struct loss loss = {
            .reason = group->reason, .cause = group->text, .witness = group->witness};
        others = fold_hosts(plan, &group->hosts_below);
        report = loss_report(&loss, plan->hosts.hosts[group->hosts.items[0]].name, hosts, others);
    }

    char *text = memory_copy(report->text);
    help_report_free(report);
    free(others);
    return text;
}

static void add_report(struct strv *reports, const struct verdict *verdict,
                       const struct group *group, bool every)
{
    bool died = group->origin == ORIGIN_LOSS && group->reason == LOSS_DIED;
    bool silent = group->origin == ORIGIN_REPORT && !group->text;
    if (group->told || silent || !(every || died || group == verdict->groups))
        return;

    char *hosts = fold_hosts(verdict->plan, &group->hosts);
    strv_take(reports, describe(verdict->plan, group, hosts));
    free(hosts);
}

struct strv verdict_news(struct verdict *verdict, bool every)
{
    struct strv reports = {0};
    struct group *group;
    LL_FOREACH (verdict->groups, group) {
        if (group->origin == ORIGIN_LOSS && group->reason >= LOSS_DIED) {
            add_report(&reports, verdict, group, every);
            group->told = true;
        }
    }
    return reports;
}

struct strv verdict_reports(const struct verdict *verdict, bool every)
{
    struct strv reports = {0};
    const struct group *group;
    LL_FOREACH (verdict->groups, group)
        add_report(&reports, verdict, group, every);
    return reports;
}
