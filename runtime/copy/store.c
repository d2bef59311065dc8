#include "runtime/copy/store.h"

#include <endian.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include <sodium.h>

#include "runtime/copy/destination.h"
#include "runtime/copy/temporary.h"
#include "runtime/copy/wire.h"
#include "runtime/util/memory.h"

enum stage {
    AWAITING_KEY,
    AWAITING_MANIFEST,
    PREPARING,
    COMPARING,
    WRITING,
    OVER
};

struct copy_store {
    struct copy_store_settings settings;
    char *folder; /* with a last slash, or NULL */
    enum stage stage;
    unsigned char key[COPY_KEY_SIZE];
    struct manifest manifest;
    struct destination *destination;

    unsigned char *had; /* a bit for each entry: it needs no piece */
    struct digests *own_digests;
    bool hashed;
    struct wire_digest *sent_digests;
    size_t sent_digest_count;

    struct seal_place next; /* of the piece that is due */
    unsigned char *piece;
    ev_timer refresh;
};

static void answer(struct copy_store *store, const char *kind, const unsigned char *bits)
{
    channel_send(store->settings.channel, CHANNEL_ROOT,
                 &(struct message){.kind = kind,
                                   .lane = LANE_WIREUP,
                                   .data = bits,
                                   .size = bits ? bitmap_size(store->manifest.count) : 0});
}

/* Takes the report. The store may be gone afterwards. */
static void finish(struct copy_store *store, struct help_report *failure)
{
    if (store->manifest.destination && store->stage < WRITING)
        answer(store, COPY_QUIT, NULL);

    store->stage = OVER;
    ev_timer_stop(store->settings.loop, &store->refresh);
    (void)destination_finish(store->destination);
    store->settings.done(store->settings.context, failure);
    help_report_free(failure);
}

static const char *describe(uint32_t index, int error)
{
    if (index != ENTRY_NONE && error == ENOTDIR)
        return "A file or a link stands where this folder belongs";
    if (index != ENTRY_NONE && error == ENODEV)
        return "A device, a socket or a named pipe stands there";
    return strerror(error);
}

/* Returns true, for a handler to pass on: the message was not at fault. */
static bool fail(struct copy_store *store, uint32_t index, int error)
{
    const char *host = channel_name(store->settings.channel);
    char *path = destination_path(store->destination, index);
    const char *cause = describe(index, error);
    struct help_report *failure =
        store->folder
            ? help_report("preload-unwritable",
                          HELP_ARGS("host", host, "file", path, "cause", cause))
            : help_report("copy-unwritable", HELP_ARGS("host", host, "file", path, "cause", cause));

    free(path);
    finish(store, failure);
    return true;
}

/* The bytes, for free(), or NULL unless they were sealed for that place. */
static void *unseal(const struct copy_store *store, const struct message *message,
                    struct seal_place place)
{
    if (message->size < SEAL_OVERHEAD_BYTES ||
        copy_sealed_place(message->data).entry != place.entry ||
        copy_sealed_place(message->data).offset != place.offset)
        return NULL;

    void *bytes = memory_new(message->size, 1);

    if (copy_unseal(bytes, message->data, message->size, store->key))
        return bytes;
    free(bytes);
    return NULL;
}

/* ---- Writing ---- */

/* The next piece may be long in coming, as when the sender is suspended. */
static void on_refresh(struct ev_loop *loop, ev_timer *timer, int events)
{
    (void)loop, (void)events;
    destination_refresh(((struct copy_store *)timer->data)->destination);
}

static void await_entry(struct copy_store *store, uint32_t index)
{
    while (index < store->manifest.count &&
           (store->manifest.entries[index].type != ENTRY_FILE || isset(store->had, index)))
        index++;
    store->next = (struct seal_place){index, 0};
    store->stage = WRITING;
}

static int write_piece(struct copy_store *store, size_t size)
{
    const struct entry *entry = &store->manifest.entries[store->next.entry];
    int error =
        store->next.offset == 0 ? destination_begin_file(store->destination, store->next.entry) : 0;

    if (!error)
        error = destination_append(store->destination, store->piece, size);
    store->next.offset += size;
    if (error || store->next.offset < entry->size)
        return error;

    error = destination_end_file(store->destination);
    if (!error)
        await_entry(store, store->next.entry + 1);
    return error;
}

static bool on_piece(void *context, const struct message *message)
{
    struct copy_store *store = context;

    if (store->stage != WRITING || message->size < SEAL_OVERHEAD_BYTES)
        return store->stage == OVER;

    struct seal_place place = copy_sealed_place(message->data);
    size_t size = message->size - SEAL_OVERHEAD_BYTES;

    if (place.entry >= store->manifest.count)
        return false;
    if (isset(store->had, place.entry))
        return true;
    if (place.entry != store->next.entry || place.offset != store->next.offset ||
        size != MIN(store->manifest.entries[place.entry].size - place.offset, COPY_PIECE_BYTES) ||
        !copy_unseal(store->piece, message->data, message->size, store->key))
        return false;

    int error = write_piece(store, size);

    return !error || fail(store, place.entry, error);
}

static bool on_end(void *context, const struct message *message)
{
    struct copy_store *store = context;

    (void)message;
    if (store->stage != WRITING || store->next.entry < store->manifest.count)
        return store->stage == OVER;

    int error = destination_finish(store->destination);

    if (error)
        return fail(store, ENTRY_NONE, error);
    finish(store, NULL);
    return true;
}

/* ---- Finding what is here already ---- */

