/* The user's memory while the library has it: lent sends, and registered regions. */
#ifndef OOB_ENDPOINT_LOANS_H
#define OOB_ENDPOINT_LOANS_H

#include "oob/endpoint/state.h"

/* The one copy of a message for many peers, which the library lends to each of them. */
struct shared_copy {
    size_t references;
    uint8_t bytes[];
};

/* The owner of a lent chunk. It becomes the send's event, unless it lends a shared copy. */
struct lent_send {
    oob_event sent;
    struct shared_copy *shared; /* or NULL */
    struct link_loan *loan;     /* the UD link's hold on the bytes, or NULL */
    bool offered;               /* to that link */

    /* While it is recalled. */
    struct chunk *chunk;
    struct lent_send *prev, *next;
};

/* Gives up a reference. Accepts NULL. */
void shared_copy_release(struct shared_copy *copy);

/* The loan with which `link` may read the chunk, begun now if need be, or NULL to copy. */
struct link_loan *loan_for(struct chunk *chunk, struct link *link);

/* A protocol's advanced() and returned(). */
void loan_advance(struct connection *connection, struct chunk *chunk, size_t position);
void loan_end(struct connection *connection, struct chunk *chunk, int status);

/* The device has finished with a recalled send. */
void loan_take_back(oob_endpoint *endpoint, struct lent_send *lent);

/* Frees what is left once the links are closed. */
void loans_close(oob_endpoint *endpoint);

#endif
