/* The receiving side, which checks every message. */
#include <err.h>
#include <inttypes.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#include "tests/network/stream/stream.h"

/* A sender's farewell can be lost. By then it has had this long to hear that all has arrived. */
#define LINGER_MS 10000

#define MESSAGES_A_PAUSE 16

struct sender {
    oob_peer peer;
    uint32_t received;
    bool ended;
};

struct receiver {
    struct sender *senders;
    size_t sender_count;
    size_t connected;
    size_t ended;
    size_t gone;

    uint64_t messages;
    uint64_t bytes;

    /* How far the slowest sender had come when the first one ended. */
    uint32_t fewest_at_first_end;
};

static struct sender *sender_of(struct receiver *receiver, oob_peer peer)
{
    for (size_t i = 0; i < receiver->connected; i++)
        if (receiver->senders[i].peer == peer)
            return &receiver->senders[i];
    errx(EXIT_FAILURE, "an event came from a peer that was never announced");
}

static void take_end(struct receiver *receiver, struct sender *sender, const oob_event *event)
{
    if (oob_event_size(event) != sizeof sender->received ||
        memcmp(oob_event_data(event), &sender->received, sizeof sender->received) != 0)
        errx(EXIT_FAILURE, "the stream ended early, after %" PRIu32 " messages", sender->received);
    sender->ended = true;

    if (receiver->ended++ > 0)
        return;
    receiver->fewest_at_first_end = sender->received;
    for (size_t i = 0; i < receiver->sender_count; i++)
        if (receiver->senders[i].received < receiver->fewest_at_first_end)
            receiver->fewest_at_first_end = receiver->senders[i].received;
}

static void take_message(struct receiver *receiver, const oob_event *event)
{
    struct sender *sender = sender_of(receiver, oob_event_peer(event));
    struct iovec expected = stream_message(sender->received);
    uint32_t tag = oob_event_tag(event);

    if (sender->ended)
        errx(EXIT_FAILURE, "message %" PRIu32 " came after the end", tag);
    if (tag == STREAM_END) {
        take_end(receiver, sender, event);
        return;
    }

    if (tag != sender->received)
        errx(EXIT_FAILURE, "message %" PRIu32 " came in place of %" PRIu32, tag, sender->received);
    if (oob_event_size(event) != expected.iov_len ||
        (expected.iov_len > 0 &&
         memcmp(oob_event_data(event), expected.iov_base, expected.iov_len) != 0))
        errx(EXIT_FAILURE, "message %" PRIu32 " is damaged", tag);

    sender->received++;
    receiver->messages++;
    receiver->bytes += expected.iov_len;
}

static void take_event(struct receiver *receiver, const oob_event *event)
{
    switch (oob_event_type(event)) {
    case OOB_EVENT_CONNECTED:
        if (receiver->connected == receiver->sender_count)
            errx(EXIT_FAILURE, "there are more connections than senders");
        receiver->senders[receiver->connected++].peer = oob_event_peer(event);
        break;
    case OOB_EVENT_MESSAGE:
        take_message(receiver, event);
        break;
    case OOB_EVENT_DISCONNECTED:
        if (!sender_of(receiver, oob_event_peer(event))->ended)
            stream_check(oob_event_status(event), oob_event_error(event));
        receiver->gone++;
        break;
    default:
        break;
    }
}

static void summarize(const struct receiver *receiver)
{
    struct rusage usage;

    getrusage(RUSAGE_SELF, &usage);
    printf("{\"messages\": %" PRIu64 ", \"bytes\": %" PRIu64 ", \"fewest_at_first_end\": %" PRIu32
           ", \"peak_memory\": %ld}\n",
           receiver->messages, receiver->bytes, receiver->fewest_at_first_end,
           usage.ru_maxrss * 1024);
}

/* Starts the senders together. One that is alone is rightly given all the credit there is, and
 * could be done before the others had begun. */
static void start_all(oob_endpoint *endpoint, struct receiver *receiver)
{
    while (receiver->connected < receiver->sender_count) {
        oob_event *event = stream_next_event(endpoint, -1);

        if (event != NULL)
            take_event(receiver, event);
        oob_event_free(event);
    }
    for (size_t i = 0; i < receiver->sender_count; i++)
        stream_check(oob_send(endpoint, receiver->senders[i].peer, 0, NULL, 0, 0), NULL);
}

void stream_receive(oob_endpoint *endpoint, size_t sender_count, unsigned pause_us)
{
    struct receiver receiver = {.senders = calloc(sender_count, sizeof(struct sender)),
                                .sender_count = sender_count};

    if (receiver.senders == NULL)
        err(EXIT_FAILURE, "calloc");
    puts(oob_address(endpoint));
    start_all(endpoint, &receiver);

    while (receiver.gone < sender_count) {
        oob_event *event = stream_next_event(endpoint, LINGER_MS);

        if (event == NULL && receiver.ended == sender_count)
            break;
        if (event == NULL)
            continue;
        take_event(&receiver, event);
        oob_event_free(event);

        /* Slow to free events, but not so slow to process that it looks dead. */
        if (pause_us > 0 && receiver.messages % MESSAGES_A_PAUSE == 0) {
            usleep(pause_us);
            stream_check(oob_process(endpoint), NULL);
        }
    }

    summarize(&receiver);
    free(receiver.senders);
}
