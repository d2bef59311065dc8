#include "runtime/client/each/tally.h"

#include <inttypes.h>
#include <stdlib.h>

#include "runtime/util/memory.h"

#define FAILURES_LISTED_MAX 20

void tally_add(struct tally *tally, const struct task_command *command, int status)
{
    if (status == 0) {
        tally->succeeded++;
        return;
    }

    if (tally->failed++ == 0)
        tally->first_status = status;
    if (tally->failures.count < FAILURES_LISTED_MAX) {
        char *shown = task_command_show(command);
        strv_take(&tally->failures,
                  memory_format("task %" PRIu64 ", status %d: %s", command->number, status, shown));
        free(shown);
    }
}

char *tally_progress(const struct tally *tally, uint64_t running, uint64_t total)
{
    return memory_format("%" PRIu64 "%s%s done, %" PRIu64 " failed, %" PRIu64 " running",
                         tally->succeeded + tally->failed, total ? " of " : "",
                         total ? HELP_NUMBER(total) : "", tally->failed, running);
}

const char *tally_advice(bool logged)
{
    return logged
               ? "To run only the tasks that have not succeeded, run it again with --resume."
               : "With --joblog FILE --resume, a second run leaves out the tasks that succeeded.";
}

struct help_report *tally_summary(const struct tally *tally, bool halted, bool logged)
{
    if (tally->failed == 0)
        return NULL;

    char *list;
    size_t size;
    FILE *stream = memory_check(open_memstream(&list, &size));
    for (size_t i = 0; i < tally->failures.count; i++)
        fprintf(stream, "%s%s", i ? "\n" : "", tally->failures.items[i]);
    if (tally->failed > tally->failures.count)
        fprintf(stream, "\nand %" PRIu64 " more", tally->failed - tally->failures.count);
    memory_close(stream);

    struct help_report *report = help_report(
        "tasks-failed", HELP_ARGS("failed", HELP_NUMBER(tally->failed), "total",
                                  HELP_NUMBER(tally->failed + tally->succeeded), "list", list,
                                  "others", halted ? "The remaining tasks were not run." : "",
                                  "advice", tally_advice(logged)));
    free(list);
    return report;
}

void tally_clear(struct tally *tally)
{
    strv_clear(&tally->failures);
    *tally = (struct tally){0};
}
