/* One line on the terminal, rewritten in place, that shows how far a slow start has come. */
#ifndef RUNTIME_CLIENT_PROGRESS_H
#define RUNTIME_CLIENT_PROGRESS_H

#include <stdbool.h>

struct progress {
    double began_s; /* 0 once it has ended */
    bool shown;
};

void progress_begin(struct progress *progress);

/* Shows nothing in the first second, nor unless standard error is the terminal and ours to use. */
void progress_show(struct progress *progress, int joined, int hosts);

/* Wipes the line for good, before anything else is written. */
void progress_end(struct progress *progress);

#endif
