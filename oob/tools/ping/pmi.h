/* Just enough of a PMI-1 client to swap texts between the ranks of a job.
 * Every call exits with a report if the launcher fails it. */
#ifndef OOB_TOOLS_PING_PMI_H
#define OOB_TOOLS_PING_PMI_H

#include <stddef.h>
#include <stdio.h>

struct pmi {
    size_t rank;
    size_t size;
    int descriptor; /* readable when a barrier is over */

    FILE *replies;
    char *line;
    size_t line_capacity;
    char *store;
    size_t part_bytes;
};

void pmi_open(struct pmi *pmi);
void pmi_close(struct pmi *pmi);

/* A value that the launcher supplies, for free(), or NULL. */
char *pmi_get(struct pmi *pmi, const char *key);

/* Publishes a word of any length under this rank; all can fetch it after the next barrier. */
void pmi_publish(struct pmi *pmi, const char *name, const char *word);
char *pmi_fetch(struct pmi *pmi, const char *name, size_t rank);

/* In two halves, so that a rank can go on answering the others while it waits. */
void pmi_barrier_enter(struct pmi *pmi);
void pmi_barrier_leave(struct pmi *pmi);

#endif
