#include "runtime/manager/failure_summary.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>

#include <utlist.h>

#include "runtime/hosts/fold.h"
#include "runtime/messages/job.h"
#include "runtime/util/memory.h"
#include "runtime/util/status.h"

/* A cause is heard of no later than this after its consequence. */
#define CAUSE_DELAY_S 2.0

#define OTHER_CAUSES_MAX 16

/* Each is likelier to have caused those before it than the other way round. */
enum weight {
    WEIGHT_CONSEQUENCE, /* an abort, or a broken pipe */
    WEIGHT_FAILURE,
    WEIGHT_DEAD_HOST,
    WEIGHT_SIGNAL /* a batch system sends its TERM to the ranks and daemons too */
};

enum origin {
    ORIGIN_RANK,
    ORIGIN_REPORT,
    ORIGIN_LOSS,
    ORIGIN_SIGNAL
};

/* Failures that are alike, told by the first of them. */
struct group {
    struct group *prev, *next;
    char *likeness; /* equal for those that are alike */
    enum origin origin;
    enum weight weight;
    int status;
    bool told; /* and so closed to more */
    struct strv hosts;
    char *text; /* a report, which may be NULL; or a rank's program */

    struct fault fault;
    char *folder;
    uint32_t *ranks;
    size_t rank_count;

    enum loss_reason reason;
    bool signalled;
    struct strv causes; /* by host */
    char *witness;
};

struct failure_summary {
    struct group *groups; /* the cause first */
    double open_until_s;
    bool settled;
    bool killed;
    uint32_t failed_ranks;
    bool deaths_forgiven;
};

struct failure_summary *failure_summary_new(void)
{
    return memory_new(1, sizeof(struct failure_summary));
}

void failure_summary_free(struct failure_summary *summary)
{
    struct group *group;
    struct group *next;

    DL_FOREACH_SAFE (summary->groups, group, next) {
        free(group->likeness);
        strv_clear(&group->hosts);
        free(group->text);
        free(group->folder);
        free(group->ranks);
        strv_clear(&group->causes);
        free(group->witness);
        free(group);
    }
    free(summary);
}

/* ---- Taking note ---- */

/* Takes `likeness`. A new group starts as `first`, with a copy of its texts. */
static struct group *find_group(struct failure_summary *summary, char *likeness,
                                const struct group *first, double now_s)
{
    struct group *group;

    DL_FOREACH (summary->groups, group) {
        if (!group->told && strcmp(group->likeness, likeness) == 0) {
            free(likeness);
            return group;
        }
    }

    group = memory_new(1, sizeof *group);
    *group = *first;
    group->likeness = likeness;
    group->text = memory_copy(first->text);
    group->folder = memory_copy(first->folder);
    group->witness = memory_copy(first->witness);

    if (!summary->groups)
        summary->open_until_s = now_s + CAUSE_DELAY_S;
    if (summary->groups && !summary->settled && now_s <= summary->open_until_s &&
        group->weight > summary->groups->weight)
        DL_PREPEND(summary->groups, group);
    else
        DL_APPEND(summary->groups, group);
    return group;
}

static struct group *find_rank_group(struct failure_summary *summary, const struct fault *fault,
                                     const struct plan *plan, double now_s)
{
    const struct app *app = &plan->apps[rankmap_app(&plan->map, (uint32_t)fault->rank)];
    bool broken_pipe = fault->kind == FAULT_KILLED && fault->code == SIGPIPE;
    struct group first = {.origin = ORIGIN_RANK,
                          .weight =
                              fault->aborted || broken_pipe ? WEIGHT_CONSEQUENCE : WEIGHT_FAILURE,
                          .status = fault_status(fault),
                          .text = app->arguments.items[0],
                          .fault = *fault,
                          .folder = app->folder};

    return find_group(
        summary,
        memory_format("rank %d %d %d %s", first.weight, fault->kind, fault->code, first.text),
        &first, now_s);
}

