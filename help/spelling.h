/* Finds what a slip of the hand was meant to be. */
#ifndef HELP_SPELLING_H
#define HELP_SPELLING_H

#include <stddef.h>

#define SPELLING_LENGTH_MAX 32 /* of a right word; the rest of a longer one is left out */

/* Levenshtein's distance from `typed` to the start of `right` that is nearest, times
 * SPELLING_LENGTH_MAX, plus the letters after that start. So an abbreviation finds its word. Case
 * is ignored, and two letters that changed places count once. */
size_t spelling_distance(const char *typed, size_t typed_length, const char *right, size_t length);

/* Shows a notice for each variable that is nearly, but not quite, OOB_ and one of the names that
 * `name_at` gives before its first NULL. Other variables may be the user's own. */
void spelling_check_variables(char *const *environment,
                              const char *(*name_at)(void *context, size_t index), void *context);

#endif
