/* The numbers of --array, as Slurm writes them: "1-5000", "0-99:10" or "1,4,7-9". A range keeps the
 * width of its first number, so "008-010" has three digits. */
#ifndef RUNTIME_CLIENT_EACH_ARRAY_H
#define RUNTIME_CLIENT_EACH_ARRAY_H

#include <stdint.h>

/* All zeros but `rest`, which is a valid list, is its start. */
struct array {
    const char *rest;
    uint64_t next;
    uint64_t left; /* of the current range */
    uint64_t step;
    int width;
};

/* How many numbers the list has; 0 if it is malformed. */
uint64_t array_count(const char *list);

/* The next number, for free(); NULL at the end. */
char *array_next(struct array *array);

#endif
