/* A daemon's temporary folders: made on first need, and removed by whichever of its two processes
 * lives to do so. */
#ifndef RUNTIME_UTIL_SCRATCH_H
#define RUNTIME_UTIL_SCRATCH_H

#include "help/help.h"

enum scratch_kind {
    SCRATCH_DISK,   /* under TMPDIR, or /tmp if that is unusable or too long for a socket's name */
    SCRATCH_MEMORY, /* under /dev/shm, or else as SCRATCH_DISK */
    SCRATCH_KINDS
};

/* Lets the processes forked from now on see one another's folders. */
void scratch_share(void);

/* The absolute path of a folder that only this user can enter, the same on each call. NULL with a
 * report if it cannot be made. */
const char *scratch_folder(enum scratch_kind kind, struct help_report **error);

/* Removes the folders and all that is in them. */
void scratch_remove(void);

#endif
