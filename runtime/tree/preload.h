/* Files that oobrun broadcasts to every host, for hosts that share no file system. */
#ifndef RUNTIME_TREE_PRELOAD_H
#define RUNTIME_TREE_PRELOAD_H

#include <stddef.h>

#include "help/help.h"
#include "runtime/tree/tree.h"

struct preload;

/* oobrun: maps the files, before anything is started. Prints a report and returns NULL if one
 * cannot be read or two have the same base name. */
struct preload *preload_open(const char *const *paths, size_t count);

/* oobrun: call after sending the job. The files follow as the tree has room. */
void preload_send(struct preload *preload, struct tree *tree);

/* oobd: call from the handler of the job. Each file is written into `folder` under its base name;
 * the caller makes and removes the folder. `done` is called once, with NULL when all are whole or
 * with a report that lives until it returns. */
typedef void preload_done(void *context, const struct help_report *failure);
struct preload *preload_receive(struct tree *tree, const char *folder, preload_done *done,
                                void *context);

/* After node_free(), because the tree borrows the mappings. Accepts NULL. */
void preload_free(struct preload *preload);

#endif
