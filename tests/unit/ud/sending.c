/* The send path: chains, copies, lazy registration, regions and the memory limit. */
#include <sys/mman.h>

#include "tests/unit/ud/station.h"

static struct station *from;
static struct station *to;

static void prepare(const char *profile)
{
    stations_clear();
    from = station_with(profile);
    to = station_with(profile);
}

static const struct link_counters *open_both(void)
{
    station_open(to);
    return &station_open(from)->link->counters;
}

static void send_buffer(const void *bytes, size_t size)
{
    send_message(from, to, (struct iovec[]){{"8 bytes", 8}, {(void *)bytes, size}}, 2);
}

static void send_awkward_layouts(uint8_t *bytes)
{
    struct iovec fifty[50];

    for (size_t i = 0; i < COUNT_OF(fifty); i++)
        fifty[i] = (struct iovec){bytes + 101 * i, 100};

    send_message(from, to, (struct iovec[]){{bytes, 100}, {NULL, 0}, {bytes + 200, 5000}}, 3);
    send_message(from, to, (struct iovec[]){{bytes + 4000, 3000}, {NULL, 0}, {bytes, 3000}}, 3);
    send_message(from, to, (struct iovec[]){{bytes + 4096, 4096}, {bytes, 4096}}, 2);
    send_message(from, to, fifty, COUNT_OF(fifty));
    send_buffer("a constant string", sizeof("a constant string"));
}

TEST(every_kind_of_device_carries_awkward_layouts_copied_and_registered)
{
    static const char *const profiles[] = {WORKING_PROFILES};

    for (size_t i = 0; i < 2 * COUNT_OF(profiles); i++) {
        prepare(profiles[i / 2]);
        from->options.zero_copy_threshold = i % 2 ? 1 : SIZE_MAX;
        const struct link_counters *counters = open_both();
        uint64_t pools = counters->pinned_bytes;
        uint8_t *bytes = patterned(17 * MIB);

        send_awkward_layouts(bytes);
        send_buffer(bytes, i % 2 ? 17 * MIB : 2 * MIB);

        bool can_gather = from->device->profile.elements > 1;
        CU_ASSERT_EQUAL(counters->zero_copy_bytes > 16 * MIB, i % 2 && can_gather);
        CU_ASSERT_EQUAL(counters->registrations > 0, i % 2 && can_gather);
        CU_ASSERT_EQUAL(counters->pinned_bytes, pools);
        CU_ASSERT_EQUAL(from->notice_count + fake_counts.drops, 0);
    }
}

TEST(a_run_of_small_datagrams_is_one_post_inline_with_one_completion)
{
    prepare("infiniband");
    open_both();
    struct link_route route = route_between(from, to);

    for (int i = 0; i < 20; i++)
        REQUIRE(queue_bytes(from, &route, "small", sizeof("small")) == 0);
    CU_ASSERT_EQUAL(fake_counts.posts, 0);

    from->call->flush(from->link);
    STEP_UNTIL(to->arrivals == 20);
    CU_ASSERT(fake_counts.posts == 1 && fake_counts.signalled_sends == 1);
    CU_ASSERT_EQUAL(fake_counts.inline_sends, 20);
}

TEST(a_small_datagram_allocates_nothing_and_does_not_wake_its_sender)
{
    prepare("roce");
    open_both();
    deliver(from, to);
    stations_settle();

    unsigned writables = from->writables;
    unsigned arms = fake_counts.arms;

    failing_allocation = 1;
    for (int i = 0; i < 1000; i++)
        deliver(from, to);
    CU_ASSERT_EQUAL(failing_allocation, 1);
    CU_ASSERT_EQUAL(from->writables, writables);
    CU_ASSERT_EQUAL(fake_counts.arms - arms, 1000);
}

