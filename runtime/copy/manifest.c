#include "runtime/copy/manifest.h"

#include <endian.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "runtime/util/memory.h"

#define NANOSECONDS_PER_SECOND 1000000000

/* On the wire the destination comes first, with a NUL. Each entry is then this, in big-endian
 * numbers, followed by its name and its target, each with a NUL. */
struct __attribute__((packed)) header {
    uint32_t parent;
    uint16_t type;
    uint16_t mode;
    uint64_t size;
    uint64_t seconds;
    uint32_t nanoseconds;
};

static bool is_name(const char *name)
{
    return name[0] && !strchr(name, '/') && strcmp(name, ".") != 0 && strcmp(name, "..") != 0;
}

static bool is_valid(const struct manifest *manifest, const struct entry *entry)
{
    /* A copy belongs to whoever makes it, so a program must not keep its set-ID bits. */
    uint32_t modes = entry->type == ENTRY_FOLDER ? ALLPERMS : ACCESSPERMS;

    if (entry->parent != ENTRY_NONE &&
        (entry->parent >= manifest->count || manifest->entries[entry->parent].type != ENTRY_FOLDER))
        return false;

    bool is_content = manifest->destination && manifest->count == 0 &&
                      entry->type == ENTRY_FOLDER && strcmp(entry->name, CONTENT_NAME) == 0;

    return entry->type < ENTRY_TYPES && (is_content || is_name(entry->name)) &&
           (entry->mode & ~modes) == 0 && entry->size <= INT64_MAX &&
           entry->modified.tv_nsec < NANOSECONDS_PER_SECOND;
}

bool manifest_add(struct manifest *manifest, const struct entry *entry)
{
    if (!is_valid(manifest, entry))
        return false;

    size_t bytes = sizeof(struct header) + strlen(entry->name) + strlen(entry->target) + 2;
    uint32_t depth = entry->parent == ENTRY_NONE ? 0 : manifest->entries[entry->parent].depth + 1;

    if (depth >= MANIFEST_DEPTH_MAX || bytes > MANIFEST_BYTES_MAX - manifest->bytes)
        return false;

    manifest->entries = memory_grow(manifest->entries, manifest->count, sizeof *entry);
    manifest->bytes += bytes;

    struct entry *copy = &manifest->entries[manifest->count++];

    *copy = *entry;
    copy->name = memory_copy(entry->name);
    copy->target = memory_copy(entry->target);
    copy->depth = depth;
    return true;
}

char *manifest_path(const struct manifest *manifest, uint32_t index, const char *top)
{
    char *path = memory_copy("");

    for (; index != ENTRY_NONE; index = manifest->entries[index].parent) {
        const struct entry *entry = &manifest->entries[index];
        char *longer = entry->parent == ENTRY_NONE ? memory_format("%s%s", top, path)
                                                   : memory_format("/%s%s", entry->name, path);

        free(path);
        path = longer;
    }
    return path;
}

static void put_text(FILE *stream, const char *text)
{
    (void)fwrite(text, 1, strlen(text) + 1, stream);
}

void *manifest_encode(const struct manifest *manifest, size_t *size)
{
    char *bytes;
    FILE *stream = memory_check(open_memstream(&bytes, size));

    put_text(stream, manifest->destination ? manifest->destination : "");
    for (uint32_t index = 0; index < manifest->count; index++) {
        const struct entry *entry = &manifest->entries[index];
        struct header header = {
            .parent = htobe32(entry->parent),
            .type = htobe16(entry->type),
            .mode = htobe16(entry->mode),
            .size = htobe64(entry->size),
            .seconds = htobe64((uint64_t)entry->modified.tv_sec),
            .nanoseconds = htobe32((uint32_t)entry->modified.tv_nsec),
        };

        (void)fwrite(&header, sizeof header, 1, stream);
        put_text(stream, entry->name);
        put_text(stream, entry->target);
    }
    memory_close(stream);
    return bytes;
}

/* NULL unless a NUL comes before `end`. */
static char *take_text(const char **next, const char *end)
{
    const char *text = *next;
    const char *nul = memchr(text, '\0', (size_t)(end - text));

    if (!nul)
        return NULL;
    *next = nul + 1;
    return (char *)text;
}

static bool take_entry(struct manifest *manifest, const char **next, const char *end)
{
    struct header header;

    if ((size_t)(end - *next) < sizeof header)
        return false;
    memcpy(&header, *next, sizeof header);
    *next += sizeof header;

    struct entry entry = {
        .parent = be32toh(header.parent),
        .type = be16toh(header.type),
        .mode = be16toh(header.mode),
        .size = be64toh(header.size),
        .modified = {(time_t)be64toh(header.seconds), be32toh(header.nanoseconds)},
    };

    entry.name = take_text(next, end);
    entry.target = take_text(next, end);
    return entry.name && entry.target && manifest_add(manifest, &entry);
}

bool manifest_decode(struct manifest *manifest, const void *bytes, size_t size)
{
    const char *next = bytes;
    const char *end = next + size;
    const char *destination = take_text(&next, end);

    if (!destination || (destination[0] && destination[0] != '/'))
        return false;
    manifest->destination = destination[0] ? memory_copy(destination) : NULL;

    while (next < end)
        if (!take_entry(manifest, &next, end))
            return false;

    /* A destination stands for the one entry that the user named. */
    for (uint32_t index = 1; manifest->destination && index < manifest->count; index++)
        if (manifest->entries[index].parent == ENTRY_NONE)
            return false;
    return manifest->count > 0;
}

void manifest_clear(struct manifest *manifest)
{
    for (uint32_t index = 0; index < manifest->count; index++) {
        free(manifest->entries[index].name);
        free(manifest->entries[index].target);
    }
    free(manifest->entries);
    free(manifest->destination);
    *manifest = (struct manifest){0};
}
