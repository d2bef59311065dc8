/* Many real endpoints write to one hub at the same moment: on loopback, unless OOB_LINK is set.
 *
 *     incast PEERS BYTES
 *
 * The hub has half of the first processor, and the peers share the others. It prints JSON, and
 * fails if a connection ends or a message is missing. */
#include <err.h>
#include <poll.h>
#include <sched.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/param.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "oob/oob.h"

#define PEERS_A_CHILD 500
#define SECONDS_MAX 110
#define QUIET_MS 1000
#define SHORTEST_PAUSE_SECONDS 0.002

/* Pipes between the hub and its children. Each is a signal, given by closing it. */
static int ready[2], go[2], done[2], end[2];

static void check(int status)
{
    if (status != OOB_OK)
        errx(1, "%s", oob_status_text(status));
}

static double seconds_on(clockid_t clock)
{
    struct timespec now;

    clock_gettime(clock, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

static bool is_closed(const int pipe[2], int timeout_ms)
{
    return poll(&(struct pollfd){pipe[0], POLLIN, 0}, 1, timeout_ms) > 0;
}

static oob_endpoint *open_endpoint(void)
{
    oob_config *config = oob_config_new();
    oob_endpoint *endpoint;

    if (!getenv("OOB_LINK")) {
        check(oob_config_set(config, "link", "udp", NULL));
        check(oob_config_set(config, "iface", "127.0.0.1", NULL));
    }
    check(oob_config_set(config, "progress", "manual", NULL));
    check(oob_config_set_key(config, "a key for this benchmark and no more", 32, NULL));
    check(oob_open(config, &endpoint, NULL));
    oob_config_free(config);
    return endpoint;
}

/* Returns how many of the events were of `type`. */
static size_t take_events(oob_endpoint *endpoint, int type)
{
    size_t count = 0;
    oob_event *event;

    while ((event = oob_next_event(endpoint))) {
        if (oob_event_type(event) == OOB_EVENT_DISCONNECTED)
            errx(1, "%s", oob_error_text(oob_event_error(event)));
        count += oob_event_type(event) == type;
        oob_event_free(event);
    }
    return count;
}

/* Keeps this process to the first of its processors, or to all but that one. */
static void choose_processors(bool is_hub)
{
    cpu_set_t set;
    int first = 0;

    sched_getaffinity(0, sizeof set, &set);
    while (!CPU_ISSET(first, &set))
        first++;
    if (is_hub || CPU_COUNT(&set) == 1) {
        CPU_ZERO(&set);
        CPU_SET(first, &set);
    } else {
        CPU_CLR(first, &set);
    }
    sched_setaffinity(0, sizeof set, &set);
}

static _Noreturn void run_peers(const char *address, size_t count, const struct iovec *message)
{
    oob_endpoint *endpoints[PEERS_A_CHILD];
    int epoll = epoll_create1(0);

    close(go[1]);
    close(end[1]);
    choose_processors(false);
    epoll_ctl(epoll, EPOLL_CTL_ADD, end[0], &(struct epoll_event){.events = EPOLLIN});
    for (size_t i = 0; i < count; i++) {
        endpoints[i] = open_endpoint();
        epoll_ctl(epoll, EPOLL_CTL_ADD, oob_fd(endpoints[i]),
                  &(struct epoll_event){EPOLLIN, {endpoints[i]}});
    }
    close(ready[1]);
    is_closed(go, -1);

    for (size_t i = 0; i < count; i++) {
        oob_peer hub;

        check(oob_connect(endpoints[i], address, &hub, NULL));
        check(oob_sendv(endpoints[i], hub, 0, message, 1, 0, NULL));
    }
    for (struct epoll_event event; epoll_wait(epoll, &event, 1, -1) == 1 && event.data.ptr;) {
        check(oob_process(event.data.ptr));
        if (take_events(event.data.ptr, OOB_EVENT_SENT) > 0 && --count == 0)
            close(done[1]);
    }
    _exit(count > 0);
}

/* Sleeps for as long as the hub has worked. */
static void give_up_half(void)
{
    static double paid;
    double owed = seconds_on(CLOCK_PROCESS_CPUTIME_ID) - paid;

    if (owed >= SHORTEST_PAUSE_SECONDS) {
        usleep((useconds_t)(owed * 1e6));
        paid += owed;
    }
}

static double counter(const oob_endpoint *hub, const char *name)
{
    uint64_t value;

    check(oob_counter(hub, name, &value));
    return (double)value;
}

static void run_hub(oob_endpoint *hub, size_t peers)
{
    struct pollfd polled[] = {{oob_fd(hub), POLLIN, 0}, {done[0], POLLIN, 0}};
    double start = seconds_on(CLOCK_MONOTONIC);
    double seconds = 0;
    size_t received = 0;

    /* What the hub still sends after the last acknowledgement counts too. */
    close(go[1]);
    while (poll(polled, seconds > 0 ? 1 : 2, seconds > 0 ? QUIET_MS : -1) > 0) {
        if (seconds == 0 && polled[1].revents)
            seconds = seconds_on(CLOCK_MONOTONIC) - start;
        check(oob_process(hub));
        received += take_events(hub, OOB_EVENT_MESSAGE);
        give_up_half();
    }
    if (received != peers)
        errx(1, "%zu of %zu messages came", received, peers);
    printf("{\"seconds\": %.3f, \"sent_a_peer\": %.2f, \"read_a_peer\": %.2f}\n", seconds,
           counter(hub, "packets_sent") / (double)peers,
           counter(hub, "packets_received") / (double)peers);
}

int main(int argc, char **argv)
{
    struct rlimit files;
    int status = 0;

    if (argc != 3)
        errx(2, "usage: incast PEERS BYTES");
    size_t peers = strtoul(argv[1], NULL, 10);
    size_t size = strtoul(argv[2], NULL, 10);
    struct iovec message = {calloc(size, 1), size};

    getrlimit(RLIMIT_NOFILE, &files);
    files.rlim_cur = files.rlim_max;
    if (setrlimit(RLIMIT_NOFILE, &files) || pipe(ready) || pipe(go) || pipe(done) || pipe(end))
        err(1, "cannot prepare");

    oob_endpoint *hub = open_endpoint();
    for (size_t first = 0; first < peers; first += PEERS_A_CHILD)
        if (fork() == 0)
            run_peers(oob_address(hub), MIN(peers - first, PEERS_A_CHILD), &message);
    close(ready[1]);
    close(done[1]);
    is_closed(ready, -1);

    alarm(SECONDS_MAX);
    choose_processors(true);
    run_hub(hub, peers);
    close(end[1]);
    for (int child; wait(&child) > 0;)
        status |= child;
    oob_close(hub);
    free(message.iov_base);
    return status != 0;
}
