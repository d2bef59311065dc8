#include "runtime/overlay/parcel.h"

#include <endian.h>
#include <stdlib.h>
#include <string.h>

#include "runtime/util/memory.h"

struct __attribute__((packed)) header {
    uint32_t job;
    uint32_t source;
    uint32_t target;
    uint32_t kind_size;
    uint32_t head_size;
    uint64_t data_size;
};

static void reserve(struct parcel *parcel, size_t capacity)
{
    parcel->bytes = memory_check(realloc(parcel->bytes, capacity));
    parcel->capacity = capacity;
}

struct parcel *parcel_new(void)
{
    struct parcel *parcel = memory_new(1, sizeof *parcel);

    parcel->references = 1;
    return parcel;
}

struct parcel *parcel_pack(struct envelope envelope, const struct message *message, bool lend)
{
    char *head = json_object_size(message->head) > 0
                     ? memory_check(json_dumps(message->head, JSON_COMPACT))
                     : NULL;
    size_t head_size = head ? strlen(head) : 0;
    size_t kind_size = strlen(message->kind) + 1;
    struct header header = {
        .job = htobe32(envelope.job),
        .source = htobe32((uint32_t)envelope.source),
        .target = htobe32((uint32_t)envelope.target),
        .kind_size = htobe32((uint32_t)kind_size),
        .head_size = htobe32((uint32_t)head_size),
        .data_size = htobe64(message->size),
    };
    struct parcel *parcel = parcel_new();

    reserve(parcel, sizeof header + kind_size + head_size + (lend ? 0 : message->size));
    parcel_append(parcel, &header, sizeof header);
    parcel_append(parcel, message->kind, kind_size);
    parcel_append(parcel, head, head_size);
    free(head);

    if (lend) {
        parcel->lent = message->data;
        parcel->lent_size = message->size;
    } else {
        parcel_append(parcel, message->data, message->size);
    }
    return parcel;
}

void parcel_append(struct parcel *parcel, const void *bytes, size_t size)
{
    if (size == 0)
        return;

    if (size > parcel->capacity - parcel->size)
        reserve(parcel, 2 * parcel->size + size);
    memcpy(parcel->bytes + parcel->size, bytes, size);
    parcel->size += size;
}

size_t parcel_size(const struct parcel *parcel)
{
    return parcel->size + parcel->lent_size;
}

size_t parcel_slice(const struct parcel *parcel, size_t offset, size_t size,
                    struct iovec parts[PARCEL_PARTS])
{
    size_t count = 0;

    if (offset < parcel->size) {
        size_t own = size < parcel->size - offset ? size : parcel->size - offset;

        parts[count++] = (struct iovec){parcel->bytes + offset, own};
        offset += own;
        size -= own;
    }
    if (size > 0)
        parts[count++] = (struct iovec){(void *)(parcel->lent + (offset - parcel->size)), size};
    return count;
}

struct parcel *parcel_share(struct parcel *parcel)
{
    parcel->references++;
    return parcel;
}

void parcel_release(struct parcel *parcel)
{
    if (!parcel || --parcel->references > 0)
        return;

    free(parcel->bytes);
    free(parcel);
}

bool letter_parse(struct letter *letter, const void *bytes, size_t size)
{
    struct header header;

    if (size < sizeof header)
        return false;
    memcpy(&header, bytes, sizeof header);

    const char *kind = (const char *)bytes + sizeof header;
    uint64_t kind_size = be32toh(header.kind_size);
    uint64_t head_size = be32toh(header.head_size);
    uint64_t data_size = be64toh(header.data_size);

    if (data_size > MESSAGE_DATA_MAX || sizeof header + kind_size + head_size + data_size != size)
        return false;
    if (kind_size == 0 || kind[kind_size - 1] != '\0')
        return false;

    *letter = (struct letter){
        .envelope = {be32toh(header.job), (int32_t)be32toh(header.source),
                     (int32_t)be32toh(header.target)},
        .kind = kind,
        .head = kind + kind_size,
        .head_size = head_size,
        .data = kind + kind_size + head_size,
        .data_size = data_size,
    };
    return true;
}

json_t *letter_head(const struct letter *letter)
{
    if (letter->head_size == 0)
        return memory_check(json_object());

    json_t *head = json_loadb(letter->head, letter->head_size, 0, NULL);

    if (json_is_object(head))
        return head;
    json_decref(head);
    return NULL;
}
