#include "oob/proto/window.h"

static void shift(uint64_t seen[WIRE_ACK_WORDS], uint64_t distance)
{
    uint64_t words = distance / 64;
    unsigned bits = distance % 64;

    for (size_t i = WIRE_ACK_WORDS; i-- > 0;) {
        uint64_t near = i >= words ? seen[i - words] : 0;
        uint64_t far = i > words ? seen[i - words - 1] : 0;

        seen[i] = bits ? near << bits | far >> (64 - bits) : near;
    }
}

void window_add(struct window *window, uint64_t number)
{
    uint64_t *seen = window->seen;

    if (number == window->largest + 1) {
#pragma GCC unroll 4
        for (size_t i = WIRE_ACK_WORDS - 1; i > 0; i--)
            seen[i] = seen[i] << 1 | seen[i - 1] >> 63;
        seen[0] = seen[0] << 1 | 1;
        window->largest = number;
        return;
    }
    if (number > window->largest) {
        shift(window->seen, number - window->largest);
        window->largest = number;
    }

    uint64_t age = window->largest - number;
    window->seen[age / 64] |= (uint64_t)1 << (age % 64);
}
