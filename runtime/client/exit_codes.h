/* Every rank's exit status, for -print-all-exitcodes. */
#ifndef RUNTIME_CLIENT_EXIT_CODES_H
#define RUNTIME_CLIENT_EXIT_CODES_H

#include "runtime/client/console.h"

/* All zeros is none. */
struct exit_codes {
    const struct plan *plan;
    char *line;
};

/* Takes those of an attempt, in place of any earlier ones, if its hosts send them. The plan must
 * last as long as the channel. */
void exit_codes_collect(struct exit_codes *codes, struct channel *channel, const struct plan *plan);

void exit_codes_show(const struct exit_codes *codes, struct console *console);
void exit_codes_clear(struct exit_codes *codes);

#endif
