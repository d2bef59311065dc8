/* The sending side. It reports its progress and its route as a line of JSON at the end, and in an
 * endless stream at each tick. */
#include <inttypes.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <time.h>

#include "tests/network/stream/stream.h"

#define TICK_MS 50

/* An endless stream is paced, so that it leaves an emulated guest time for the test's commands. */
#define MESSAGES_A_TICK 4
#define IN_FLIGHT_MAX 20

#define ENCRYPT_EVERY 5

struct sender {
    oob_endpoint *endpoint;
    oob_peer peer;
    uint32_t sent;
    uint32_t acknowledged;
    bool may_start; /* a counted stream waits for the receiver's word */
};

static volatile sig_atomic_t stopping;

static void stop(int number)
{
    stopping = number;
}

static int64_t now_ms(void)
{
    struct timespec now;

    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

static void report(const struct sender *sender)
{
    static const char *const cells[] = {"link", "device", "local", "remote", "mtu"};
    oob_table *routes;
    uint64_t retransmits;

    stream_check(oob_list_routes(sender->endpoint, sender->peer, &routes), NULL);
    stream_check(oob_counter(sender->endpoint, "retransmits", &retransmits), NULL);

    printf("{\"acknowledged\": %" PRIu32 ", \"retransmits\": %" PRIu64, sender->acknowledged,
           retransmits);
    for (size_t row = 0; row < oob_table_rows(routes); row++) {
        if (strcmp(oob_table_get(routes, row, "active"), "yes") != 0)
            continue;
        for (size_t i = 0; i < sizeof cells / sizeof *cells; i++) {
            const char *value = oob_table_get(routes, row, cells[i]);

            printf(", \"%s\": \"%s\"", cells[i], value != NULL ? value : "");
        }
    }
    puts("}");
    oob_table_free(routes);
}

/* Sends those below `limit` that may be in flight. */
static void send_more(struct sender *sender, uint32_t limit)
{
    while (sender->sent < limit && sender->sent - sender->acknowledged < IN_FLIGHT_MAX) {
        struct iovec message = stream_message(sender->sent);
        unsigned flags = sender->sent % ENCRYPT_EVERY == 0 ? OOB_ENCRYPT : 0;
        int status =
            oob_sendv(sender->endpoint, sender->peer, sender->sent, &message, 1, flags, NULL);

        /* An event will say why. */
        if (status == OOB_CLOSED)
            return;
        stream_check(status, NULL);
        sender->sent++;
    }
}

static void take_event(struct sender *sender, int timeout_ms)
{
    oob_event *event = stream_next_event(sender->endpoint, timeout_ms);

    if (event == NULL)
        return;

    /* A failed send is followed by the disconnection, which has the better report. */
    if (oob_event_type(event) == OOB_EVENT_SENT && oob_event_status(event) == OOB_OK)
        sender->acknowledged++;
    else if (oob_event_type(event) == OOB_EVENT_MESSAGE)
        sender->may_start = true;
    else if (oob_event_type(event) == OOB_EVENT_DISCONNECTED)
        stream_check(oob_event_status(event), oob_event_error(event));
    oob_event_free(event);
}

static void send_until_stopped(struct sender *sender)
{
    while (!stopping) {
        int64_t tick_end = now_ms() + TICK_MS;
        uint32_t limit = sender->sent + MESSAGES_A_TICK;

        for (int64_t left = TICK_MS; left > 0; left = tick_end - now_ms()) {
            send_more(sender, limit);
            take_event(sender, (int)left);
        }
        report(sender);
    }
}

void stream_send(oob_endpoint *endpoint, const char *address, uint32_t count)
{
    struct sender sender = {.endpoint = endpoint};
    oob_error *error = NULL;
    int status = oob_connect(endpoint, address, &sender.peer, &error);

    stream_check(status, error);
    if (count == STREAM_END) {
        signal(SIGUSR1, stop);
        send_until_stopped(&sender);
        count = sender.sent;
    } else {
        while (!sender.may_start)
            take_event(&sender, -1);
    }

    while (sender.acknowledged < count) {
        send_more(&sender, count);
        take_event(&sender, -1);
    }
    report(&sender);

    stream_check(oob_send(endpoint, sender.peer, STREAM_END, &count, sizeof count, 0), NULL);
    status = oob_shutdown(endpoint, -1, &error);
    stream_check(status, error);
}
