/* Whole numbers in host lists and options: decimal digits alone, with no sign and no blanks. */
#ifndef RUNTIME_UTIL_NUMBER_H
#define RUNTIME_UTIL_NUMBER_H

#include <stdbool.h>
#include <stdint.h>

#define DIGITS "0123456789"

/* False unless the whole text is a number. One past 32 bits reads as UINT32_MAX, which is over
 * every limit. */
bool number_parse(const char *text, uint32_t *number);

#endif