static void compare(struct copy_store *store)
{
    if (!store->hashed || !store->sent_digests)
        return;

    for (size_t at = 0; at < store->sent_digest_count; at++) {
        const struct wire_digest *sent = &store->sent_digests[at];
        uint32_t index = be32toh(sent->entry);
        const unsigned char *own =
            index < store->manifest.count ? digests_get(store->own_digests, index) : NULL;

        if (own && memcmp(own, sent->digest, DIGEST_SIZE) == 0)
            setbit(store->had, index);
    }
    await_entry(store, 0);
    answer(store, COPY_SAME, store->had);
}

static int open_similar(void *context, uint32_t index)
{
    const struct copy_store *store = context;

    return destination_open_similar(store->destination, index);
}

static void on_hashed(void *context)
{
    struct copy_store *store = context;

    store->hashed = true;
    compare(store);
}

static bool on_digests(void *context, const struct message *message)
{
    struct copy_store *store = context;

    if (store->stage != COMPARING || store->sent_digests)
        return store->stage == OVER;

    store->sent_digests = unseal(store, message, PLACE_OF_DIGESTS);
    if (!store->sent_digests)
        return false;
    store->sent_digest_count = (message->size - SEAL_OVERHEAD_BYTES) / sizeof(struct wire_digest);
    compare(store);
    return true;
}

/* The hashing here overlaps the sender's. */
static void begin_comparing(struct copy_store *store)
{
    static const struct digests_events events = {open_similar, on_hashed};
    unsigned char *similar = memory_new(bitmap_size(store->manifest.count), 1);

    for (uint32_t index = 0; index < store->manifest.count; index++) {
        int file = destination_open_similar(store->destination, index);

        if (file >= 0) {
            setbit(similar, index);
            close(file);
        }
    }
    store->stage = COMPARING;
    store->own_digests = digests_start(store->settings.loop, store->manifest.count, &events, store);
    answer(store, COPY_SIMILAR, similar);
    free(similar);
}

/* ---- Beginning and end ---- */

static bool forbids_programs(const char *folder)
{
    struct statvfs system;

    return statvfs(folder, &system) == 0 && (system.f_flag & ST_NOEXEC);
}

static bool prepare(struct copy_store *store)
{
    int error = destination_open(store->destination,
                                 store->folder ? store->folder : store->manifest.destination);

    if (error)
        return fail(store, ENTRY_NONE, error);
    if (store->settings.for_programs && store->folder && forbids_programs(store->folder)) {
        finish(store, help_report("preload-noexec",
                                  HELP_ARGS("host", channel_name(store->settings.channel), "folder",
                                            store->folder)));
        return true;
    }

    for (uint32_t index = 0; index < store->manifest.count; index++)
        if ((error = destination_prepare(store->destination, index)))
            return fail(store, index, error);

    if (store->folder)
        await_entry(store, 0);
    else
        begin_comparing(store);
    return true;
}

static bool on_manifest(void *context, const struct message *message)
{
    struct copy_store *store = context;
    void *bytes =
        store->stage == AWAITING_MANIFEST ? unseal(store, message, PLACE_OF_MANIFEST) : NULL;

    if (!bytes)
        return false;

    bool valid = manifest_decode(&store->manifest, bytes, message->size - SEAL_OVERHEAD_BYTES) &&
                 !store->folder != !store->manifest.destination;

    free(bytes);
    if (!valid) {
        manifest_clear(&store->manifest);
        return false;
    }

    store->stage = PREPARING;
    store->had = memory_new(bitmap_size(store->manifest.count), 1);
    store->piece = memory_new(COPY_PIECE_BYTES, 1);
    store->destination = destination_new(&store->manifest);
    ev_timer_again(store->settings.loop, &store->refresh);
    return prepare(store);
}

static bool on_key(void *context, const struct message *message)
{
    struct copy_store *store = context;

    if (store->stage != AWAITING_KEY || message->size != sizeof store->key)
        return false;
    memcpy(store->key, message->data, sizeof store->key);
    store->stage = AWAITING_MANIFEST;
    return true;
}

static void set_handlers(struct copy_store *store, bool on)
{
    static const struct {
        const char *kind;
        message_handler *handler;
    } handlers[] = {{COPY_KEY, on_key},
                    {COPY_MANIFEST, on_manifest},
                    {COPY_DIGESTS, on_digests},
                    {COPY_PIECE, on_piece},
                    {COPY_END, on_end}};

    for (size_t index = 0; index < sizeof handlers / sizeof *handlers; index++)
        channel_handle(store->settings.channel, handlers[index].kind,
                       on ? handlers[index].handler : NULL, store);
}

struct copy_store *copy_store_new(const struct copy_store_settings *settings)
{
    struct copy_store *store = memory_new(1, sizeof *store);

    /* It picks the fastest code for this processor. */
    if (sodium_init() < 0)
        memory_exhausted();

    store->settings = *settings;
    store->folder = settings->folder ? memory_format("%s/", settings->folder) : NULL;
    ev_timer_init(&store->refresh, on_refresh, 0, TEMPORARY_REFRESH_S);
    store->refresh.data = store;
    set_handlers(store, true);
    return store;
}

void copy_store_free(struct copy_store *store)
{
    if (!store)
        return;

    set_handlers(store, false);
    ev_timer_stop(store->settings.loop, &store->refresh);
    digests_free(store->own_digests);
    destination_free(store->destination);
    manifest_clear(&store->manifest);
    free(store->sent_digests);
    free(store->had);
    free(store->piece);
    free(store->folder);
    sodium_memzero(store->key, sizeof store->key);
    free(store);
}