bool failure_summary_add_fault(struct failure_summary *summary, const struct fault *fault,
                               const struct plan *plan, uint32_t first_rank, double now_s)
{
    char host[HOST_NAME_SIZE];
    struct group *group;

    if (fault->kind == FAULT_HOST) {
        struct group first = {.origin = ORIGIN_REPORT,
                              .weight = fault->aborted ? WEIGHT_CONSEQUENCE : WEIGHT_FAILURE,
                              .status = fault->code,
                              .text = (char *)fault->report.text};

        group = find_group(summary, memory_format("report %d %s", fault->code, fault->report.topic),
                           &first, now_s);
    } else {
        group = find_rank_group(summary, fault, plan, now_s);
        group->ranks = memory_grow(group->ranks, group->rank_count, sizeof *group->ranks);
        group->ranks[group->rank_count++] = first_rank + (uint32_t)fault->rank;
    }

    hostnames_get(&plan->names, (uint32_t)fault->host, host);
    if (group->hosts.count == 0 || strcmp(group->hosts.items[group->hosts.count - 1], host) != 0)
        strv_add(&group->hosts, host);
    return group == summary->groups;
}

bool failure_summary_add_loss(struct failure_summary *summary, const struct loss *loss,
                              const char *host, double now_s)
{
    struct group first = {.origin = ORIGIN_LOSS,
                          .weight = loss->reason >= LOSS_DIED ? WEIGHT_DEAD_HOST : WEIGHT_FAILURE,
                          .status = STATUS_LAUNCHER,
                          .reason = loss->reason,
                          .signalled = loss->signalled,
                          .witness = (char *)loss->witness};
    const char *version = loss->reason == LOSS_OTHER_VERSION ? loss->cause : "";
    struct group *group =
        find_group(summary, memory_format("loss %d %d %s", loss->reason, loss->signalled, version),
                   &first, now_s);

    strv_add(&group->hosts, host);
    strv_add(&group->causes, loss->cause);
    return group == summary->groups;
}

void failure_summary_add_own(struct failure_summary *summary, int status, const char *text,
                             double now_s)
{
    struct group first = {
        .origin = ORIGIN_REPORT, .weight = WEIGHT_FAILURE, .status = status, .text = (char *)text};

    find_group(summary, memory_format("own %d", status), &first, now_s);
}

void failure_summary_add_signal(struct failure_summary *summary, int number, double now_s)
{
    struct group first = {
        .origin = ORIGIN_SIGNAL, .weight = WEIGHT_SIGNAL, .status = STATUS_SIGNAL + number};

    find_group(summary, memory_copy("signal"), &first, now_s);
}

void failure_summary_note_killed(struct failure_summary *summary)
{
    summary->killed = true;
}

void failure_summary_settle(struct failure_summary *summary)
{
    summary->settled = true;
}

void failure_summary_tolerate(struct failure_summary *summary, uint32_t failed, uint32_t all)
{
    summary->failed_ranks += failed;
    summary->deaths_forgiven = summary->failed_ranks < all;
}

static bool is_death(const struct group *group)
{
    if (group->origin == ORIGIN_LOSS)
        return group->reason >= LOSS_DIED;
    return group->origin == ORIGIN_RANK && group->fault.kind == FAULT_KILLED &&
           !group->fault.aborted;
}

int failure_summary_status(const struct failure_summary *summary)
{
    const struct group *group = summary->groups;

    while (group && summary->deaths_forgiven && is_death(group))
        group = group->next;
    return group ? group->status : 0;
}

/* ---- Reporting ---- */

static char *take_text(struct help_report *report)
{
    char *text = memory_copy(report->text);

    help_report_free(report);
    return text;
}

/* Takes both. The lines go above the report's last, "More: ...". */
static char *add_lines(char *text, char *lines)
{
    const char *last = strrchr(text, '\n');
    int length = (int)(last ? (size_t)(last - text) : strlen(text));
    char *longer = memory_format("%.*s%s%s", length, text, lines, text + length);

    free(text);
    free(lines);
    return longer;
}

