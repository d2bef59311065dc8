/* Golden packets, which pin the wire format. They were worked out from docs/wire-format.md with
 * another implementation of the ciphers. A change that fails these needs a new version. */
#include <string.h>

#include <sodium.h>

#include "oob/endpoint/address.h"
#include "oob/endpoint/config.h"
#include "oob/proto/aes.h"
#include "tests/support/random.h"
#include "tests/support/unit.h"

#define SENDER 0x1122334455667788U
#define RECEIVER 0x99aabbccddeeff00U
#define COUNT(array) (sizeof(array) / sizeof *(array))

static const char opening[] =
    "017a277c9f38d352beaf6ae659520f044201887766554433221100ffeeddccbbaa9903000000000000000400"
    "0000000000000500000000000000a0a1a2a3a4a5a6a7a8a9aaabacadaeaf060000000100000000000000060e"
    "000300000004080a0000012e1dc005010201000000000000050000000700000068656c6c6f";

static const char control[] =
    "ecdb437d66e80fb44dacd4edc9839e6001060000000200000000000000022c0009000000000000000a000000"
    "0b000000000000000c00000000000000fd0000000000000001000000000000000300000410000d0000000000"
    "00000e000000000000000508000f00000000000000070e001000000004080a0000012e1dc005080800110000"
    "00000100000a08001200000000000000090100038002000000";

static const char secret[] =
    "e87ee6767b7375e084cc3cad1594938e810600000003000000000000001b908fb53e782fe736c49313c9afcc"
    "15749edccc605d";

static const char extensions[] =
    "983428f077b4e70f03661acd06b119ed01060000000400000000000000810100038310001300000000000000"
    "14000000000000008215001500000000000000050000000700000068656c6c6f";

static const uint8_t message[] = {5, 0, 0, 0, 7, 0, 0, 0, 'h', 'e', 'l', 'l', 'o'};
static const uint8_t address[] = {4, 8, 10, 0, 0, 1, 0x2e, 0x1d, 0xc0, 0x05};
static const struct wire_frame stream = {
    .type = WIRE_STREAM, .offset = 0x0102, .bytes = message, .size = sizeof message};

static void count_from(uint8_t first, uint8_t *bytes, size_t size)
{
    for (size_t i = 0; i < size; i++)
        bytes[i] = (uint8_t)(first + i);
}

static struct seal_key golden_key(void)
{
    oob_config *config = oob_config_new();
    uint8_t bytes[OOB_KEY_MIN];
    uint8_t salt[WIRE_SALT_SIZE];
    struct seal_key key;

    count_from(0, bytes, sizeof bytes);
    count_from(0xa0, salt, sizeof salt);
    REQUIRE(config && oob_config_set_key(config, bytes, sizeof bytes, NULL) == OOB_OK);
    seal_derive(&key, config_key(config), SENDER, RECEIVER, salt);
    oob_config_free(config);
    return key;
}

static size_t write_packet(const struct wire_header *header, const struct wire_frame *frames,
                           size_t count, uint8_t *packet)
{
    struct seal_key key = golden_key();
    uint8_t *place = packet + wire_header_size(header->kind);

    for (size_t i = 0; i < count; i++) {
        place = wire_write_frame(place, &frames[i]);
        if (frames[i].type == WIRE_STREAM)
            place = mempcpy(place, frames[i].bytes, frames[i].size);
    }
    seal_packet(&key, header, packet, (size_t)(place - packet));
    return (size_t)(place - packet);
}

/* Writing must give the golden bytes, and so must writing what was read from them. */
static void check_golden(const char *golden, const struct wire_header *header,
                         const struct wire_frame *frames, size_t count)
{
    struct seal_key key = golden_key();
    uint8_t packet[WIRE_PACKET_MIN];
    uint8_t again[WIRE_PACKET_MIN];
    char hex[2 * WIRE_PACKET_MIN + 1];
    struct wire_header read_header;
    struct wire_frame read[16];
    size_t size = write_packet(header, frames, count, packet);

    CU_ASSERT_STRING_EQUAL(sodium_bin2hex(hex, sizeof hex, packet, size), golden);
    REQUIRE(wire_read_header(packet, size, &read_header));
    REQUIRE(seal_open(&key, &read_header, packet, size));

    const uint8_t *place = packet + wire_header_size(read_header.kind);
    for (size_t i = 0; i < count; i++)
        REQUIRE(wire_read_frame(&place, packet + size, &read[i]));
    size = write_packet(&read_header, read, count, again);
    CU_ASSERT_STRING_EQUAL(sodium_bin2hex(hex, sizeof hex, again, size), golden);
}

