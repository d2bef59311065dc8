/* Takes the files of sender.h on one host. */
#ifndef RUNTIME_COPY_STORE_H
#define RUNTIME_COPY_STORE_H

#include <stdbool.h>

#include <ev.h>

#include "help/help.h"
#include "runtime/overlay/channel.h"

struct copy_store;

struct copy_store_settings {
    struct ev_loop *loop;
    struct channel *channel;

    /* For --preload, a new folder in one that exists. NULL for `oob copy`, whose sender says where.
     */
    const char *folder;
    bool for_programs; /* they must be able to run from `folder` */

    /* Called once, never from copy_store_new(): with NULL when all is in place, or with a report
     * that lives until it returns. It may free the store. */
    void (*done)(void *context, const struct help_report *failure);
    void *context;
};

/* Call from the handler of the job's first message. */
struct copy_store *copy_store_new(const struct copy_store_settings *settings);

/* Before the channel is closed. Removes a file that is unfinished. Accepts NULL. */
void copy_store_free(struct copy_store *store);

#endif
