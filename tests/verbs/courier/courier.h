/* Sends from awkward memory through the public API, and checks what arrived.
 *
 *     courier serve                      prints its address, and answers each message with a digest
 *     courier ERRAND ADDRESS [ARGUMENT]  errands.c has them
 *
 * Options come from OOB_* variables, but zero_copy is on unless one says otherwise. Notices go to
 * standard error. Either side ends by printing its counters as JSON, or exits with 1 at the first
 * thing that is wrong. */
#ifndef TESTS_VERBS_COURIER_COURIER_H
#define TESTS_VERBS_COURIER_COURIER_H

#include <err.h>
#include <stdbool.h>
#include <stdlib.h>

#include <oob.h>

#define DIGEST_SIZE 16

#define ENSURE(condition) \
    ((condition) ? (void)0 : errx(EXIT_FAILURE, "%s:%d: false: %s", __FILE__, __LINE__, #condition))

struct courier {
    oob_endpoint *endpoint;
    oob_peer peer;

    /* Of the one message that is under way. */
    unsigned char digest[DIGEST_SIZE];
    bool is_lent;
    bool awaits_digest;
};

uint64_t courier_counter(const struct courier *courier, const char *name);

/* Lends a message, and returns while it is under way. */
void courier_send(struct courier *courier, const struct iovec *pieces, size_t count);

/* Works for a moment. Returns true once the pieces are back and the server's digest has matched. */
bool courier_step(struct courier *courier);

/* Returns false if there is no such errand. */
bool courier_run_errand(struct courier *courier, const char *name, const char *argument);

#endif
