/* Any bytes as a packet. What is read must lie inside it, and must be written back the same. */
#include <stdlib.h>
#include <string.h>

#include "oob/proto/wire.h"
#include "tests/fuzz/fuzz.h"

/* A frame may be longer than we know it, and padding loses its type and content. */
static void check_frame(const struct wire_frame *frame, const uint8_t *start, const uint8_t *end,
                        uint8_t *copy)
{
    size_t size = (size_t)(wire_write_frame(copy, frame) - copy);

    check(frame->bytes > start && frame->bytes + frame->size == end);
    check(size <= (size_t)(end - start));
    if (frame->type != WIRE_PADDING)
        check(copy[0] == start[0] &&
              memcmp(copy + WIRE_FRAME_HEAD_SIZE, start + WIRE_FRAME_HEAD_SIZE,
                     size - WIRE_FRAME_HEAD_SIZE) == 0);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct wire_header header;
    struct wire_frame frame;

    if (!wire_read_header(data, size, &header))
        return 0;

    uint8_t *copy = malloc(size);
    const uint8_t *place = data + wire_header_size(header.kind);
    check(copy);
    wire_write_header(copy, &header);
    check(memcmp(copy + WIRE_TAG_SIZE, data + WIRE_TAG_SIZE,
                 (size_t)(place - data) - WIRE_TAG_SIZE) == 0);

    for (const uint8_t *start = place;
         place < data + size && wire_read_frame(&place, data + size, &frame); start = place)
        check_frame(&frame, start, place, copy);
    free(copy);
    return 0;
}
