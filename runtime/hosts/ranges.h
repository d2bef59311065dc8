/* Host names with ranges of numbers in them, as Slurm and pdsh write them: "r[1-2]n[01-03,7]-ib".
 * Each range keeps the width of its first number, and the last bracket counts fastest. */
#ifndef RUNTIME_HOSTS_RANGES_H
#define RUNTIME_HOSTS_RANGES_H

#include <stdbool.h>
#include <stdint.h>

/* How many names a pattern stands for, without making them; at most UINT32_MAX. Gives 0 and the
 * reason if the pattern is malformed or its names would be too long. */
uint32_t ranges_count(const char *pattern, const char **problem);

/* Calls `visit` with each name of a pattern that ranges_count() accepts, until it returns false. */
bool ranges_expand(const char *pattern, bool (*visit)(void *context, const char *name),
                   void *context);

#endif
