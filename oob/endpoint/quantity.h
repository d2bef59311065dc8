/* Numbers as people type them: counts, sizes and durations. Each call reads the whole text, and is
 * false if that is malformed or above `most`. */
#ifndef OOB_ENDPOINT_QUANTITY_H
#define OOB_ENDPOINT_QUANTITY_H

#include <stdbool.h>
#include <stdint.h>

/* Digits alone, in base 10 or 16. */
bool quantity_number(const char *text, int base, uint64_t most, uint64_t *value);

/* "4096", "64K", "8MiB", "1 GB": the units are all powers of 1024. */
bool quantity_bytes(const char *text, uint64_t most, uint64_t *bytes);

/* "30", "30s", "1.5", "250ms", "2m", "1h": seconds unless a unit is given. */
bool quantity_milliseconds(const char *text, uint64_t most, uint64_t *milliseconds);

#endif
