/* The library's thread, and the program's own. */
#include <glob.h>
#include <poll.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "tests/unit/embedding/sides.h"

#define SENDERS 3
#define TAKERS 3
#define RING_MAX 3
#define MESSAGES_A_SENDER 1000
#define QUIET_US 600000 /* longer than a connection takes to come to rest */

/* How many progress threads there are. Adds up how often they have gone to sleep. */
static size_t count_threads(unsigned long *sleeps)
{
    static const char field[] = "voluntary_ctxt_switches:";
    size_t count = 0;
    glob_t found;

    *sleeps = 0;
    REQUIRE(glob("/proc/self/task/*/status", 0, NULL, &found) == 0);
    for (size_t i = 0; i < found.gl_pathc; i++) {
        FILE *status = fopen(found.gl_pathv[i], "r");
        char line[256];
        bool is_ours = status && fgets(line, sizeof line, status) && strstr(line, "oob-progress");

        count += is_ours;
        while (is_ours && fgets(line, sizeof line, status))
            if (strncmp(line, field, strlen(field)) == 0)
                *sleeps += strtoul(line + strlen(field), NULL, 10);
        if (status)
            fclose(status);
    }
    globfree(&found);
    return count;
}

TEST(a_program_that_never_calls_still_receives_and_sends)
{
    static const char large[300000];

    for (int spins = 0; spins < 2; spins++) {
        oob_endpoint *busy = side_open(OPTIONS("busy_poll", spins ? "yes" : "no"));
        oob_endpoint *other = side_open(NULL);

        deliver(other, side_connect(other, busy), large, sizeof large);

        /* Only the first of a burst leaves at once. */
        oob_peer back = side_connect(busy, other);
        for (uint32_t tag = 0; tag < 3; tag++)
            REQUIRE(oob_send(busy, back, tag, "result", 6, 0) == OOB_OK);
        for (uint32_t tag = 0; tag < 3; tag++) {
            oob_event *message = await(other, OOB_EVENT_MESSAGE);

            CU_ASSERT_EQUAL(oob_event_tag(message), tag);
            oob_event_free(message);
        }
        oob_close(busy);
        oob_close(other);
    }
}

TEST(the_descriptor_wakes_for_events_that_the_thread_queued)
{
    struct sides sides = sides_open(NULL);
    struct pollfd polled = {oob_fd(sides.far), POLLIN, 0};

    for (int round = 0; round < 2; round++) {
        size_t messages = 0;
        oob_event *event;

        deliver(sides.near, sides.peer, "order", 5);
        usleep(QUIET_US);
        CU_ASSERT_EQUAL(poll(&polled, 1, 0), 1);

        REQUIRE(oob_process(sides.far) == OOB_OK);
        while ((event = oob_next_event(sides.far))) {
            messages += oob_event_type(event) == OOB_EVENT_MESSAGE;
            oob_event_free(event);
        }
        CU_ASSERT_EQUAL(messages, 1);
        for (int turns = 0; poll(&polled, 1, 0) > 0; turns++)
            REQUIRE(turns < 1000 && oob_process(sides.far) == OOB_OK);
    }
    sides_close(&sides);
}

TEST(an_idle_endpoint_does_not_wake_up)
{
    struct sides sides = sides_open(NULL);
    unsigned long before;
    unsigned long after;
    int attempts = 0;

    deliver(sides.near, sides.peer, "last", 4);
    do {
        REQUIRE(++attempts < 50 && count_threads(&before) == 2);
        usleep(QUIET_US);
        count_threads(&after);
    } while (after != before);
    sides_close(&sides);
}

TEST(manual_progress_starts_no_thread_and_does_nothing_between_calls)
{
    struct sides sides = sides_open(OPTIONS("progress", "manual"));
    unsigned long sleeps;

    CU_ASSERT_EQUAL(oob_wait(sides.near, 100), OOB_TIMED_OUT);
    CU_ASSERT_EQUAL(counter(sides.far, "packets_received"), 0);
    CU_ASSERT_EQUAL(count_threads(&sleeps), 0);
    sides_close(&sides);
}

struct crowd {
    struct sides sides;
    atomic_uint senders, taken, faults;
    atomic_uchar seen[SENDERS][MESSAGES_A_SENDER];
    oob_event *_Atomic passed_on; /* for the next taker to free */
};

