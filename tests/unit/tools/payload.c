#include <string.h>

#include "oob/tools/payload.h"
#include "tests/support/random.h"
#include "tests/support/unit.h"

#define LARGEST_BYTES ((size_t)100000)

TEST(any_flipped_bit_or_wrong_sequence_is_seen)
{
    unsigned char *source = payload_source_new(LARGEST_BYTES);
    static unsigned char copy[LARGEST_BYTES];
    uint64_t state = unit_seed();

    REQUIRE(source);
    for (int round = 0; round < 2000; round++) {
        size_t size = round % 2 ? LARGEST_BYTES : random_between(&state, 8, LARGEST_BYTES);
        uint32_t sequence = (uint32_t)random_between(&state, 0, UINT32_MAX - 1);

        memcpy(copy, payload_of(source, sequence), size);
        CU_ASSERT(payload_is_intact(copy, size, sequence));
        CU_ASSERT_FALSE(payload_is_intact(copy, size, sequence + 1));

        size_t place = round % 3 ? random_between(&state, 0, size - 1) : size - 1;
        copy[place] ^= 1U << random_between(&state, 0, 7);
        CU_ASSERT_FALSE(payload_is_intact(copy, size, sequence));
    }
    free(source);
}

TEST(a_repeated_packet_is_seen)
{
    unsigned char *source = payload_source_new(LARGEST_BYTES);
    static unsigned char copy[LARGEST_BYTES];

    REQUIRE(source);
    for (size_t packet = 256; packet <= 9000; packet++) {
        memcpy(copy, source, packet);
        memcpy(copy + packet, source, packet);
        CU_ASSERT_FALSE(payload_is_intact(copy, 2 * packet, 0));
    }
    free(source);
}
