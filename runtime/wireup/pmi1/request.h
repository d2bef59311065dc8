/* The parser of PMI-1's requests, which are lines like "cmd=put kvsname=job key=a value=b". */
#ifndef RUNTIME_WIREUP_PMI1_REQUEST_H
#define RUNTIME_WIREUP_PMI1_REQUEST_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "runtime/wireup/rankset.h"

#define PMI1_FIELDS_MAX 8

/* The longest line, newline included. A barrier's list of ranks can be long. */
#define PMI1_LINE_MAX ((size_t)1 << 20)

struct pmi1_request {
    struct {
        const char *name;
        const char *value;
    } fields[PMI1_FIELDS_MAX];
    size_t count;
};

/* Splits a line in place. It has `length` bytes and then a zero, in place of its newline. False if
 * it is not a row of NAME=VALUE fields.
 *
 * Values keep their bytes, escapes too. A word without "=" belongs to the value before it, and
 * "value" and "message" take the rest of the line. */
bool pmi1_request_parse(struct pmi1_request *request, char *line, size_t length);

/* NULL if the request has no such field. */
const char *pmi1_request_text(const struct pmi1_request *request, const char *name);
bool pmi1_request_number(const struct pmi1_request *request, const char *name, long *number);

bool pmi1_parse_number(const char *text, long *number);

/* Reads a list like "4,0,7" of `length` bytes, of ranks below `limit`, into an empty set. The set
 * needs clearing whatever the result. */
bool pmi1_parse_ranks(struct rankset *ranks, const char *list, size_t length, uint32_t limit);

#endif