static void *send_all(void *argument)
{
    struct crowd *crowd = argument;
    uint32_t sender = crowd->senders++;
    uint32_t words[1024] = {0};

    for (uint32_t number = 0; number < MESSAGES_A_SENDER; number++) {
        size_t size = number % 16 ? sizeof *words : sizeof words;
        int status;

        words[0] = number;
        while ((status = oob_send(crowd->sides.near, crowd->sides.peer, sender, words, size, 0)) ==
               OOB_AGAIN)
            usleep(1000);
        crowd->faults += status != OOB_OK || !*oob_address(crowd->sides.near);
    }
    return NULL;
}

/* The last message ends every taker's wait, through a shutdown. */
static void *take_all(void *argument)
{
    struct crowd *crowd = argument;
    oob_endpoint *endpoint = crowd->sides.far;
    int status;

    while ((status = oob_wait(endpoint, WAIT_LIMIT_MS)) == OOB_OK) {
        oob_event *event = oob_next_event(endpoint);

        if (event && oob_event_type(event) == OOB_EVENT_MESSAGE) {
            crowd->seen[oob_event_tag(event)][*(const uint32_t *)oob_event_data(event)]++;
            if (++crowd->taken == SENDERS * MESSAGES_A_SENDER)
                crowd->faults += oob_shutdown(endpoint, -1, NULL) != OOB_OK;
        }
        oob_event_free(atomic_exchange(&crowd->passed_on, event));
    }
    crowd->faults += status != OOB_CLOSED;
    return NULL;
}

static void run_crowd(const char *const *options)
{
    struct crowd crowd = {.sides.near = side_open(OPTIONS("send_budget", "64K")),
                          .sides.far = side_open(options)};
    pthread_t threads[SENDERS + TAKERS];
    size_t wrong = 0;

    crowd.sides.peer = side_connect(crowd.sides.near, crowd.sides.far);
    for (size_t i = 0; i < SENDERS + TAKERS; i++)
        REQUIRE(pthread_create(&threads[i], NULL, i < TAKERS ? take_all : send_all, &crowd) == 0);
    for (size_t i = 0; i < SENDERS + TAKERS; i++)
        pthread_join(threads[i], NULL);

    for (size_t sender = 0; sender < SENDERS; sender++)
        for (size_t number = 0; number < MESSAGES_A_SENDER; number++)
            wrong += crowd.seen[sender][number] != 1;
    CU_ASSERT(wrong == 0 && crowd.faults == 0);
    sides_close(&crowd.sides);
    oob_event_free(crowd.passed_on);
}

TEST(many_threads_send_wait_take_and_free_at_once)
{
    run_crowd(OPTIONS("receive_budget", "64K"));
    run_crowd(OPTIONS("progress", "manual"));
    run_crowd(OPTIONS("busy_poll", "yes"));
}

static void *await_message(void *endpoint)
{
    oob_event *event = NULL;

    while (!event && oob_wait(endpoint, WAIT_LIMIT_MS) == OOB_OK) {
        event = oob_next_event(endpoint);
        if (oob_event_type(event) != OOB_EVENT_MESSAGE) {
            oob_event_free(event);
            event = NULL;
        }
    }
    return event;
}

TEST(a_thread_that_waits_sends_what_another_queues)
{
    struct sides sides = {side_open(OPTIONS("progress", "manual")), side_open(NULL), 0};
    pthread_t waiter;
    void *answer;

    REQUIRE(pthread_create(&waiter, NULL, await_message, sides.near) == 0);
    usleep(20000);
    sides.peer = side_connect(sides.near, sides.far);
    for (int i = 0; i < 3; i++)
        REQUIRE(oob_send(sides.near, sides.peer, 0, NULL, 0, 0) == OOB_OK);
    for (int i = 0; i < 3; i++)
        oob_event_free(await(sides.far, OOB_EVENT_MESSAGE));

    REQUIRE(oob_send(sides.far, side_connect(sides.far, sides.near), 0, NULL, 0, 0) == OOB_OK);
    pthread_join(waiter, &answer);
    CU_ASSERT_PTR_NOT_NULL(answer);
    oob_event_free(answer);
    sides_close(&sides);
}

static void *shut_down(void *endpoint)
{
    return oob_shutdown(endpoint, -1, NULL) == OOB_OK ? endpoint : NULL;
}