TEST(golden_opening_packet)
{
    struct wire_header header = {.kind = WIRE_LONG,
                                 .initiator = true,
                                 .sender = SENDER,
                                 .receiver = RECEIVER,
                                 .serial = 3,
                                 .echo = 4,
                                 .epoch = 5,
                                 .slot = 6,
                                 .number = 1};
    const struct wire_frame frames[] = {
        {.type = WIRE_ROUTES, .sequence = 3, .bytes = address, .size = sizeof address}, stream};

    count_from(0xa0, header.salt, sizeof header.salt);
    check_golden(opening, &header, frames, COUNT(frames));
}

TEST(golden_control_frames)
{
    const struct wire_header header = {.kind = WIRE_SHORT, .slot = 6, .number = 2};
    const struct wire_frame frames[] = {
        {.type = WIRE_ACK, .ack = {9, 10, 11, 12, 2, {0xfd, 1}}},
        {.type = WIRE_PING},
        {.type = WIRE_WANT, .want = {13, 14, 0}},
        {.type = WIRE_CREDIT, .limit = 15},
        {.type = WIRE_PROBE, .probe.token = 16, .bytes = address, .size = sizeof address},
        {.type = WIRE_PROBE_ANSWER, .probe = {17, 256}},
        {.type = WIRE_DOUBT, .age_ns = 18},
        {.type = WIRE_CLOSE, .reason = WIRE_CLOSE_TOO_LARGE},
        {.type = WIRE_PADDING, .size = 2},
    };

    check_golden(control, &header, frames, COUNT(frames));
}

TEST(golden_encrypted_packet)
{
    const struct wire_header header = {
        .kind = WIRE_SHORT, .encrypted = true, .slot = 6, .number = 3};

    check_golden(secret, &header, &stream, 1);
}

TEST(golden_features_and_urgent_frames)
{
    const struct wire_header header = {.kind = WIRE_SHORT, .slot = 6, .number = 4};
    const struct wire_frame frames[] = {
        {.type = WIRE_FEATURES, .features = WIRE_FEATURE_URGENT | WIRE_FEATURE_AES},
        {.type = WIRE_URGENT_ACK, .urgent_ack = {19, 20, 0}},
        {.type = WIRE_URGENT, .offset = 21, .bytes = message, .size = sizeof message},
    };

    check_golden(extensions, &header, frames, COUNT(frames));
}

#ifdef __x86_64__

static const char aes_secret[] =
    "483aca61eab65e44bc17c3f6ce3147d387060000000500000000000000368cf61f86db87d6099cebb88bf786"
    "762c84b68d724f";

static const char aes_renewed_and_clear[] =
    "ad4346dcb8ba3c20cf4c00624abe050b07060000000500c00000000000010201000000000000050000000700"
    "000068656c6c6f";

/* The bytes must be the same wherever the packet's head ends and its pieces begin. */
static void check_golden_aes(const char *golden, bool encrypted, uint64_t number)
{
    const struct wire_header header = {
        .kind = WIRE_SHORT_AES, .encrypted = encrypted, .slot = 6, .number = number};
    const struct seal_key packet_key = golden_key();
    struct aes_keys *keys = aes_keys_new();
    uint8_t packet[WIRE_SHORT_SIZE + WIRE_STREAM_HEAD_SIZE + sizeof message];
    char hex[2 * sizeof packet + 1];

    REQUIRE(keys);
    const struct aes_key *key = aes_key_for(keys, (struct aes_user){&packet_key, 1, true}, number);
    for (size_t rest = 0; rest <= sizeof message; rest++) {
        const struct iovec piece = {(uint8_t *)message + sizeof message - rest, rest};
        uint8_t *data = wire_write_frame(packet + WIRE_SHORT_SIZE, &stream);

        memcpy(data, message, sizeof message);
        aes_seal(key, &header, packet, sizeof packet - rest, &(struct seal_cursor){&piece, 0},
                 rest);
        CU_ASSERT_STRING_EQUAL(sodium_bin2hex(hex, sizeof hex, packet, sizeof packet), golden);
        CU_ASSERT(aes_open(key, &header, packet, sizeof packet));
        CU_ASSERT(memcmp(data, message, sizeof message) == 0);
    }
    free(keys);
}

