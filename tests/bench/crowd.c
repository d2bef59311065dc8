/* What idle peers cost an endpoint: memory, descriptors, and time for a message.
 *
 * Every peer is a real endpoint on loopback, in a child that exits without closing it. */
#include <dirent.h>
#include <err.h>
#include <malloc.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "oob/oob.h"

#define FEW 10
#define MANY 100000
#define VISITORS_A_CHILD 100
#define ROUND_TRIPS 20000
#define RUNS 11

static void check(int status)
{
    if (status != OOB_OK)
        errx(1, "%s", oob_status_text(status));
}

static oob_endpoint *open_endpoint(void)
{
    oob_config *config = oob_config_new();
    oob_endpoint *endpoint;

    check(oob_config_set(config, "link", "udp", NULL));
    check(oob_config_set(config, "progress", "manual", NULL));
    check(oob_config_set(config, "iface", "127.0.0.1", NULL));
    check(oob_config_set_key(config, "a key for this benchmark and no more", 32, NULL));
    check(oob_open(config, &endpoint, NULL));
    oob_config_free(config);
    return endpoint;
}

/* Drops events up to one of `type`, and returns its peer; or OOB_PEER_NONE after a quiet time. */
static oob_peer await(oob_endpoint *endpoint, int type, int timeout_ms)
{
    for (;;) {
        oob_event *event = oob_next_event(endpoint);

        if (!event && oob_wait(endpoint, timeout_ms) != OOB_OK)
            return OOB_PEER_NONE;

        oob_peer peer = event && oob_event_type(event) == type ? oob_event_peer(event) : 0;
        oob_event_free(event);
        if (peer)
            return peer;
    }
}

/* Two packets are acknowledged at once, and the first carries our own last acknowledgement. */
static _Noreturn void visit(const char *address, size_t count)
{
    while (count-- > 0) {
        oob_endpoint *visitor = open_endpoint();
        oob_peer peer;

        check(oob_connect(visitor, address, &peer, NULL));
        await(visitor, OOB_EVENT_CONNECTED, -1);
        check(oob_sendv(visitor, peer, 0, NULL, 0, 0, NULL));
        check(oob_sendv(visitor, peer, 0, NULL, 0, 0, NULL));
        await(visitor, OOB_EVENT_SENT, -1);
    }
    _exit(0);
}

static oob_endpoint *gather(size_t peers)
{
    oob_endpoint *host = open_endpoint();
    uint64_t known = 0;

    for (size_t done = 0; done < peers; done += VISITORS_A_CHILD) {
        pid_t child = fork();

        if (child == 0)
            visit(oob_address(host), peers < VISITORS_A_CHILD ? peers : VISITORS_A_CHILD);
        while (waitpid(child, NULL, WNOHANG) == 0)
            await(host, OOB_EVENT_MESSAGE, 1);
    }
    await(host, OOB_EVENT_DISCONNECTED, 1000);
    check(oob_counter(host, "peers", &known));
    if (known != peers)
        errx(1, "the endpoint has %zu peers, not %zu", (size_t)known, peers);
    return host;
}

static size_t descriptors(void)
{
    DIR *folder = opendir("/proc/self/fd");
    size_t count = 0;

    if (!folder)
        err(1, "/proc/self/fd");
    while (readdir(folder))
        count++;
    closedir(folder);
    return count;
}

static size_t heap_bytes(void)
{
    struct mallinfo2 heap = mallinfo2();

    return heap.uordblks + heap.hblkhd;
}

/* Both ends run on this thread, so its processor time is the whole cost. */
static double round_trip_us(oob_endpoint *host, oob_endpoint *guest)
{
    static const char text[64];
    clock_t start = clock();
    oob_peer peer;

    check(oob_connect(guest, oob_address(host), &peer, NULL));
    for (int i = 0; i < ROUND_TRIPS; i++) {
        check(oob_send(guest, peer, 0, text, sizeof text, 0));
        check(oob_send(host, await(host, OOB_EVENT_MESSAGE, 1000), 0, text, sizeof text, 0));
        await(guest, OOB_EVENT_MESSAGE, 1000);
    }
    return (double)(clock() - start) * 1e6 / CLOCKS_PER_SEC / ROUND_TRIPS;
}

static int compare(const void *first, const void *second)
{
    return (*(const double *)first > *(const double *)second) -
           (*(const double *)first < *(const double *)second);
}

static void show(size_t peers, double runs[RUNS])
{
    qsort(runs, RUNS, sizeof *runs, compare);
    printf("a round trip among %zu peers: %.1f us (%.1f to %.1f)\n", peers, runs[RUNS / 2], runs[0],
           runs[RUNS - 1]);
}

int main(void)
{
    size_t bytes[3] = {heap_bytes()};
    size_t open[3] = {descriptors()};
    oob_endpoint *hosts[2];
    double runs[2][RUNS];

    for (int i = 0; i < 2; i++) {
        hosts[i] = gather(i ? MANY : FEW);
        bytes[i + 1] = heap_bytes();
        open[i + 1] = descriptors();
    }
    printf("an idle peer: %zu bytes\n",
           ((bytes[2] - bytes[1]) - (bytes[1] - bytes[0])) / (MANY - FEW));
    printf("descriptors: %zu with %d peers, %zu with %d\n", open[1] - open[0], FEW,
           open[2] - open[1], MANY);

    oob_endpoint *guest = open_endpoint();
    for (int run = 0; run < RUNS; run++)
        for (int i = 0; i < 2; i++)
            runs[i][run] = round_trip_us(hosts[i], guest);
    show(FEW, runs[0]);
    show(MANY, runs[1]);
    return 0;
}
