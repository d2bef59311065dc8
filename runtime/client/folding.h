/* Keeps each rank's standard output, to print what is equal once, under the names of its hosts. */
#ifndef RUNTIME_CLIENT_FOLDING_H
#define RUNTIME_CLIENT_FOLDING_H

#include <stddef.h>
#include <stdint.h>

#include "runtime/client/spool.h"

/* All zeros is empty. */
struct folding {
    struct kept_output *outputs;
};

void folding_add(struct folding *folding, uint32_t rank, const char *host, const char *bytes,
                 size_t size);

/* Appends each different output under its heading, in the order of their lowest ranks, and leaves
 * the folding empty. */
void folding_finish(struct folding *folding, struct spool *spool);

#endif