static void fill_the_queue_and_wait(size_t size)
{
    struct link_route route = route_between(from, to);
    const uint8_t *bytes = patterned(size);

    deliver_on(from, &route, to);
    fake_settings.holds_sends = true;
    while (from->call->room(from->link, &route) > 0)
        REQUIRE(queue_bytes(from, &route, bytes, size) == 0);
    from->call->flush(from->link);
    stations_settle();

    unsigned writables = from->writables;
    fake_release_sends();
    STEP_UNTIL(from->writables > writables);
    CU_ASSERT(from->call->room(from->link, &route) > 0);
    STEP_UNTIL(to->last_size == size && memcmp(to->last, bytes, size) == 0);
    stations_settle();
}

TEST(a_full_send_queue_says_when_it_has_room_again)
{
    static const char *const profiles[] = {WORKING_PROFILES};

    for (size_t i = 0; i < 2 * COUNT_OF(profiles); i++) {
        prepare(profiles[i / 2]);
        from->options.busy_poll = to->options.busy_poll = i % 2;
        open_both();

        fill_the_queue_and_wait(1);
        fill_the_queue_and_wait(UD_MTU_MAX - 1);
        CU_ASSERT_EQUAL(fake_counts.arms == 0, i % 2 || from->device->profile.refuses_channels);
    }
}

TEST(pieces_below_the_threshold_are_copied_unless_they_are_adjacent)
{
    prepare("roce");
    const struct link_counters *counters = open_both();
    uint8_t *bytes = patterned(MIB);
    struct iovec pieces[32];

    for (size_t i = 0; i < COUNT_OF(pieces); i++)
        pieces[i] = (struct iovec){bytes + i * THRESHOLD, THRESHOLD - 1};
    send_message(from, to, pieces, COUNT_OF(pieces));
    CU_ASSERT(counters->registrations == 0 && counters->zero_copy_bytes == 0);

    for (size_t i = 0; i < COUNT_OF(pieces); i++)
        pieces[i].iov_base = bytes + i * (THRESHOLD - 1);
    send_message(from, to, pieces, COUNT_OF(pieces));
    CU_ASSERT(counters->registrations == 1 && counters->zero_copy_bytes > 31 * THRESHOLD);
}

TEST(a_piece_is_registered_at_its_first_packet_and_once_for_all_retransmissions)
{
    prepare("roce");
    const struct link_counters *counters = open_both();
    uint64_t pools = counters->pinned_bytes;
    struct iovec pieces[] = {{patterned(100000), 100000}, {patterned(100000), 100000}};
    struct message message = lend_message(from, pieces, 2);
    struct link_route route = route_between(from, to);

    CU_ASSERT_EQUAL(counters->registrations, 0);
    send_train(from, &route, &message, 0);
    CU_ASSERT_EQUAL(counters->registrations, 1);

    route.mtu = 1024;
    send_train(from, &route, &message, 777);
    CU_ASSERT_EQUAL(counters->registrations, 1);

    from->call->acknowledged(from->link, message.loan, 99999);
    CU_ASSERT(counters->pinned_bytes > pools);
    from->call->acknowledged(from->link, message.loan, 100000);
    CU_ASSERT_EQUAL(counters->pinned_bytes, pools);
    CU_ASSERT(from->call->recall(from->link, message.loan));
}

TEST(a_loan_comes_back_only_after_the_device_has_read_it)
{
    static const char *const profiles[] = {"mlx5", "efa", "efa-old"};

    for (size_t i = 0; i < 2 * COUNT_OF(profiles); i++) {
        prepare(profiles[i / 2]);
        from->options.busy_poll = i % 2;
        uint64_t pools = open_both()->pinned_bytes;
        struct iovec piece = {patterned(30000), 30000};
        struct message message = lend_message(from, &piece, 1);
        struct link_route route = route_between(from, to);

        fake_settings.holds_sends = true;
        expect_message(to, message.size);
        send_train(from, &route, &message, 0);
        CU_ASSERT(!from->call->recall(from->link, message.loan));
        stations_settle();
        CU_ASSERT_EQUAL(from->returns, 0);

        fake_release_sends();
        STEP_UNTIL(from->returns == 1 && to->message_bytes == message.size);
        check_message(to, &message);
        CU_ASSERT_EQUAL(from->link->counters.pinned_bytes, pools);
    }
}

