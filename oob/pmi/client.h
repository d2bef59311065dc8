/* A rank's side of PMI-1 (Flux RFC 13): just enough to swap words between the ranks of a job.
 * oob_open_job() uses it, and so does oob-ping, whose results must travel where liboob cannot.
 *
 * A call that returns false or NULL leaves `step` and `cause` saying why. */
#ifndef OOB_PMI_CLIENT_H
#define OOB_PMI_CLIENT_H

#include <stdbool.h>
#include <stddef.h>

#define PMI_LINE_BYTES 20000 /* a reply with the longest value that we put */
#define PMI_NAME_BYTES 64    /* a key, with its end */

struct pmi_client {
    size_t rank, size;
    int descriptor; /* readable when a barrier is over */
    char step[PMI_NAME_BYTES];
    char cause[128];

    char store[257];
    size_t part_bytes;
    size_t line_size, buffered; /* the last reply, and all that has been read */
    char buffer[PMI_LINE_BYTES];
};

/* Greets the launcher that PMI_FD, PMI_RANK and PMI_SIZE describe. */
bool pmi_client_open(struct pmi_client *client);

/* Tells it that this rank is done. The descriptor stays open, for an MPI library may share it. */
bool pmi_client_finish(struct pmi_client *client);

/* A value that the launcher supplies, for free(). */
char *pmi_client_get(struct pmi_client *client, const char *key);

/* A word of any length, which all can fetch, for free(), after the next barrier. */
bool pmi_client_publish(struct pmi_client *client, const char *name, const char *word);
char *pmi_client_fetch(struct pmi_client *client, const char *name);

/* In two halves, so that a rank can do other work while it waits. */
bool pmi_client_enter_barrier(struct pmi_client *client);
bool pmi_client_leave_barrier(struct pmi_client *client);

#endif
