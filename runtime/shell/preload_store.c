#include "runtime/shell/preload_store.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "runtime/messages/job.h"
#include "runtime/util/memory.h"

struct preload_store {
    struct channel *channel;
    char *folder;
    char *path;
    int file;                 /* or -1 */
    preload_store_done *done; /* NULL once it was called */
    void *context;
};

static void finish(struct preload_store *store, int error)
{
    preload_store_done *done = store->done;
    struct help_report *failure =
        error ? help_report("preload-unwritable",
                            HELP_ARGS("host", channel_name(store->channel), "file", store->path,
                                      "cause", strerror(error)))
              : NULL;

    store->done = NULL;
    done(store->context, failure);
    help_report_free(failure);
}

/* False if the transfer is over. Network file systems report a full disk as late as this. */
static bool close_file(struct preload_store *store)
{
    int error = store->file >= 0 && close(store->file) != 0 ? errno : 0;

    store->file = -1;
    if (error && store->done)
        finish(store, error);
    return store->done != NULL;
}

static bool on_file(void *context, const struct message *message)
{
    struct preload_store *store = context;
    bool executable = json_is_true(json_object_get(message->head, "executable"));

    if (message->size == 0 || memchr(message->data, '/', message->size))
        return false;
    if (!close_file(store))
        return true;

    free(store->path);
    store->path =
        memory_format("%s/%.*s", store->folder, (int)message->size, (const char *)message->data);
    store->file = open(store->path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC,
                       executable ? S_IRWXU : S_IRUSR | S_IWUSR);
    if (store->file < 0)
        finish(store, errno);
    return true;
}

static bool on_piece(void *context, const struct message *message)
{
    struct preload_store *store = context;

    for (size_t written = 0; store->done && written < message->size;) {
        ssize_t size =
            write(store->file, (const char *)message->data + written, message->size - written);

        if (size >= 0)
            written += (size_t)size;
        else if (errno != EINTR)
            finish(store, errno);
    }
    return true;
}

static bool on_end(void *context, const struct message *message)
{
    (void)message;
    if (close_file(context))
        finish(context, 0);
    return true;
}

struct preload_store *preload_store_new(struct channel *channel, const char *folder,
                                        preload_store_done *done, void *context)
{
    struct preload_store *store = memory_new(1, sizeof *store);

    store->channel = channel;
    store->folder = memory_copy(folder);
    store->file = -1;
    store->done = done;
    store->context = context;
    channel_handle(channel, MESSAGE_FILE, on_file, store);
    channel_handle(channel, MESSAGE_FILE_PIECE, on_piece, store);
    channel_handle(channel, MESSAGE_FILES_END, on_end, store);
    return store;
}

void preload_store_free(struct preload_store *store)
{
    if (!store)
        return;

    if (store->file >= 0)
        close(store->file);
    free(store->folder);
    free(store->path);
    free(store);
}
