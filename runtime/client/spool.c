#include "runtime/client/spool.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <utlist.h>

#include "runtime/util/memory.h"

#define MEMORY_BYTES_MAX ((size_t)8 << 20)
#define CHUNK_BYTES ((size_t)32 << 10) /* a smaller one is added to, and stays in memory */

struct chunk {
    struct chunk *prev, *next;
    uint64_t size;
    char *bytes; /* NULL when they are in the file */
    size_t capacity;
    off_t offset; /* in the file */
};

static struct {
    _Atomic size_t memory_bytes;

    pthread_mutex_t lock; /* over the next two */
    off_t end;
    uint64_t stored_bytes;

    /* Only the thread that appends changes these. */
    int file;
    int error;
    bool error_taken;
} store = {.lock = PTHREAD_MUTEX_INITIALIZER, .file = -1};

/* ---- The file ---- */

static const char *store_folder(void)
{
    const char *folder = getenv("TMPDIR");
    return folder && access(folder, W_OK | X_OK) == 0 ? folder : "/tmp";
}

static bool open_store(void)
{
    char *path = memory_format("%s/oob-spool.XXXXXX", store_folder());
    store.file = mkostemp(path, O_CLOEXEC);
    if (store.file < 0)
        store.error = errno;
    else
        (void)unlink(path);
    free(path);
    return store.file >= 0;
}

static off_t reserve(uint64_t size)
{
    pthread_mutex_lock(&store.lock);
    off_t offset = store.end;
    store.end += (off_t)size;
    store.stored_bytes += size;
    pthread_mutex_unlock(&store.lock);
    return offset;
}

static void release(off_t offset, uint64_t size)
{
    (void)fallocate(store.file, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, offset, (off_t)size);

    pthread_mutex_lock(&store.lock);
    store.stored_bytes -= size;
    if (store.stored_bytes == 0 && ftruncate(store.file, 0) == 0)
        store.end = 0;
    pthread_mutex_unlock(&store.lock);
}

struct help_report *spool_take_failure(void)
{
    if (!store.error || store.error_taken)
        return NULL;

    store.error_taken = true;
    return help_report("spool-failed",
                       HELP_ARGS("folder", store_folder(), "cause", strerror(store.error)));
}

/* ---- Chunks ---- */

static void grow(struct chunk *chunk, size_t capacity)
{
    store.memory_bytes += capacity - chunk->capacity;
    chunk->capacity = capacity;
    chunk->bytes = memory_check(realloc(chunk->bytes, capacity));
}

static void free_bytes(struct chunk *chunk)
{
    store.memory_bytes -= chunk->capacity;
    chunk->capacity = 0;
    free(chunk->bytes);
    chunk->bytes = NULL;
}

static void store_chunk(struct chunk *chunk)
{
    if (store.error || (store.file < 0 && !open_store()))
        return;

    chunk->offset = reserve(chunk->size);
    for (size_t done = 0; done < chunk->size;) {
        ssize_t written = pwrite(store.file, chunk->bytes + done, chunk->size - done,
                                 chunk->offset + (off_t)done);
        if (written < 0) {
            store.error = errno;
            release(chunk->offset, chunk->size);
            return;
        }
        done += (size_t)written;
    }
    free_bytes(chunk);
}

static bool is_open(const struct chunk *chunk)
{
    return chunk->bytes && chunk->size < CHUNK_BYTES;
}

/* ---- Spools ---- */

void spool_append(struct spool *spool, const void *bytes, size_t size)
{
    if (size == 0)
        return;

    struct chunk *last = spool->chunks ? spool->chunks->prev : NULL;
    if (!last || !is_open(last)) {
        last = memory_new(1, sizeof *last);
        DL_APPEND(spool->chunks, last);
    }

    size_t needed = last->size + size;
    if (!last->bytes || needed > last->capacity)
        grow(last, needed < CHUNK_BYTES ? 2 * needed : needed);
    memcpy(last->bytes + last->size, bytes, size);
    last->size += size;
    spool->size += size;

    if (!spool->brief && !is_open(last) && store.memory_bytes > MEMORY_BYTES_MAX)
        store_chunk(last);
}

/* Small chunks are copied, or many short lines would each keep one in memory. */
void spool_move(struct spool *to, struct spool *from)
{
    struct chunk *chunk;
    struct chunk *next;
    DL_FOREACH_SAFE (from->chunks, chunk, next) {
        bool last_open = to->chunks && is_open(to->chunks->prev);
        if (last_open && is_open(chunk)) {
            spool_append(to, chunk->bytes, chunk->size);
            free_bytes(chunk);
            free(chunk);
            continue;
        }

        if (last_open && !to->brief && store.memory_bytes > MEMORY_BYTES_MAX)
            store_chunk(to->chunks->prev);
        DL_APPEND(to->chunks, chunk);
        to->size += chunk->size;
    }
    from->chunks = NULL;
    from->size = 0;
}

ssize_t spool_read(const struct spool *spool, struct spool_cursor *cursor,
                   char buffer[SPOOL_READ_BYTES], const char **bytes)
{
    if (!cursor->chunk)
        cursor->chunk = spool->chunks;
    if (cursor->chunk && cursor->offset == cursor->chunk->size && cursor->chunk->next)
        *cursor = (struct spool_cursor){.chunk = cursor->chunk->next};

    const struct chunk *chunk = cursor->chunk;
    uint64_t left = chunk ? chunk->size - cursor->offset : 0;
    ssize_t size = (ssize_t)(left < SPOOL_READ_BYTES ? left : SPOOL_READ_BYTES);
    if (size == 0)
        return 0;

    *bytes = chunk->bytes ? chunk->bytes + cursor->offset : buffer;
    if (!chunk->bytes)
        size = pread(store.file, buffer, (size_t)size, chunk->offset + (off_t)cursor->offset);
    if (size == 0)
        errno = EIO;
    if (size <= 0)
        return -1;

    cursor->offset += (uint64_t)size;
    return size;
}

void spool_clear(struct spool *spool)
{
    struct chunk *chunk;
    struct chunk *next;
    DL_FOREACH_SAFE (spool->chunks, chunk, next) {
        if (!chunk->bytes)
            release(chunk->offset, chunk->size);
        free_bytes(chunk);
        free(chunk);
    }
    spool->chunks = NULL;
    spool->size = 0;
}
