/* A growing list of strings, as exec takes them. All zeros is the empty list. */
#ifndef RUNTIME_UTIL_STRV_H
#define RUNTIME_UTIL_STRV_H

#include <stddef.h>

struct strv {
    char **items; /* ended by NULL; itself NULL while the list is empty */
    size_t count;
};

/* Appends a copy. */
void strv_add(struct strv *strv, const char *text);

/* Appends a string from malloc(), which the list then owns. */
void strv_take(struct strv *strv, char *text);

void strv_clear(struct strv *strv);

/* The value of a variable in a list of NAME=VALUE that is ended by NULL, or NULL. */
const char *environment_get(char *const *environment, const char *name);

#endif