/* Whether two causes differ in nothing but the name of the host that each is about. */
static bool causes_agree(const struct group *group, size_t one, size_t other)
{
    const char *left = group->causes.items[one];
    const char *right = group->causes.items[other];
    size_t left_name = strlen(group->hosts.items[one]);
    size_t right_name = strlen(group->hosts.items[other]);

    while (*left || *right) {
        bool named = strncmp(left, group->hosts.items[one], left_name) == 0 &&
                     strncmp(right, group->hosts.items[other], right_name) == 0;

        if (!named && *left != *right)
            return false;
        left += named ? left_name : 1;
        right += named ? right_name : 1;
    }
    return true;
}

/* Marks the hosts whose cause is that of `first`, and folds their names. */
static char *take_hosts_like(const struct group *group, size_t first, bool *taken)
{
    const char **names = memory_new(group->hosts.count, sizeof *names);
    size_t count = 0;

    for (size_t i = first; i < group->hosts.count; i++) {
        if (!taken[i] && causes_agree(group, first, i)) {
            taken[i] = true;
            names[count++] = group->hosts.items[i];
        }
    }

    char *folded = fold_names(names, count);

    free(names);
    return folded;
}

/* The report quotes the first host's cause. Each other cause gets a line, with its last words. */
static char *describe_loss(const struct group *group, const char *hosts)
{
    struct loss loss = {
        .reason = group->reason, .cause = group->causes.items[0], .witness = group->witness};
    char *text = take_text(loss_report(&loss, group->hosts.items[0], hosts));
    bool *taken = memory_new(group->hosts.count, sizeof *taken);
    int shown = 0;

    free(take_hosts_like(group, 0, taken));
    for (size_t i = 1; i < group->hosts.count && shown < OTHER_CAUSES_MAX; i++) {
        if (taken[i])
            continue;

        const char *whole = group->causes.items[i];
        const char *newline = group->reason == LOSS_START_FAILED ? strrchr(whole, '\n') : NULL;
        const char *line = newline ? newline + 1 : whole;
        char *cause = memory_check(help_escape(line, strcspn(line, "\n")));
        char *names = take_hosts_like(group, i, taken);

        text = add_lines(text, memory_format("\n  On %s: %s", names, cause));
        free(names);
        free(cause);
        shown++;
    }
    free(taken);
    return text;
}

static char *describe(const struct failure_summary *summary, const struct group *group)
{
    if (group->origin == ORIGIN_SIGNAL)
        return take_text(fault_signal_report(group->status - STATUS_SIGNAL, summary->killed));
    if (group->origin == ORIGIN_REPORT && group->hosts.count <= 1)
        return memory_copy(group->text);

    char *hosts = fold_names((const char *const *)group->hosts.items, group->hosts.count);
    char *text;

    if (group->origin == ORIGIN_REPORT) {
        text = add_lines(memory_copy(group->text),
                         memory_format("\n  The same happened on each of %s.", hosts));
    } else if (group->origin == ORIGIN_LOSS) {
        text = describe_loss(group, hosts);
    } else {
        char *numbers = fold_numbers(group->ranks, group->rank_count);
        char *ranks = memory_format("%s %s", group->rank_count == 1 ? "rank" : "ranks", numbers);

        text = take_text(fault_report(&group->fault, group->text, group->folder, ranks, hosts));
        free(ranks);
        free(numbers);
    }
    free(hosts);
    return text;
}

void failure_summary_tell(struct failure_summary *summary, bool every, bool news,
                          failure_report *report, void *context)
{
    struct group *group;

    DL_FOREACH (summary->groups, group) {
        bool lost = group->origin == ORIGIN_LOSS;
        bool wanted = every || group == summary->groups || (lost && group->reason <= LOSS_SHELL);

        if (group->told || (news && !(lost && group->reason >= LOSS_DIED)))
            continue;

        /* A batch system's TERM may reach the shells before it reaches us. */
        bool explained = group->signalled && summary->groups->origin == ORIGIN_SIGNAL;
        char *text = wanted && !explained ? describe(summary, group) : NULL;

        if (text)
            report(context, text, group->ranks, group->rank_count);
        free(text);
        group->told = true;
    }
}
