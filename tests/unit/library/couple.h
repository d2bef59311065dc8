/* Two endpoints on real sockets, over loopback, which work only when they are called. */
#ifndef TESTS_UNIT_LIBRARY_COUPLE_H
#define TESTS_UNIT_LIBRARY_COUPLE_H

#include "oob/oob.h"

#define PATIENCE_MS 60000

struct couple {
    oob_endpoint *sides[2];
    oob_peer peer; /* the second, to the first */
};

int open_endpoint(oob_endpoint **endpoint, oob_error **error);

struct couple couple_open(void);
void couple_close(const struct couple *couple);

/* Processes each side only when its descriptor is readable, and drops other events of `side`. */
oob_event *await(const struct couple *couple, int side, int type);

#endif
