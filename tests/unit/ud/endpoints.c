/* The whole library on devices that Soft-RoCE cannot stand for. */
#include "tests/unit/ud/parties.h"

#define STREAM (10 * MESSAGE_KINDS)

static const char *const profiles[] = {WORKING_PROFILES};

static struct party *one;
static struct party *other;
static struct dialogue *out;  /* from one to the other */
static struct dialogue *back; /* the reverse, once the other has heard */

static struct fake_device *new_device(const char *profile)
{
    return fake_add_device(fake_profile(profile));
}

static void settle(void)
{
    TALK_UNTIL(out->acknowledged == out->sent && back->received == out->sent &&
               back->acknowledged == back->sent && out->received == back->sent);
}

static void exchange(unsigned count)
{
    party_send(one, out, count);
    party_send(other, back, count);
    settle();
}

/* The other side is never told an address: it has only what the first datagram carries. */
static void introduce(const char *address)
{
    out = party_connect(one, address);
    back = &other->dialogues[0];
    party_send(one, out, 1);
    settle();
}

static void open_pair(struct fake_device *first, struct fake_device *second)
{
    one = party_open(first);
    other = party_open(second);
    introduce(oob_address(other->endpoint));
}

static void open_pair_of(const char *profile)
{
    parties_clear();
    struct fake_device *first = new_device(profile);
    open_pair(first, new_device(profile));
}

/* Leaves a stream under way in each direction. */
static void begin_streams(void)
{
    unsigned before = other->received;

    party_send(one, out, STREAM);
    party_send(other, back, STREAM);
    TALK_UNTIL(other->received > before);
    REQUIRE(out->acknowledged < out->sent);
}

TEST(endpoints_talk_both_ways_on_every_kind_of_device)
{
    for (size_t i = 0; i < COUNT_OF(profiles); i++) {
        open_pair_of(profiles[i]);
        exchange(STREAM);

        bool can_gather = one->device->profile.elements > 1;
        CU_ASSERT_EQUAL(party_counter(one, "zero_copy_bytes") >= 10 * 60000, can_gather);
        CU_ASSERT(!*one->notice && !*other->notice);
    }
    parties_clear();
}

TEST(endpoints_meet_although_one_port_needs_a_grh_and_their_partition_tables_differ)
{
    for (int strict = 0; strict < 2; strict++) {
        parties_clear();
        struct fake_device *devices[] = {new_device("infiniband"), new_device("infiniband")};

        devices[strict]->ports[0].needs_grh = true;
        memcpy(devices[0]->ports[0].keys, (uint16_t[FAKE_KEYS_MAX]){0x7fff, 0x8042},
               sizeof(uint16_t[FAKE_KEYS_MAX]));
        memcpy(devices[1]->ports[0].keys, (uint16_t[FAKE_KEYS_MAX]){0x8042, 0, 0x7fff},
               sizeof(uint16_t[FAKE_KEYS_MAX]));
        open_pair(devices[0], devices[1]);
        exchange(MESSAGE_KINDS);
    }
    parties_clear();
}

TEST(the_subnet_managers_host_reaches_the_others_in_the_partition_that_they_share)
{
    for (int manager = 0; manager < 2; manager++) {
        parties_clear();
        struct fake_device *devices[] = {new_device("mlx5"), new_device("mlx5")};

        memcpy(devices[manager]->ports->keys, (uint16_t[]){0xffff, 0x8007, 0x8001}, 6);
        memcpy(devices[!manager]->ports->keys, (uint16_t[]){0x8002, 0x8001}, 4);
        open_pair(devices[0], devices[1]);
        exchange(MESSAGE_KINDS);
    }
    parties_clear();
}

TEST(an_endpoint_that_demands_ud_is_refused_on_iwarp_and_mana)
{
    static const char *const kinds[] = {"iwarp", "mana"};

    for (size_t i = 0; i < COUNT_OF(kinds); i++) {
        parties_clear();
        one = party_try_open(new_device(kinds[i]), NULL);
        CU_ASSERT(!one->endpoint && strcmp(one->notice, "rdma-no-datagrams") == 0);
    }
    parties_clear();
}

TEST(two_peers_on_roce_whose_only_devices_reopen_at_once_find_each_other)
{
    open_pair_of("bnxt_re");
    begin_streams();
    fake_raise(one->device, IBV_EVENT_DEVICE_FATAL);
    fake_raise(other->device, IBV_EVENT_DEVICE_FATAL);
    settle();

    CU_ASSERT(fake_counts.lookups > 0);
    parties_clear();
}

TEST(streams_outlast_failed_sends_and_silent_errors)
{
    for (size_t i = 0; i < COUNT_OF(profiles); i++) {
        open_pair_of(profiles[i]);

        begin_streams();
        fake_spoil_next_send(one->device);
        settle();
        CU_ASSERT(party_counter(one, "device_recoveries") == 1);

        begin_streams();
        fake_break_queue_pairs(other->device);
        settle();
        CU_ASSERT(party_counter(other, "device_recoveries") == 1);
    }
    parties_clear();
}

