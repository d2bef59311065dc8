/* All that passes between a launcher's two ends, rather than over liboob: bootstrap info on the
 * daemon's standard input, and on its standard error a note if it cannot join.
 *
 * Every version must keep two things, so that a mismatch can be told: the info is a line of JSON
 * with a "version", and a note is a line `oobd-failed WORD HOST CAUSE`. */
#ifndef RUNTIME_BOOTSTRAP_BOOTSTRAP_INFO_H
#define RUNTIME_BOOTSTRAP_BOOTSTRAP_INFO_H

#include <stdbool.h>

#include <jansson.h>

#include "runtime/overlay/loss.h"

#define BOOTSTRAP_KEY_SIZE 32

struct bootstrap_info {
    unsigned char key[BOOTSTRAP_KEY_SIZE];
    const char *address; /* of the node that launched the daemon */
    const char *host;    /* NULL under Slurm, where all share one line */
    int attempt;
    int timeout_ms;  /* for an answer from `address` */
    json_t *options; /* liboob's, by name */
    json_t *source;  /* of info that was read: holds all the above, and is the caller's */
};

/* One line, for free(). */
char *bootstrap_info_format(const struct bootstrap_info *info);

/* Waits for the line. On failure it has printed a report, or a note for the launching node. */
bool bootstrap_info_read(int descriptor, struct bootstrap_info *info);

/* Wipes the key, and frees `source`. */
void bootstrap_info_clear(struct bootstrap_info *info);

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
