#include "oob/tools/ping/diagnosis.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "help/help.h"
#include "oob/tools/command.h"

static void report_silence(const struct probe *probe, const struct key_origin *key, double seconds)
{
    const char *target = probe->session->options->target;
    const char *age = key->is_new ? ", and was made just now" : "";
    const char *stale = strchr(target, '/') ? "An address is good only until the server that "
                                              "printed it ends; HOST:PORT also finds the next."
                                            : "";
    char waited[HELP_NUMBER_SIZE];
    char *routes;

    snprintf(waited, sizeof waited, "%.1f", seconds);
    switch (inquiry_conclude(probe->inquiry, &routes)) {
    case FINDING_NOT_SENT:
        help_show("ping-not-sent", HELP_ARGS("target", target, "routes", routes));
        break;
    case FINDING_UNREACHABLE:
        help_show("ping-host-down", HELP_ARGS("target", target, "routes", routes));
        break;
    case FINDING_PROHIBITED:
        help_show("ping-prohibited", HELP_ARGS("target", target, "routes", routes));
        break;
    case FINDING_CLOSED:
        help_show("ping-no-server", HELP_ARGS("target", target, "routes", routes, "stale", stale));
        break;
    case FINDING_IGNORED:
        help_show("ping-ignored", HELP_ARGS("target", target, "routes", routes, "file", key->path,
                                            "age", age, "stale", stale));
        break;
    case FINDING_WRONG_KEY:
        help_show("ping-key-refused",
                  HELP_ARGS("target", target, "routes", routes, "file", key->path, "age", age));
        break;
    case FINDING_SILENT:
        help_show("ping-no-answer", HELP_ARGS("target", target, "seconds", waited, "routes", routes,
                                              "file", key->path, "age", age, "stale", stale));
    }
    free(routes);
}

static int report_end(const struct probe *probe)
{
    const oob_event *end = probe->end;
    int status = end ? oob_event_status(end) : OOB_CLOSED;

    if (status == OOB_CLOSED)
        help_show("ping-server-left", HELP_ARGS("target", probe->session->options->target));
    else
        help_print(oob_error_text(oob_event_error(end)));
    return status == OOB_CLOSED || status == OOB_TIMED_OUT ? COMMAND_UNANSWERED : COMMAND_FAILED;
}

int diagnose(const struct probe *probe, const struct key_origin *key, uint64_t damaged,
             bool answered, double seconds)
{
    const char *target = probe->session->options->target;

    command_flush();
    if (damaged) {
        help_show("ping-damaged", HELP_ARGS("count", HELP_NUMBER(damaged), "target", target));
        return COMMAND_FAILED;
    }
    if (probe->ended)
        return report_end(probe);
    if (answered)
        return COMMAND_SUCCEEDED;

    if (probe->heard && !probe->session->interrupts)
        help_show("ping-not-served", HELP_ARGS("target", target));
    else
        report_silence(probe, key, seconds);
    return COMMAND_UNANSWERED;
}