TEST(streams_and_regions_outlast_a_fatal_error_which_changes_the_address)
{
    for (size_t i = 0; i < COUNT_OF(profiles); i++) {
        open_pair_of(profiles[i]);
        REQUIRE(party_register(one) == OOB_OK);

        begin_streams();
        fake_kill(one->device);
        TALK_UNTIL(one->device->open_count == 0);
        one->device->is_dead = false;
        settle();

        CU_ASSERT_STRING_EQUAL(one->notice, "rdma-device-lost");
        CU_ASSERT_EQUAL(party_counter(one, "registrations"),
                        one->device->profile.elements > 1 ? 2 : 1);
    }
    parties_clear();
}

TEST(a_receiver_with_nothing_to_send_tells_its_new_address)
{
    open_pair_of("efa");
    fake_raise(other->device, IBV_EVENT_DEVICE_FATAL);
    TALK_UNTIL(party_counter(other, "device_recoveries") == 1);

    party_send(one, out, MESSAGE_KINDS);
    settle();
    parties_clear();
}

TEST(streams_follow_a_new_lid_and_move_to_the_second_port)
{
    parties_clear();
    struct fake_device *devices[] = {new_device("infiniband"), new_device("infiniband")};
    devices[0]->port_count = devices[1]->port_count = 2;
    open_pair(devices[0], devices[1]);

    for (int i = 0; i < 2; i++) {
        begin_streams();
        devices[i]->ports[0].state = IBV_PORT_DOWN;
        fake_raise(devices[i], IBV_EVENT_PORT_ERR);
        settle();
    }

    begin_streams();
    devices[1]->ports[1].lid += 100;
    fake_raise(devices[1], IBV_EVENT_LID_CHANGE);
    settle();
    parties_clear();
}

TEST(a_peer_whose_handle_blocks_holds_up_no_other_and_no_close)
{
    parties_clear();
    struct party *absent = party_open(new_device("roce"));
    one = party_open(new_device("roce"));
    other = party_open(new_device("roce"));

    absent->device->is_removed = true;
    fake_stall_absent_neighbours(true);
    party_send(one, party_connect(one, oob_address(absent->endpoint)), MESSAGE_KINDS);

    introduce(oob_address(other->endpoint));
    exchange(STREAM);
    CU_ASSERT_EQUAL(absent->received, 0);
    parties_clear();
}

TEST(more_peers_than_max_ah_all_get_their_messages)
{
    struct party *peers[PARTIES_MAX - 1];

    parties_clear();
    one = party_open(new_device("narrow"));
    for (size_t i = 0; i < COUNT_OF(peers); i++) {
        peers[i] = party_open(new_device("infiniband"));
        party_send(one, party_connect(one, oob_address(peers[i]->endpoint)), 2 * MESSAGE_KINDS);
    }

    for (size_t i = 0; i < COUNT_OF(peers); i++)
        TALK_UNTIL(one->dialogues[i].acknowledged == 2 * MESSAGE_KINDS &&
                   peers[i]->received == 2 * MESSAGE_KINDS);
    CU_ASSERT(party_counter(one, "address_handles") <= 4);
    parties_clear();
}

static struct party *open_at_second_try(struct fake_device *device)
{
    struct party *party = party_try_open(device, NULL);

    if (!party->endpoint)
        party = party_try_open(device, NULL);
    REQUIRE(party->endpoint);
    return party;
}

/* From opening to closing, with the call of this number refused. */
static void converse(const char *profile, unsigned failing_call)
{
    parties_clear();
    struct fake_device *devices[] = {new_device(profile), new_device(profile)};

    fake_settings.failing_call = failing_call;
    one = open_at_second_try(devices[0]);
    other = open_at_second_try(devices[1]);

    /* A device that is reopened before first contact leaves the old address leading nowhere. */
    out = party_connect(one, oob_address(other->endpoint));
    back = &other->dialogues[0];
    party_send(one, out, 1);
    TALK_UNTIL(party_connect(one, oob_address(other->endpoint)) == out && other->received > 0);
    exchange(MESSAGE_KINDS);
}

TEST(endpoints_lose_nothing_whichever_call_of_a_verb_fails)
{
    static const char *const kinds[] = {"infiniband", "efa"};

    for (size_t i = 0; i < COUNT_OF(kinds); i++) {
        unsigned call = 0;

        do
            converse(kinds[i], ++call);
        while (fake_counts.calls >= call);
        CU_ASSERT(call > 50);
    }
    parties_clear();
}

TEST(host_and_port_lead_to_an_endpoint_through_librdmacm)
{
    parties_clear();
    one = party_open(new_device("roce"));
    other = party_try_open(new_device("roce"), HELP_ARGS("ports", "7000"));
    REQUIRE(other->endpoint);

    /* With link=ud there is no socket, so this address exists within the fake alone. */
    introduce("192.0.2.11:7000");
    exchange(MESSAGE_KINDS);
    CU_ASSERT(fake_counts.lookups >= 1);
    parties_clear();
}
