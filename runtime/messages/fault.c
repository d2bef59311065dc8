#include "runtime/messages/fault.h"

#include <errno.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include "runtime/messages/job.h"
#include "runtime/util/memory.h"
#include "runtime/util/status.h"

void fault_send(struct channel *channel, const struct fault *fault)
{
    const char *text = fault->report.text;
    json_t *head = json_pack("{si si si sb ss*}", "kind", fault->kind, "code", fault->code, "rank",
                             fault->rank, "aborted", fault->aborted, "topic", fault->report.topic);
    channel_send(channel, CHANNEL_ROOT,
                 &(struct message){.kind = MESSAGE_FAULT,
                                   .head = memory_check(head),
                                   .data = text,
                                   .size = text ? strlen(text) + 1 : 0});
}

bool fault_read(struct fault *fault, const struct message *message, const struct plan *plan)
{
    int kind;
    *fault = (struct fault){.host = message->source,
                            .aborted = message_flag(message, "aborted"),
                            .report.text = message->data};
    if (json_unpack(message->head, "{si si si s?s}", "kind", &kind, "code", &fault->code, "rank",
                    &fault->rank, "topic", &fault->report.topic) < 0 ||
        kind < 0 || kind >= FAULT_KINDS || fault->code <= 0 || fault->code > UINT8_MAX ||
        (uint32_t)fault->host >= plan->names.count)
        return false;

    fault->kind = kind;
    if (kind == FAULT_HOST)
        return fault->report.topic && message->size > 0 &&
               fault->report.text[message->size - 1] == '\0';
    return (uint32_t)fault->rank < plan->map.size;
}

static bool is_not_found(const struct fault *fault)
{
    return fault->code == ENOENT || fault->code == ENOTDIR;
}

int fault_status(const struct fault *fault)
{
    switch (fault->kind) {
    case FAULT_KILLED:
        return STATUS_SIGNAL + fault->code;
    case FAULT_PROGRAM:
        return is_not_found(fault) ? STATUS_NOT_FOUND : STATUS_CANNOT_RUN;
    case FAULT_FOLDER:
    case FAULT_SPAWN:
        return STATUS_LAUNCHER;
    default:
        return fault->code;
    }
}

/* A path may have a blank in a folder's name, so only one in its last part counts. */
static bool is_shell_text(const char *program)
{
    return strpbrk(program, "|&;<>") || strchr(basename(program), ' ') ||
           strcspn(program, " ") < strcspn(program, "/");
}

struct help_report *fault_report(const struct fault *fault, const char *program, const char *folder,
                                 const char *ranks, const char *hosts)
{
    const char *code = HELP_NUMBER(fault->code);
    const char *cause =
        fault->kind == FAULT_KILLED ? strsignal(fault->code) : strerror(fault->code);

    switch (fault->kind) {
    case FAULT_EXITED:
        return help_report("rank-exited", HELP_ARGS("ranks", ranks, "host", hosts, "program",
                                                    program, "status", code));
    case FAULT_KILLED:
        return help_report("rank-killed", HELP_ARGS("ranks", ranks, "host", hosts, "program",
                                                    program, "signal", code, "cause", cause));
    case FAULT_PROGRAM:
        if (is_not_found(fault) && is_shell_text(program))
            return help_report("program-is-shell-text",
                               HELP_ARGS("ranks", ranks, "host", hosts, "program", program));
        if (is_not_found(fault))
            return help_report("program-not-found",
                               HELP_ARGS("ranks", ranks, "host", hosts, "program", program, "cause",
                                         cause, "folder", folder));
        return help_report("program-not-runnable", HELP_ARGS("ranks", ranks, "host", hosts,
                                                             "program", program, "cause", cause));
    case FAULT_FOLDER:
        return help_report("folder-unusable", HELP_ARGS("ranks", ranks, "host", hosts, "program",
                                                        program, "cause", cause, "folder", folder));
    default:
        return help_report("rank-not-started", HELP_ARGS("ranks", ranks, "host", hosts, "program",
                                                         program, "cause", cause));
    }
}

struct help_report *fault_signal_report(int number, bool killed)
{
    const char *outcome =
        killed ? "Some processes were still running after the grace period, and were killed. If "
                 "they need longer to save their work, raise --grace."
               : NULL;

    return help_report("job-interrupted", HELP_ARGS("signal", HELP_NUMBER(number), "cause",
                                                    strsignal(number), "killed", outcome));
}