/* Makes a shutdown wait for `gate`, which answers only once it is called. */
static void hold_at(oob_endpoint *endpoint, const oob_endpoint *gate)
{
    REQUIRE(oob_send(endpoint, side_connect(endpoint, gate), 0, NULL, 0, 0) == OOB_OK);
}

static void await_shutdown_start(oob_endpoint *endpoint, const oob_endpoint *gate)
{
    oob_peer peer;

    while (oob_connect(endpoint, oob_address(gate), &peer, NULL) == OOB_OK)
        usleep(1000);
}

/* Each fills the budget of the next. Two of them are both sides of one connection. None may leave
 * before all have begun, or the one before it would rightly find its peer gone. */
static void shut_down_a_ring(size_t count, size_t size, unsigned flags)
{
    static const char bytes[100000];
    oob_endpoint *gate = side_open(OPTIONS("progress", "manual"));
    oob_endpoint *ring[RING_MAX];
    pthread_t threads[RING_MAX];

    for (size_t i = 0; i < count; i++)
        ring[i] = side_open(OPTIONS("receive_budget", "64K"));
    for (size_t i = 0; i < count; i++)
        deliver(ring[i], side_connect(ring[i], ring[(i + 1) % count]), NULL, 0);
    for (size_t i = 0; i < count; i++) {
        oob_peer next = side_connect(ring[i], ring[(i + 1) % count]);

        for (size_t message = 1; message < 4 * (i + 2); message++)
            REQUIRE(oob_send(ring[i], next, 0, bytes, size, flags) == OOB_OK);
        hold_at(ring[i], gate);
    }

    for (size_t i = 0; i < count; i++) {
        REQUIRE(pthread_create(&threads[i], NULL, shut_down, ring[i]) == 0);
        await_shutdown_start(ring[i], gate);
    }
    for (size_t i = 0; i < count; i++) {
        void *succeeded;

        while (pthread_tryjoin_np(threads[i], &succeeded) != 0) {
            oob_wait(gate, 1);
            oob_event_free(oob_next_event(gate));
        }
        CU_ASSERT_PTR_NOT_NULL(succeeded);
    }
    for (size_t i = 0; i < count; i++)
        CU_ASSERT_EQUAL(counter(ring[(i + 1) % count], "messages_received"), 4 * (i + 2));
    for (size_t i = 0; i < count; i++)
        oob_close(ring[i]);
    oob_close(gate);
}

TEST(endpoints_with_full_budgets_all_shut_down_at_once)
{
    shut_down_a_ring(2, 100000, 0);
    shut_down_a_ring(RING_MAX, 100000, 0);
}

TEST(endpoints_with_full_urgent_windows_all_shut_down_at_once)
{
    shut_down_a_ring(2, 2500, OOB_URGENT);
    shut_down_a_ring(RING_MAX, 2500, OOB_URGENT);
}

TEST(a_shutdown_tells_of_a_loss_that_the_thread_found_unless_its_event_was_taken)
{
    for (int is_taken = 0; is_taken < 2; is_taken++) {
        oob_endpoint *near = side_open(OPTIONS("peer_timeout", "50ms"));
        oob_endpoint *far = side_open(OPTIONS("progress", "manual"));

        REQUIRE(oob_send(near, side_connect(near, far), 0, "lost", 4, 0) == OOB_OK);
        while (counter(near, "peers") > 0)
            usleep(1000);
        if (is_taken)
            oob_event_free(await(near, OOB_EVENT_DISCONNECTED));

        CU_ASSERT_EQUAL(oob_shutdown(near, -1, NULL), is_taken ? OOB_OK : OOB_CLOSED);
        oob_close(near);
        oob_close(far);
    }
}

static void *free_event(void *event)
{
    oob_event_free(event);
    return NULL;
}

TEST(a_message_may_be_freed_while_its_endpoint_closes)
{
    struct sides sides = sides_open(NULL);
    pthread_t thread;

    deliver(sides.near, sides.peer, "kept", 4);
    REQUIRE(pthread_create(&thread, NULL, free_event, await(sides.far, OOB_EVENT_MESSAGE)) == 0);
    sides_close(&sides);
    CU_ASSERT_EQUAL(pthread_join(thread, NULL), 0);
}
