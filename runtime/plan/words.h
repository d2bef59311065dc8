/* A growing list of strings, as exec takes them. All zeros is the empty list. */
#ifndef RUNTIME_PLAN_WORDS_H
#define RUNTIME_PLAN_WORDS_H

#include <stddef.h>

struct words {
    char **items; /* ended by NULL; itself NULL while the list is empty */
    size_t count;
};

/* Appends a copy. */
void words_add(struct words *words, const char *word);

/* Appends a string from malloc(), which the list then owns. */
void words_take(struct words *words, char *word);

void words_clear(struct words *words);

#endif