TEST(a_retransmission_may_take_another_port_or_device)
{
    prepare("infiniband");
    from->device->port_count = 2;
    from->options.devices = "";
    const struct link_counters *counters = open_both();
    struct iovec piece = {patterned(30000), 30000};
    struct message message = lend_message(from, &piece, 1);
    struct link_route route = route_between(from, to);

    fake_settings.holds_sends = true;
    expect_message(to, message.size);
    for (route.local = 0; route.local < 3; route.local++)
        send_train(from, &route, &message, 0);
    CU_ASSERT_EQUAL(counters->registrations, 2);
    CU_ASSERT(!from->call->recall(from->link, message.loan));

    fake_release_sends();
    STEP_UNTIL(from->returns == 1 && to->message_bytes == 3 * message.size);
    check_message(to, &message);
}

TEST(closing_ends_loans_and_regions_in_silence)
{
    prepare("roce");
    open_both();
    struct iovec piece = {patterned(MIB), MIB};
    struct link_route route = route_between(from, to);
    struct link_region *region;

    fake_settings.holds_sends = true;
    REQUIRE(from->call->add_region(from->link, piece.iov_base, 100, &region, NULL) == 0);
    for (int i = 0; i < 2; i++) {
        struct message message = lend_message(from, &piece, 1);

        send_train(from, &route, &message, 0);
        CU_ASSERT(i == 0 || !from->call->recall(from->link, message.loan));
    }

    station_close(from);
    CU_ASSERT(from->returns == 0 && from->device->open_count == 0);
}

TEST(unacknowledged_windows_stay_within_the_budget_and_the_rest_is_copied)
{
    prepare("roce");
    from->options.pin_budget = MIB;
    const struct link_counters *counters = open_both();
    uint64_t pools = counters->pinned_bytes;
    struct iovec piece = {patterned(4 * MIB), 4 * MIB};
    struct message message = lend_message(from, &piece, 1);
    struct link_route route = route_between(from, to);

    expect_message(to, message.size);
    for (size_t position = 0; position < message.size; stations_settle())
        position = send_train(from, &route, &message, position);

    check_message(to, &message);
    CU_ASSERT(counters->pinned_bytes - pools > MIB / 2 && counters->pinned_bytes - pools <= MIB);
    CU_ASSERT_EQUAL(from->notice_count, 0);
}

TEST(a_refused_registration_falls_back_to_copying_with_one_notice)
{
    prepare("roce");
    const struct link_counters *counters = open_both();

    fake_settings.failing_verb = "ibv_reg_mr";
    fake_settings.error = EFAULT;
    send_buffer(patterned(6 * MIB), 6 * MIB);

    CU_ASSERT(counters->registration_failures == 3 && counters->zero_copy_bytes == 0);
    CU_ASSERT_EQUAL(from->notice_count, 1);
    CU_ASSERT(is_about(from->notice, "rdma-registration-failed", "Bad address"));
}