TEST(golden_aes_packets)
{
    check_golden_aes(aes_secret, true, 5);
    check_golden_aes(aes_renewed_and_clear, false, 3 * AES_PACKETS_A_KEY + 5);
}

#endif

TEST(golden_addresses)
{
    static const char text[] = "oob1/1122334455667788/ib,fe80::2:1,72,4096,ffff,9"
                               "/roce2,10.0.0.2,17,1024,ffff/udp,10.0.0.1,7470,1472"
                               "/udp,fd00::1,7470,1452";
    static const char golden[] = "011afe8000000000000000000000000200014800000000"
                                 "10ffff0900"
                                 "031a00000000000000000000ffff0a000002110000000004ffff0000"
                                 "04080a0000012e1dc005"
                                 "0414fd0000000000000000000000000000012e1dac05";
    struct target target;
    struct address_list unpacked = {0};
    uint8_t packed[ADDRESSES_PACKED_MAX];
    char again[ADDRESS_TEXT_MAX];

    REQUIRE(!address_parse(text, &target));
    size_t size = address_pack(target.addresses.items, target.addresses.count, packed);
    CU_ASSERT_STRING_EQUAL(sodium_bin2hex(again, sizeof again, packed, size), golden);
    address_unpack(packed, size, &unpacked);
    address_format(SENDER, &unpacked, again, sizeof again);
    CU_ASSERT_STRING_EQUAL(again, text);
}

TEST(a_reader_skips_extensions_but_not_unknown_core_frames)
{
    const uint8_t frames[] = {200, 2, 0, 'x', 'y', WIRE_CLOSE, 3, 0, 1, 'x', 'y', 100, 0, 0};
    const uint8_t *end = frames + sizeof frames;
    const uint8_t *place = frames;
    struct wire_frame frame;

    CU_ASSERT(wire_read_frame(&place, end, &frame) && frame.type == WIRE_PADDING);
    CU_ASSERT(wire_read_frame(&place, end, &frame) && frame.reason == WIRE_CLOSE_TIMED_OUT);
    CU_ASSERT_FALSE(wire_read_frame(&place, end, &frame));
}

TEST(sealing_in_pieces_gives_the_tag_of_sealing_whole)
{
    const size_t head_size = WIRE_SHORT_SIZE + WIRE_STREAM_HEAD_SIZE;
    struct seal_key key = golden_key();
    uint64_t state = unit_seed();
    uint8_t packet[400];

    for (size_t length = 1; head_size + length <= sizeof packet; length++) {
        struct wire_header header = {.kind = WIRE_SHORT, .number = random_next(&state)};
        struct iovec pieces[sizeof packet];
        struct seal_cursor cursor = {pieces, 0};
        uint8_t tag[WIRE_TAG_SIZE];
        size_t count = 0;

        for (size_t i = 0; i < sizeof packet; i++)
            packet[i] = (uint8_t)random_next(&state);
        for (size_t used = 0; used < length; used += pieces[count++].iov_len)
            pieces[count] =
                (struct iovec){packet + head_size + used, random_between(&state, 1, length - used)};

        seal_gathered(&key, &header, packet, head_size, &cursor, length);
        memcpy(tag, packet, sizeof tag);
        seal_packet(&key, &header, packet, head_size + length);
        CU_ASSERT(memcmp(tag, packet, sizeof tag) == 0 && cursor.piece == pieces + count);
    }
}
