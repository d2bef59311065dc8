/* The tools gather their findings as JSON, then print either that or text made from it.
 * Every function here exits when memory runs out. */
#ifndef OOB_TOOLS_DOCUMENT_H
#define OOB_TOOLS_DOCUMENT_H

#include <stdint.h>

#include <jansson.h>
#include <oob.h>

/* A string that is valid UTF-8 and safe on a terminal, whatever the bytes were. */
json_t *document_string(const char *text);

/* These take over `value`. */
void document_set(json_t *object, const char *key, json_t *value);
void document_append(json_t *array, json_t *value);

/* A member's value; "" or 0 if there is none. */
const char *document_text(const json_t *object, const char *key);
long long document_integer(const json_t *object, const char *key);
double document_number(const json_t *object, const char *key);

/* Arrays with an object for each row of liboob's lists, numbers and yes or no typed as such. */
json_t *document_options(void);
json_t *document_links(const oob_config *config);
json_t *document_routes(const oob_endpoint *endpoint, oob_peer peer);

/* An object of all counters. */
json_t *document_counters(const oob_endpoint *endpoint);

/* Writes one line of JSON to standard output. */
void document_print(const json_t *document);

#endif
