#include "runtime/ipc/frame.h"

#include <string.h>

#include "runtime/util/memory.h"

#define KIND_BYTES_MAX 256

size_t frame_size(const void *bytes, size_t size)
{
    struct frame_header header;

    if (size < sizeof header)
        return sizeof header;

    memcpy(&header, bytes, sizeof header);
    if (header.type >= FRAME_TYPES || header.lane >= LANES ||
        header.descriptors > FRAME_DESCRIPTORS_MAX || header.kind_size == 0 ||
        header.kind_size > KIND_BYTES_MAX || header.head_size > FRAME_HEAD_BYTES_MAX ||
        header.data_size > MESSAGE_DATA_MAX)
        return 0;
    return sizeof header + header.kind_size + header.head_size + header.data_size;
}

bool frame_parse(struct frame *frame, const void *bytes)
{
    memcpy(&frame->header, bytes, sizeof frame->header);
    frame->kind = (const char *)bytes + sizeof frame->header;
    frame->head = frame->kind + frame->header.kind_size;
    frame->data = frame->head + frame->header.head_size;
    return frame->head[-1] == '\0';
}

json_t *frame_head(const struct frame *frame)
{
    if (frame->header.head_size == 0)
        return memory_check(json_object());

    json_t *head = json_loadb(frame->head, frame->header.head_size, 0, NULL);

    if (json_is_object(head))
        return head;
    json_decref(head);
    return NULL;
}
