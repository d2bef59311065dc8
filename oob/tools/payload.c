#include "oob/tools/payload.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#define STRIDE_BYTES 67

static const unsigned char *period(void)
{
    static unsigned char bytes[PAYLOAD_PERIOD_BYTES];
    static bool filled;

    if (!filled) {
        /* POSIX fixes this generator, so both ends get the same bytes. */
        unsigned short state[3] = {'o', 'o', 'b'};

        for (size_t i = 0; i < sizeof bytes; i++)
            bytes[i] = (unsigned char)(nrand48(state) >> 16);
        filled = true;
    }
    return bytes;
}

static size_t offset_of(uint32_t sequence)
{
    return (size_t)((uint64_t)sequence * STRIDE_BYTES % PAYLOAD_PERIOD_BYTES);
}

unsigned char *payload_source_new(size_t largest)
{
    size_t size = largest + PAYLOAD_PERIOD_BYTES;
    unsigned char *source = malloc(size);

    for (size_t done = 0; source && done < size; done += PAYLOAD_PERIOD_BYTES)
        memcpy(source + done, period(), MIN(PAYLOAD_PERIOD_BYTES, size - done));
    return source;
}

const unsigned char *payload_of(const unsigned char *source, uint32_t sequence)
{
    return source + offset_of(sequence);
}

bool payload_is_intact(const void *data, size_t size, uint32_t sequence)
{
    size_t offset = offset_of(sequence);

    for (size_t done = 0; done < size; offset = 0) {
        size_t length = MIN(PAYLOAD_PERIOD_BYTES - offset, size - done);

        if (memcmp((const unsigned char *)data + done, period() + offset, length) != 0)
            return false;
        done += length;
    }
    return true;
}
