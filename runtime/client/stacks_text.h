/* A job's merged stacks, as people read them. */
#ifndef RUNTIME_CLIENT_STACKS_TEXT_H
#define RUNTIME_CLIENT_STACKS_TEXT_H

#include <stdbool.h>

#include <jansson.h>

/* Whole lines for free(), from the array of stacks_read(). To be `brief`, it keeps only the
 * commonest stack and the rarest few, and the inner frames of each. */
char *stacks_text(json_t *stacks, bool brief);

#endif
