/* How far other traffic holds a message up, between two processes. It prints JSON.
 *
 *     isolation urgent MIB    an urgent message's round trip, behind a message of MIB mebibytes
 *     isolation stalled MIB   the time for such a message, beside a sender that stopped in one
 *     isolation silent MIB    the rate of small messages, with that much queued for a silent peer
 *
 * Options come from OOB_* variables. */
#include <err.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include <oob.h>

#define TAG_QUESTION 1
#define UNDER_WAY_PACKETS 300 /* by when a large message is in full flow */
#define SMALL_BYTES 64
#define RATE_SECONDS 0.5
#define SENDS_A_LOOK 1000 /* at the clock */

static oob_endpoint *endpoint;
static oob_peer server;
static char server_address[4096];
static struct iovec large;
static bool is_large_sent;

static void check(int status)
{
    if (status != OOB_OK)
        errx(EXIT_FAILURE, "%s", oob_status_text(status));
}

static double seconds(void)
{
    struct timespec now;

    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

/* It has no thread, so it is silent whenever it is not called. */
static oob_endpoint *open_endpoint(void)
{
    oob_config *config = oob_config_new();
    oob_endpoint *opened;

    check(config ? oob_config_set(config, "progress", "manual", NULL) : OOB_NO_MEMORY);
    check(oob_config_set_key(config, "a key for this benchmark and no more", OOB_KEY_MIN, NULL));
    check(oob_open(config, &opened, NULL));
    oob_config_free(config);
    return opened;
}

static void serve(int address_pipe)
{
    endpoint = open_endpoint();
    dprintf(address_pipe, "%s", oob_address(endpoint));
    for (;;) {
        oob_event *event;

        oob_wait(endpoint, -1);
        while ((event = oob_next_event(endpoint))) {
            if (oob_event_type(event) == OOB_EVENT_DISCONNECTED)
                _exit(EXIT_SUCCESS);
            if (oob_event_tag(event) == TAG_QUESTION)
                check(oob_send(endpoint, oob_event_peer(event), 0, NULL, 0, OOB_URGENT));
            oob_event_free(event);
        }
    }
}

static void await(int type)
{
    for (int seen = 0; seen != type;) {
        check(oob_wait(endpoint, -1));

        oob_event *event = oob_next_event(endpoint);
        check(oob_event_status(event));
        seen = oob_event_type(event);
        is_large_sent |= seen == OOB_EVENT_SENT;
        oob_event_free(event);
    }
}

static void ask(unsigned flags)
{
    int status;

    while ((status = oob_send(endpoint, server, TAG_QUESTION, NULL, 0, flags)) == OOB_AGAIN)
        await(OOB_EVENT_WRITABLE);
    check(status);
    await(OOB_EVENT_MESSAGE);
}

static void begin_large(oob_endpoint *sender)
{
    oob_peer peer;

    check(oob_connect(sender, server_address, &peer, NULL));
    check(oob_sendv(sender, peer, 0, &large, 1, 0, NULL));
    for (uint64_t sent = 0; sent < UNDER_WAY_PACKETS;) {
        check(oob_process(sender));
        check(oob_counter(sender, "packets_sent", &sent));
    }
}

static void time_urgent(void)
{
    begin_large(endpoint);

    double start = seconds();
    ask(OOB_URGENT);
    printf("{\"ms\": %f, \"overtook\": %d}\n", (seconds() - start) * 1e3, !is_large_sent);
}

static void time_beside_stalled(oob_endpoint *other)
{
    begin_large(other);

    double start = seconds();
    check(oob_sendv(endpoint, server, 0, &large, 1, 0, NULL));
    await(OOB_EVENT_SENT);
    printf("{\"ms\": %f}\n", (seconds() - start) * 1e3);
}

static void rate_beside_silent(const oob_endpoint *other)
{
    static const char small[SMALL_BYTES];
    size_t sent = 0;
    size_t refusals = 0;
    oob_peer silent;

    check(oob_connect(endpoint, oob_address(other), &silent, NULL));
    check(oob_sendv(endpoint, silent, 0, &large, 1, 0, NULL));

    double start = seconds();
    while (sent % SENDS_A_LOOK > 0 || seconds() - start < RATE_SECONDS) {
        int status = oob_send(endpoint, server, 0, small, sizeof small, 0);

        if (status == OOB_AGAIN) {
            refusals++;
            await(OOB_EVENT_WRITABLE);
        } else {
            check(status);
            sent++;
        }
    }
    ask(0);
    printf("{\"messages_per_second\": %f, \"sent\": %zu, \"refusals\": %zu}\n",
           (double)sent / (seconds() - start), sent, refusals);
}

int main(int argc, char **argv)
{
    int address_pipe[2];

    if (argc != 3)
        errx(2, "usage: isolation urgent|stalled|silent MIB");
    pid_t child = pipe(address_pipe) == 0 ? fork() : -1;
    if (child == 0)
        serve(address_pipe[1]);
    if (child < 0 || close(address_pipe[1]) != 0 ||
        read(address_pipe[0], server_address, sizeof server_address - 1) <= 0)
        errx(EXIT_FAILURE, "the server did not start");

    large.iov_len = strtoul(argv[2], NULL, 10) << 20;
    large.iov_base = calloc(large.iov_len + 1, 1);
    check(large.iov_base ? OOB_OK : OOB_NO_MEMORY);
    endpoint = open_endpoint();
    check(oob_connect(endpoint, server_address, &server, NULL));
    ask(0);

    oob_endpoint *other = open_endpoint();
    if (strcmp(argv[1], "urgent") == 0)
        time_urgent();
    else if (strcmp(argv[1], "stalled") == 0)
        time_beside_stalled(other);
    else
        rate_beside_silent(other);

    oob_close(endpoint);
    oob_close(other);
    free(large.iov_base);
    return waitpid(child, NULL, 0) == child ? EXIT_SUCCESS : EXIT_FAILURE;
}
