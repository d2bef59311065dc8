#include "runtime/overlay/msgbuf.h"

#include <endian.h>
#include <stdlib.h>
#include <string.h>

#include "runtime/util/memory.h"

struct __attribute__((packed)) header {
    uint32_t channel;
    uint32_t source;
    uint32_t target;
    uint32_t epoch;
    uint64_t sequence;
    uint32_t kind_size;
    uint32_t head_size;
    uint64_t data_size;
};

static void reserve(struct msgbuf *msgbuf, size_t capacity)
{
    msgbuf->bytes = memory_check(realloc(msgbuf->bytes, capacity));
    msgbuf->capacity = capacity;
}

struct msgbuf *msgbuf_new(void)
{
    struct msgbuf *msgbuf = memory_new(1, sizeof *msgbuf);

    msgbuf->references = 1;
    return msgbuf;
}

struct msgbuf *msgbuf_pack(struct envelope envelope, const struct message *message, bool lend)
{
    char *head = json_object_size(message->head) > 0
                     ? memory_check(json_dumps(message->head, JSON_COMPACT))
                     : NULL;
    size_t head_size = head ? strlen(head) : 0;
    size_t kind_size = strlen(message->kind) + 1;
    struct header header = {
        .channel = htobe32(envelope.channel),
        .source = htobe32((uint32_t)envelope.source),
        .target = htobe32((uint32_t)envelope.target),
        .epoch = htobe32(envelope.epoch),
        .sequence = htobe64(envelope.sequence),
        .kind_size = htobe32((uint32_t)kind_size),
        .head_size = htobe32((uint32_t)head_size),
        .data_size = htobe64(message->size),
    };
    struct msgbuf *msgbuf = msgbuf_new();

    reserve(msgbuf, sizeof header + kind_size + head_size + (lend ? 0 : message->size));
    msgbuf_append(msgbuf, &header, sizeof header);
    msgbuf_append(msgbuf, message->kind, kind_size);
    msgbuf_append(msgbuf, head, head_size);
    free(head);

    if (lend) {
        msgbuf->lent = message->data;
        msgbuf->lent_size = message->size;
    } else {
        msgbuf_append(msgbuf, message->data, message->size);
    }
    return msgbuf;
}

struct msgbuf *msgbuf_copy(const struct msgbuf *msgbuf)
{
    struct msgbuf *copy = msgbuf_new();

    msgbuf_append(copy, msgbuf->bytes, msgbuf->size);
    copy->lent = msgbuf->lent;
    copy->lent_size = msgbuf->lent_size;
    return copy;
}

void msgbuf_stamp(struct msgbuf *msgbuf, uint32_t epoch, uint64_t sequence)
{
    struct header *header = (struct header *)msgbuf->bytes;

    header->epoch = htobe32(epoch);
    header->sequence = htobe64(sequence);
}

void msgbuf_append(struct msgbuf *msgbuf, const void *bytes, size_t size)
{
    if (size == 0)
        return;

    if (size > msgbuf->capacity - msgbuf->size)
        reserve(msgbuf, 2 * msgbuf->size + size);
    memcpy(msgbuf->bytes + msgbuf->size, bytes, size);
    msgbuf->size += size;
}

size_t msgbuf_size(const struct msgbuf *msgbuf)
{
    return msgbuf->size + msgbuf->lent_size;
}

size_t msgbuf_slice(const struct msgbuf *msgbuf, size_t offset, size_t size,
                    struct iovec parts[MSGBUF_PARTS])
{
    size_t count = 0;

    if (offset < msgbuf->size) {
        size_t own = size < msgbuf->size - offset ? size : msgbuf->size - offset;

        parts[count++] = (struct iovec){msgbuf->bytes + offset, own};
        offset += own;
        size -= own;
    }
    if (size > 0)
        parts[count++] = (struct iovec){(void *)(msgbuf->lent + (offset - msgbuf->size)), size};
    return count;
}

struct msgbuf *msgbuf_share(struct msgbuf *msgbuf)
{
    msgbuf->references++;
    return msgbuf;
}

void msgbuf_release(struct msgbuf *msgbuf)
{
    if (!msgbuf || --msgbuf->references > 0)
        return;

    free(msgbuf->bytes);
    free(msgbuf);
}

bool message_parse(struct message_view *view, const void *bytes, size_t size)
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

    *view = (struct message_view){
        .envelope = {be32toh(header.channel), (int32_t)be32toh(header.source),
                     (int32_t)be32toh(header.target), be32toh(header.epoch),
                     be64toh(header.sequence)},
        .kind = kind,
        .head = kind + kind_size,
        .head_size = head_size,
        .data = kind + kind_size + head_size,
        .data_size = data_size,
    };
    return true;
}

bool message_open(struct message *message, const struct message_view *view, enum lane lane)
{
    json_t *head = view->head_size > 0 ? json_loadb(view->head, view->head_size, 0, NULL)
                                       : memory_check(json_object());

    if (!json_is_object(head)) {
        json_decref(head);
        return false;
    }

    *message = (struct message){
        .kind = view->kind,
        .lane = lane,
        .head = head,
        .data = view->data,
        .size = view->data_size,
        .source = view->envelope.source,
    };
    return true;
}
