/* One thing that went wrong on one host, as a shell tells the manager of it. */
#ifndef RUNTIME_MESSAGES_FAULT_H
#define RUNTIME_MESSAGES_FAULT_H

#include <stdbool.h>

#include "help/help.h"
#include "runtime/overlay/channel.h"
#include "runtime/plan/plan.h"

/* Each with what its code is. */
enum fault_kind {
    FAULT_EXITED,  /* the rank's exit status */
    FAULT_KILLED,  /* the signal */
    FAULT_PROGRAM, /* the errno of finding or executing it */
    FAULT_FOLDER,  /* the errno of entering it */
    FAULT_SPAWN,   /* the errno of making the process */
    FAULT_HOST,    /* the status to end with. It has a report and no rank, and ends any job. */
    FAULT_KINDS
};

struct fault {
    enum fault_kind kind;
    int code;
    int rank;
    int host;
    bool aborted;              /* it follows from an abort, of this rank or on this host */
    struct help_report report; /* FAULT_HOST only */
};

/* From a host, which need not fill in the host. */
void fault_send(struct channel *channel, const struct fault *fault);

/* False if the message is malformed. The report's texts live as long as the message. */
bool fault_read(struct fault *fault, const struct message *message, const struct plan *plan);

int fault_status(const struct fault *fault);

/* The report on a rank's fault. `ranks`, as in "ranks 0-3", and `hosts` say who else had it. */
struct help_report *fault_report(const struct fault *fault, const char *program, const char *folder,
                                 const char *ranks, const char *hosts);

/* The report on a job that a signal to its client has ended, and whether anything had to be killed.
 */
struct help_report *fault_signal_report(int number, bool killed);

#endif
