#include "help/escape.h"

#include <stdbool.h>
#include <stdint.h>

static const struct {
    uint32_t first;
    uint32_t last;
} unprintable[] = {
    {0x00, 0x1f},           /* C0 controls */
    {0x7f, 0x9f},           /* DEL and the C1 controls */
    {0x2028, 0x202e},       /* line separators, and marks that reorder the text around them */
    {0x2066, 0x2069},       /* more such marks */
    {0xd800, 0xdfff},       /* surrogates, which UTF-8 forbids */
    {0x110000, UINT32_MAX}, /* past the end of Unicode */
};

static bool is_printable(uint32_t code)
{
    for (size_t i = 0; i < sizeof unprintable / sizeof *unprintable; i++)
        if (code >= unprintable[i].first && code <= unprintable[i].last)
            return false;
    return true;
}

/* The length of the printable character at `bytes`, or 0. The C library's decoders follow the
 * locale, which belongs to the program that embeds liboob. */
static size_t printable_length(const unsigned char *bytes, size_t size)
{
    static const uint32_t least_code[] = {[2] = 0x80, [3] = 0x800, [4] = 0x10000};

    if (bytes[0] < 0x80)
        return is_printable(bytes[0]) ? 1 : 0;

    size_t length = bytes[0] >= 0xf0 ? 4 : bytes[0] >= 0xe0 ? 3 : 2;
    if (bytes[0] < 0xc0 || bytes[0] >= 0xf8 || length > size)
        return 0;

    uint32_t code = bytes[0] & (0x7fU >> length);
    for (size_t i = 1; i < length; i++) {
        if ((bytes[i] & 0xc0) != 0x80)
            return 0;
        code = code << 6 | (bytes[i] & 0x3fU);
    }
    return code >= least_code[length] && is_printable(code) ? length : 0;
}

void help_write_escaped(FILE *stream, const char *bytes, size_t size)
{
    for (size_t done = 0; done < size;) {
        const unsigned char *next = (const unsigned char *)bytes + done;
        size_t length = printable_length(next, size - done);

        if (length)
            fwrite(next, 1, length, stream);
        else
            fprintf(stream, "\\x%02x", *next);
        done += length ? length : 1;
    }
}
