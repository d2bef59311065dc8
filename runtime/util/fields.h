/* The raw part of a message as a row of fields: big-endian 32-bit numbers, and byte strings behind
 * their size. Unlike JSON it carries texts that are not UTF-8, as arguments and variables may be.
 */
#ifndef RUNTIME_UTIL_FIELDS_H
#define RUNTIME_UTIL_FIELDS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "runtime/util/strv.h"

/* All zeros is the empty row. `data` is for free(). */
struct fields {
    char *data;
    size_t size;
    size_t capacity;
};

/* Bytes with no size before them, such as the rest of a message. */
void fields_append(struct fields *fields, const void *bytes, size_t size);

void fields_put_number(struct fields *fields, uint32_t number);
void fields_put_bytes(struct fields *fields, const void *bytes, size_t size);
void fields_put_text(struct fields *fields, const char *text); /* or NULL */
void fields_put_strv(struct fields *fields, const struct strv *strv);

/* Start with {data, size}. After a fault, every read gives zero, NULL or nothing. */
struct field_reader {
    const char *next;
    size_t left;
    bool malformed;
};

/* Bytes and texts point into the data. */
uint32_t fields_get_number(struct field_reader *reader);
const void *fields_get_bytes(struct field_reader *reader, size_t *size);
const char *fields_get_text(struct field_reader *reader); /* never NULL: "" stands for it */

/* Appends to the list. */
void fields_get_strv(struct field_reader *reader, struct strv *strv);

#endif
