/* Writes the files of preload.h on a daemon's host. An inner daemon passes each piece on before it
 * writes it, so all levels of the tree work at once. */
#ifndef RUNTIME_SHELL_PRELOAD_STORE_H
#define RUNTIME_SHELL_PRELOAD_STORE_H

#include "help/help.h"
#include "runtime/overlay/channel.h"

struct preload_store;

/* Called once: with NULL when all files are whole, or with a report that lives until it returns. */
typedef void preload_store_done(void *context, const struct help_report *failure);

/* Call from the handler of MESSAGE_START. Each file is written into `folder` under its base name;
 * the caller makes and removes the folder. */
struct preload_store *preload_store_new(struct channel *channel, const char *folder,
                                        preload_store_done *done, void *context);

/* Accepts NULL. */
void preload_store_free(struct preload_store *store);

#endif