TEST(read_only_memory_is_sent_without_a_copy)
{
    prepare("roce");
    const struct link_counters *counters = open_both();
    void *zeroes = mmap(NULL, MIB, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

    send_buffer(zeroes, MIB);
    CU_ASSERT_EQUAL(counters->zero_copy_bytes, MIB);
    munmap(zeroes, MIB);
}

TEST(where_a_fork_would_harm_pinned_pages_none_of_the_users_are_pinned)
{
    for (int status = IBV_FORK_DISABLED; status <= IBV_FORK_ENABLED; status++) {
        prepare("roce");
        fake_settings.fork_status = status;
        const struct link_counters *counters = open_both();
        uint8_t *bytes = patterned(MIB);
        struct link_region *region;

        REQUIRE(from->call->add_region(from->link, bytes, MIB, &region, NULL) == 0);
        send_buffer(bytes, MIB);
        CU_ASSERT_EQUAL(counters->registrations, 0);
    }
}

TEST(regions_serve_many_sends_and_small_pieces_and_may_overlap)
{
    prepare("roce");
    const struct link_counters *counters = open_both();
    uint64_t pools = counters->pinned_bytes;
    uint8_t *bytes = patterned(MIB);
    struct link_region *regions[3];

    REQUIRE(from->call->add_region(from->link, bytes + 500, 10, &regions[0], NULL) == 0);
    REQUIRE(from->call->add_region(from->link, bytes, MIB, &regions[1], NULL) == 0);
    REQUIRE(from->call->add_region(from->link, bytes, 20, &regions[2], NULL) == 0);

    send_buffer(bytes, MIB);
    send_buffer(bytes + 600, 1000);
    CU_ASSERT(counters->registrations == 3 && counters->zero_copy_bytes == MIB + 1000);

    from->call->drop_region(from->link, regions[1]);
    send_buffer(bytes + 600, 1000);
    CU_ASSERT_EQUAL(counters->zero_copy_bytes, MIB + 1000);

    from->call->drop_region(from->link, regions[0]);
    from->call->drop_region(from->link, regions[2]);
    CU_ASSERT_EQUAL(counters->pinned_bytes, pools);
}

TEST(a_dropped_region_stays_registered_for_the_send_that_uses_it)
{
    prepare("roce");
    const struct link_counters *counters = open_both();
    uint64_t pools = counters->pinned_bytes;
    struct iovec piece = {patterned(MIB), MIB};
    struct link_route route = route_between(from, to);
    struct link_region *region;

    REQUIRE(from->call->add_region(from->link, piece.iov_base, MIB, &region, NULL) == 0);
    struct message message = lend_message(from, &piece, 1);
    size_t position = send_train(from, &route, &message, 0);

    from->call->drop_region(from->link, region);
    send_train(from, &route, &message, position);
    CU_ASSERT(counters->registrations == 1 && counters->pinned_bytes >= pools + MIB);

    CU_ASSERT(from->call->recall(from->link, message.loan));
    CU_ASSERT_EQUAL(counters->pinned_bytes, pools);
}

/* Under a limit one station talks to itself, since the limit is the process's. */
static int open_under_limit(size_t limit)
{
    stations_clear();
    fake_settings.memlock_limit = limit;
    from = to = station_with("roce");
    return station_try_open(from);
}

TEST(under_the_usual_limit_a_large_send_goes_in_windows_without_a_word)
{
    REQUIRE(open_under_limit(8 * MIB) == 0);
    send_buffer(patterned(32 * MIB), 32 * MIB);

    CU_ASSERT(from->link->counters.zero_copy_bytes > 31 * MIB);
    CU_ASSERT_EQUAL(from->notice_count, 0);
}

TEST(a_region_past_the_limit_is_refused_with_the_need)
{
    struct link_region *region;

    REQUIRE(open_under_limit(8 * MIB) == 0);
    CU_ASSERT_EQUAL(
        from->call->add_region(from->link, patterned(9 * MIB), 9 * MIB, &region, &from->report),
        ENOMEM);
    CU_ASSERT(is_about(from->report, "memlock-too-low", "is 8192 KiB, and liboob needs 97"));
}

TEST(at_64_kibibytes_the_pools_shrink_and_the_user_is_told_once)
{
    REQUIRE(open_under_limit(64 * KIB) == 0);
    send_buffer(patterned(MIB), MIB);

    CU_ASSERT_EQUAL(from->notice_count, 1);
    CU_ASSERT(is_about(from->notice, "memlock-too-low", "The limit is 64 KiB"));
    CU_ASSERT(is_about(from->notice, "memlock-too-low", "ulimit -l 8192"));
}

TEST(a_limit_too_low_for_any_pool_refuses_the_link)
{
    CU_ASSERT_EQUAL(open_under_limit(16 * KIB), ENOMEM);
    CU_ASSERT(is_about(from->report, "memlock-too-low", "RDMA cannot be used"));
    stations_clear();
}
