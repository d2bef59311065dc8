/* Why a daemon is not part of the tree, and the report that says so. */
#ifndef RUNTIME_OVERLAY_LOSS_H
#define RUNTIME_OVERLAY_LOSS_H

#include <stdbool.h>

#include "help/help.h"

enum loss_reason {
    LOSS_START_FAILED,  /* ssh or its like failed */
    LOSS_START_STALLED, /* it neither failed nor ran the daemon in time */
    LOSS_NO_RESOURCES,  /* the witness could not make a process or a pipe */
    LOSS_NO_PROGRAM,    /* there is no oobd on the host */
    LOSS_OTHER_VERSION,
    LOSS_NO_LINK,     /* the daemon ran but could not open its endpoint */
    LOSS_UNREACHABLE, /* the daemon ran but could not reach its parent */
    LOSS_SLURM_FAILED,
    LOSS_CLAIMED_TWICE, /* the cause is the node whose place two daemons claimed */
    LOSS_DIED,          /* from here on, the daemon had joined */
    LOSS_SHELL,         /* it lives on, and only one job's shell there has ended */
    LOSS_CUT_OFF,       /* silent for the peer timeout */
    LOSS_GARBLED,       /* it sent a malformed message */
    LOSS_REASONS
};

struct loss {
    int host;
    enum loss_reason reason;
    const char *cause;   /* what was seen, such as ssh's own words */
    const char *witness; /* the host that saw it */
    bool signalled;      /* a job's shell there was told to end */
};

/* `hosts` names the host at fault, or several with the same fault as a folded list, and `first` the
 * one of them that the loss describes. */
struct help_report *loss_report(const struct loss *loss, const char *first, const char *hosts);

#endif
