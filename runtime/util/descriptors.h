/* This process's limit on descriptors. It is raised only on need, and the ranks get the old one. */
#ifndef RUNTIME_UTIL_DESCRIPTORS_H
#define RUNTIME_UTIL_DESCRIPTORS_H

#include <stdbool.h>
#include <sys/resource.h>

/* The limit as it was at the first call to any of these. */
const struct rlimit *descriptors_given_limit(void);

/* Raises the soft limit to the hard one if it is below `needed`. False if that is too. */
bool descriptors_reserve(rlim_t needed);

/* Makes room for more, after a descriptor that has just been opened. */
void descriptors_keep_ahead(int descriptor);

#endif
