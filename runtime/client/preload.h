/* Files that oobrun broadcasts to hosts that share no file system. preload_store.h takes them. */
#ifndef RUNTIME_CLIENT_PRELOAD_H
#define RUNTIME_CLIENT_PRELOAD_H

#include <stddef.h>

#include "runtime/overlay/channel.h"

struct preload;

/* Maps the files, before anything is started. Prints a report and returns NULL if one
 * cannot be read or two have the same base name. */
struct preload *preload_open(const char *const *paths, size_t count);

/* Call after sending the job. The files follow as the tree has room. */
void preload_send(struct preload *preload, struct channel *channel);

/* After node_free(), because the tree borrows the mappings. Accepts NULL. */
void preload_free(struct preload *preload);

#endif
