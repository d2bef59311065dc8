#include "runtime/overlay/loss.h"

#include <stdlib.h>
#include <string.h>

#include "runtime/util/memory.h"

#define LAST_LINE_OF_REPORT "\n  More: oob-info --explain "

/* A cause may quote the reports of liboob or oobd, and only the outer one should name a topic. */
static char *without_topics(const char *cause)
{
    char *text = memory_copy(cause);

    for (char *line = text; (line = strstr(line, LAST_LINE_OF_REPORT));) {
        const char *rest = strchrnul(line + 1, '\n');

        memmove(line, rest, strlen(rest) + 1);
    }
    return text;
}

static struct help_report *report(const struct loss *loss, const char *cause, const char *first,
                                  const char *host)
{
    const char *parent = loss->witness;

    switch (loss->reason) {
    case LOSS_START_FAILED:
        return help_report("daemon-start-failed", HELP_ARGS("host", host, "first", first, "cause",
                                                            cause, "parent", parent));
    case LOSS_START_STALLED:
        return help_report("daemon-start-stalled", HELP_ARGS("host", host, "first", first, "cause",
                                                             cause, "parent", parent));
    case LOSS_NO_RESOURCES:
        return help_report("daemon-no-resources",
                           HELP_ARGS("host", host, "cause", cause, "parent", parent));
    case LOSS_NO_PROGRAM:
        return help_report("daemon-missing", HELP_ARGS("host", host, "cause", cause));
    case LOSS_OTHER_VERSION:
        return help_report("daemon-version",
                           HELP_ARGS("host", host, "theirs", cause, "ours", PACKAGE_VERSION));
    case LOSS_NO_LINK:
        return help_report("daemon-no-link", HELP_ARGS("host", host, "cause", cause));
    case LOSS_UNREACHABLE:
        return help_report("daemon-unreachable", HELP_ARGS("host", host, "first", first, "cause",
                                                           cause, "parent", parent));
    case LOSS_SLURM_FAILED:
        return help_report("slurm-start-failed",
                           HELP_ARGS("host", host, "first", first, "cause", cause));
    case LOSS_CLAIMED_TWICE:
        return help_report("slurm-claimed-twice", HELP_ARGS("node", cause));
    case LOSS_SHELL:
        return help_report("shell-lost", HELP_ARGS("host", host, "cause", cause));
    case LOSS_CUT_OFF:
        return help_report("host-cut-off",
                           HELP_ARGS("host", host, "cause", cause, "parent", parent));
    case LOSS_GARBLED:
        return help_report("daemon-garbled", HELP_ARGS("host", host, "parent", parent));
    default:
        return help_report("daemon-lost", HELP_ARGS("host", host, "cause", cause));
    }
}

struct help_report *loss_report(const struct loss *loss, const char *first, const char *hosts)
{
    char *cause = without_topics(loss->cause);
    struct help_report *result = report(loss, cause, first, hosts);

    free(cause);
    return result;
}
