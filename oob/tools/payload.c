#include "oob/tools/payload.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#define STRIDE_BYTES 67

static unsigned char pattern[PAYLOAD_PERIOD_BYTES];
static bool has_pattern;

static const unsigned char *period(void)
{
    if (!has_pattern) {
        /* POSIX fixes this generator, so both ends get the same bytes. */
        unsigned short state[3] = {'o', 'o', 'b'};

        for (size_t i = 0; i < sizeof pattern; i++)
            pattern[i] = (unsigned char)(nrand48(state) >> 16);
        has_pattern = true;
    }
    return pattern;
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

__attribute__((noinline)) static bool is_intact_from(size_t offset, const unsigned char *data,
                                                     size_t size)
{
    for (size_t done = 0; done < size; offset = 0) {
        size_t length = MIN(PAYLOAD_PERIOD_BYTES - offset, size - done);

        if (memcmp(data + done, period() + offset, length) != 0)
            return false;
        done += length;
    }
    return true;
}

bool payload_is_intact(const void *data, size_t size, uint32_t sequence)
{
    size_t offset = offset_of(sequence);

    /* The loop's set-up would show in the rate of small messages. */
    if (has_pattern && size <= PAYLOAD_PERIOD_BYTES - offset)
        return memcmp(data, pattern + offset, size) == 0;
    return is_intact_from(offset, data, size);
}
