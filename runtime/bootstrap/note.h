/* What a daemon tells the node that launched it on standard error, a line at a time:
 *
 *     oobd-failed WORD HOST CAUSE    it cannot join
 *     oobd-claim HOST PUBLIC-KEY     under Slurm: it wants this node's place (key_exchange.h)
 *     oobd-exit STATUS               its last words
 *
 * Every version must keep the first, so that a mismatch of versions can be told. The parsers take a
 * line without its newline, and may cut it up for their results to point into. */
#ifndef RUNTIME_BOOTSTRAP_NOTE_H
#define RUNTIME_BOOTSTRAP_NOTE_H

#include <stdbool.h>

#include "runtime/overlay/loss.h"

#define PUBLIC_KEY_SIZE 32

struct note {
    const char *host;
    const char *cause;
    enum loss_reason reason;
};

void note_write(const struct note *note);
bool note_parse(char *line, struct note *note);

struct claim {
    const char *host;
    unsigned char public_key[PUBLIC_KEY_SIZE];
};

void note_write_claim(const struct claim *claim);
bool note_parse_claim(char *line, struct claim *claim);

void note_write_exit(int status);
bool note_parse_exit(const char *line, int *status);

/* A shell script that runs "$0" under Slurm, and writes a note if that fails. */
extern const char note_slurm_script[];

#endif
