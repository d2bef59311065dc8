#include "oob/tools/ping/diagnosis.h"

#include <stdio.h>
#include <stdlib.h>

#include "help/help.h"
#include "oob/tools/command.h"
#include "oob/tools/document.h"
#include "oob/tools/ping/summary.h"

static void report_silence(const struct probe *probe, const struct key_origin *key, double seconds)
{
    json_t *routes = document_routes(probe->session->endpoint, probe->peer);
    char waited[HELP_NUMBER_SIZE];
    char *tried = NULL;
    size_t size;
    FILE *stream = command_need(open_memstream(&tried, &size));

    summary_write_routes(stream, routes);
    if (json_array_size(routes) == 0)
        fputs("nothing yet: the name is still being looked up", stream);
    fclose(stream);
    json_decref(routes);

    snprintf(waited, sizeof waited, "%.1f", seconds);
    help_show("ping-no-answer",
              HELP_ARGS("target", probe->session->options->target, "seconds", waited, "routes",
                        tried, "sent", HELP_NUMBER(session_counter(probe->session, "packets_sent")),
                        "received",
                        HELP_NUMBER(session_counter(probe->session, "packets_received")), "file",
                        key->path, "age", key->is_new ? ", but was made just now" : ""));
    free(tried);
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
