/* All that passes between a launcher's two ends, rather than over liboob: a ticket on the daemon's
 * standard input, and on its standard error a note if it cannot join.
 *
 * Every version must keep two things, so that a mismatch can be told: the ticket is a line of JSON
 * with a "version", and a note is a line `oobd-failed WORD HOST CAUSE`. */
#ifndef RUNTIME_BOOTSTRAP_TICKET_H
#define RUNTIME_BOOTSTRAP_TICKET_H

#include <stdbool.h>

#include <jansson.h>

#include "runtime/overlay/loss.h"

#define TICKET_KEY_SIZE 32

struct ticket {
    unsigned char key[TICKET_KEY_SIZE];
    const char *address; /* of the node that launched the daemon */
    const char *host;    /* NULL under Slurm, where all share one ticket */
    int attempt;
    int patience_ms; /* for an answer from `address` */
    json_t *options; /* liboob's, by name */
    json_t *source;  /* of a ticket that was read: holds all the above, and is the caller's */
};

/* One line, for free(). */
char *ticket_format(const struct ticket *ticket);

/* Waits for a ticket. On failure it has printed a report, or a note for the launching node. */
bool ticket_read(int descriptor, struct ticket *ticket);

struct note {
    const char *host;
    const char *cause;
    enum loss_reason reason;
};

void note_write(const struct note *note);

/* Finds a note in a line without its newline, which it cuts up for the note to point into. */
bool note_parse(char *line, struct note *note);

/* A shell script that runs "$0" under Slurm, and writes a note if that fails. */
extern const char note_slurm_script[];

#endif
