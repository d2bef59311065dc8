/* A job's temporary folders on one host. Its shell makes them on first need, and removes them. The
 * daemon picks their names, so that it can do that too if the shell is killed. */
#ifndef RUNTIME_UTIL_SCRATCH_H
#define RUNTIME_UTIL_SCRATCH_H

#include "help/help.h"

enum scratch_kind {
    SCRATCH_DISK,   /* under TMPDIR, or /tmp if that is unusable or too long for a socket's name */
    SCRATCH_MEMORY, /* under /dev/shm, or else as SCRATCH_DISK */
    SCRATCH_KINDS
};

#define SCRATCH_SUFFIX_LENGTH 6

struct scratch_names {
    char suffixes[SCRATCH_KINDS][SCRATCH_SUFFIX_LENGTH];
};

void scratch_pick_names(struct scratch_names *names);

/* For the folders that are made from now on. Without it they get names of their own. */
void scratch_use_names(const struct scratch_names *names);

/* The absolute path of a folder that only this user can enter, the same on each call. NULL with a
 * report if it cannot be made. */
const char *scratch_folder(enum scratch_kind kind, struct help_report **error);

/* Remove this process's folders, or those of another that used these names, and all in them. */
void scratch_remove(void);
void scratch_remove_named(const struct scratch_names *names);

#endif
