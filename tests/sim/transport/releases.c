/* A peer of release 0.1.0, played from what it really sent, is understood and can understand us. */
#include <stdio.h>
#include <string.h>

#include <sodium.h>

#include "tests/sim/transport/pair.h"

#ifndef RELEASES_FOLDER
#define RELEASES_FOLDER "tests/releases"
#endif

#define LINE_SIZE 1024

static FILE *recording;
static oob_endpoint *endpoint;
static oob_peer old_peer;
static uint64_t stream_end;

static FILE *open_file(const char *name)
{
    char path[LINE_SIZE];

    snprintf(path, sizeof path, "%s/0.1.0/%s", RELEASES_FOLDER, name);
    FILE *file = fopen(path, "rb");
    CHECK(file);
    return file;
}

static bool read_line(FILE *file, char line[LINE_SIZE])
{
    if (!fgets(line, LINE_SIZE, file))
        return false;
    line[strcspn(line, "\n")] = '\0';
    return true;
}

/* Reads our packets as that release does: it drops new kinds, and skips frames from 128 up. */
static unsigned read_as_old(const struct packet *sent)
{
    struct packet *packet = packet_copy(sent);
    const uint8_t *end = packet->bytes + packet->size;
    const struct peer *peer = peers_find(&endpoint->peers, old_peer);
    struct wire_header header;
    struct wire_frame frame;

    CHECK(wire_read_header(packet->bytes, packet->size, &header) && header.kind <= WIRE_CHALLENGE);
    if (peer && header.kind <= WIRE_LONG) {
        CHECK(seal_open(&peer->connection.send_key, &header, packet->bytes, packet->size));
        for (const uint8_t *place = packet->bytes + wire_header_size(header.kind); place < end;) {
            CHECK(wire_read_frame(&place, end, &frame));
            if (frame.type == WIRE_STREAM)
                stream_end = MAX(stream_end, frame.offset + frame.size);
        }
    }
    free(packet);
    return 1;
}

/* Opens an endpoint in the recorded receiver's place, and connects it to the sender's address. */
static void begin(void)
{
    static char key[OOB_KEY_MIN];
    char sender[LINE_SIZE];
    char receiver[LINE_SIZE];
    FILE *key_file = open_file("key");
    FILE *addresses = open_file("addresses");

    CHECK(fread(key, sizeof key, 1, key_file) == 1);
    CHECK(read_line(addresses, sender) && read_line(addresses, receiver));
    fclose(key_file);
    fclose(addresses);

    world_begin(unit_seed(), 2);
    world.key = key;
    CHECK(world_open(&world.hosts[1], NULL) == OOB_OK);
    endpoint = world.hosts[1].endpoint;
    endpoint->protocol.incarnation = strtoull(receiver + strlen("oob1/"), NULL, 16);
    CHECK(oob_connect(endpoint, sender, &old_peer, NULL) == OOB_OK);
    network.tap = read_as_old;
    recording = open_file("packets");
    stream_end = 0;
}

static bool play_packet(void)
{
    struct link_address target = network_address(&world.hosts[1], NET_UD);
    char line[LINE_SIZE];

    if (!read_line(recording, line))
        return false;

    struct packet *packet = packet_new(&world.hosts[0], NET_UD, &target, strlen(line) / 2);
    CHECK(sodium_hex2bin(packet->bytes, packet->size, line, strlen(line), NULL, NULL, NULL) == 0);
    network_inject(packet);
    world_run(5 * MILLISECOND);
    return true;
}

static void end(void)
{
    fclose(recording);
    network.tap = NULL;
    world_end();
}

static void expect(int type, uint32_t tag, const void *data, size_t size)
{
    oob_event *event = oob_next_event(endpoint);

    REQUIRE(event && oob_event_type(event) == type && oob_event_peer(event) == old_peer);
    CU_ASSERT(oob_event_tag(event) == tag && oob_event_size(event) == size);
    CU_ASSERT(size == 0 || memcmp(oob_event_data(event), data, size) == 0);
    if (type == OOB_EVENT_DISCONNECTED)
        CU_ASSERT_STRING_EQUAL(oob_error_topic(oob_event_error(event)), "peer-closed");
    oob_event_free(event);
}

TEST(the_first_releases_key_address_and_packets_still_work)
{
    uint8_t lent[600];

    for (size_t i = 0; i < sizeof lent; i++)
        lent[i] = (uint8_t)i;
    begin();
    while (play_packet())
        continue;

    expect(OOB_EVENT_CONNECTED, 0, NULL, 0);
    expect(OOB_EVENT_MESSAGE, 1, "first", 5);
    expect(OOB_EVENT_MESSAGE, 2, "encrypted", 9);
    expect(OOB_EVENT_MESSAGE, 3, lent, sizeof lent);
    expect(OOB_EVENT_DISCONNECTED, 0, NULL, 0);
    end();
}

TEST(the_first_release_gets_urgent_messages_as_ordinary_ones_and_never_aes)
{
    begin();
    endpoint->protocol.aes = aes_keys_new();
    CU_ASSERT_EQUAL(oob_send(endpoint, old_peer, 0, "before", 6, OOB_URGENT), OOB_OK);
    CU_ASSERT_EQUAL(stream_end, 0);

    play_packet();
    CU_ASSERT_EQUAL(stream_end, WIRE_MESSAGE_HEAD_SIZE + 6);
    CU_ASSERT_EQUAL(oob_send(endpoint, old_peer, 0, "after", 5, OOB_URGENT), OOB_OK);
    CU_ASSERT_EQUAL(stream_end, 2 * WIRE_MESSAGE_HEAD_SIZE + 6 + 5);
    end();
}
