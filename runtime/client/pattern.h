/* Patterns for labels and for the names of files, as Hydra writes them, with some additions:
 *
 *     %r  the rank         %h  its host's name     %g  its world: 0, or 1 and up if spawned
 *     %s  stdout or stderr %p  its host's number   %t  seconds since the start     %%  a % */
#ifndef RUNTIME_CLIENT_PATTERN_H
#define RUNTIME_CLIENT_PATTERN_H

#include <stdbool.h>
#include <stdint.h>

#include "runtime/messages/stdio.h"

struct pattern_values {
    uint32_t rank;
    uint32_t world;
    uint32_t host;
    const char *host_name;
    enum stream stream;
    double seconds;
};

bool pattern_is_valid(const char *pattern);

/* Whether a valid pattern has % with that letter. */
bool pattern_has(const char *pattern, char letter);

/* Both are for free(). The second gives a pattern that stands for the text itself. */
char *pattern_expand(const char *pattern, const struct pattern_values *values);
char *pattern_quote(const char *text);

#endif
