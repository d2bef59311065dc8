#include "runtime/client/spool.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include <utlist.h>

#include "runtime/util/memory.h"

#define MEMORY_BYTES_MAX ((size_t)8 << 20)

/* A smaller chunk is added to, and stays in memory. Only a brief spool has larger ones, so the file
 * is made of slots of this size, and any that is free will do for the next chunk. */
#define CHUNK_BYTES ((size_t)32 << 10)

/* The file system is left with a byte free for this many in the file, because the ranks, and our
 * own output, may need it too. */
#define STORED_PER_FREE 8
#define UNASKED_SLOTS_MAX 64

struct chunk {
    struct chunk *prev, *next;
    uint64_t size;
    char *bytes; /* NULL when they are in the file */
    size_t capacity;
    off_t offset; /* in the file */
};

static struct {
    _Atomic size_t memory_bytes;

    pthread_mutex_t lock; /* over the next three */
    size_t slots;
    off_t *free_slots;
    size_t free_count;

    /* Only the thread that appends changes these. */
    int file;
    uint64_t allowed_slots; /* before the file system is asked again */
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

static bool has_room(void)
{
    if (store.allowed_slots > 0) {
        store.allowed_slots--;
        return true;
    }

    struct statvfs disk;
    if (fstatvfs(store.file, &disk) < 0 || disk.f_blocks == 0)
        return true;

    pthread_mutex_lock(&store.lock);
    uint64_t spared = (store.slots - store.free_count) / STORED_PER_FREE;
    pthread_mutex_unlock(&store.lock);

    uint64_t available = disk.f_bavail * disk.f_frsize / CHUNK_BYTES;
    if (available <= spared) {
        store.error = ENOSPC;
        return false;
    }
    store.allowed_slots = MIN((available - spared) / 2, UNASKED_SLOTS_MAX);
    return true;
}

static off_t reserve(void)
{
    pthread_mutex_lock(&store.lock);
    off_t offset = store.free_count > 0 ? store.free_slots[--store.free_count]
                                        : (off_t)(store.slots++ * CHUNK_BYTES);
    pthread_mutex_unlock(&store.lock);
    return offset;
}

/* Of slots in a row. */
static void release(off_t start, off_t end)
{
    if (start == end)
        return;

    (void)fallocate(store.file, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, start, end - start);

    pthread_mutex_lock(&store.lock);
    for (; end > start; end -= (off_t)CHUNK_BYTES) {
        store.free_slots = memory_grow(store.free_slots, store.free_count, sizeof end);
        store.free_slots[store.free_count++] = end - (off_t)CHUNK_BYTES;
    }
    if (store.free_count == store.slots && ftruncate(store.file, 0) == 0)
        store.free_count = store.slots = 0;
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

void spool_forget_failure(void)
{
    store.error = 0;
    store.error_taken = false;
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
    if (store.error || (store.file < 0 && !open_store()) || !has_room())
        return;

    chunk->offset = reserve();
    for (size_t done = 0; done < chunk->size;) {
        ssize_t written = pwrite(store.file, chunk->bytes + done, chunk->size - done,
                                 chunk->offset + (off_t)done);
        if (written < 0) {
            store.error = errno;
            release(chunk->offset, chunk->offset + (off_t)CHUNK_BYTES);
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

/* Gives how many of the bytes it took. */
static size_t append_chunk(struct spool *spool, const char *bytes, size_t size)
{
    struct chunk *last = spool->chunks ? spool->chunks->prev : NULL;
    if (!last || !is_open(last)) {
        last = memory_new(1, sizeof *last);
        DL_APPEND(spool->chunks, last);
    }

    if (!spool->brief)
        size = MIN(size, CHUNK_BYTES - last->size);

    size_t needed = last->size + size;
    if (!last->bytes || needed > last->capacity)
        grow(last, MAX(needed, MIN(2 * needed, CHUNK_BYTES)));
    memcpy(last->bytes + last->size, bytes, size);
    last->size += size;
    spool->size += size;

    if (!spool->brief && !is_open(last) && store.memory_bytes > MEMORY_BYTES_MAX)
        store_chunk(last);
    return size;
}

void spool_append(struct spool *spool, const void *bytes, size_t size)
{
    for (size_t done = 0; done < size;)
        done += append_chunk(spool, (const char *)bytes + done, size - done);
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

/* Each hole is costly to make, so neighbours are released together. */
void spool_clear(struct spool *spool)
{
    off_t start = 0;
    off_t end = 0;
    struct chunk *chunk;
    struct chunk *next;
    DL_FOREACH_SAFE (spool->chunks, chunk, next) {
        if (!chunk->bytes) {
            if (chunk->offset != end) {
                release(start, end);
                start = chunk->offset;
            }
            end = chunk->offset + (off_t)CHUNK_BYTES;
        }
        free_bytes(chunk);
        free(chunk);
    }
    release(start, end);
    spool->chunks = NULL;
    spool->size = 0;
}
