/* An echo server on libev: one ev_io watcher drives the whole endpoint, its timers included.
 *
 *     cc echo-libev.c -o echo-libev $(pkg-config --cflags --libs oob) -lev
 *     ./echo-libev KEY-FILE          prints its address, and serves until Ctrl-C */
#include <signal.h>

#include <ev.h>

#include "example.h"

#define FLUSH_MS 1000

/* Messages whose echoes have to wait for room. While we hold them their senders get no new credit,
 * so receive_budget bounds the queue. */
struct waiting {
    oob_event *message;
    struct waiting *next;
};

static struct waiting *first;
static struct waiting **end = &first;

static void queue_echo(oob_event *message)
{
    *end = calloc(1, sizeof **end);
    if (!*end)
        err(EXIT_FAILURE, "calloc");
    (*end)->message = message;
    end = &(*end)->next;
}

static void send_echoes(oob_endpoint *endpoint)
{
    while (first) {
        struct waiting *done = first;
        oob_event *message = done->message;

        /* OOB_EVENT_WRITABLE will wake us. Any other failure means that the client has gone. */
        if (oob_send(endpoint, oob_event_peer(message), oob_event_tag(message),
                     oob_event_data(message), oob_event_size(message), 0) == OOB_AGAIN)
            return;

        first = done->next;
        oob_event_free(message);
        free(done);
    }
    end = &first;
}

static void on_work(struct ev_loop *loop, ev_io *watcher, int events)
{
    oob_endpoint *endpoint = watcher->data;
    oob_event *event;

    (void)loop, (void)events;
    check(oob_process(endpoint));
    while ((event = next_event(endpoint))) {
        if (oob_event_type(event) == OOB_EVENT_MESSAGE)
            queue_echo(event);
        else
            oob_event_free(event);
    }
    send_echoes(endpoint);
}

static void on_signal(struct ev_loop *loop, ev_signal *watcher, int events)
{
    (void)watcher, (void)events;
    ev_break(loop, EVBREAK_ALL);
}

int main(int argc, char **argv)
{
    if (argc != 2)
        errx(2, "usage: echo-libev KEY-FILE");

    oob_endpoint *endpoint = open_endpoint(oob_config_new(), argv[1]);
    struct ev_loop *loop = EV_DEFAULT;
    ev_io work = {.data = endpoint};
    ev_signal interrupt;

    ev_io_init(&work, on_work, oob_fd(endpoint), EV_READ);
    ev_io_start(loop, &work);
    ev_signal_init(&interrupt, on_signal, SIGINT);
    ev_signal_start(loop, &interrupt);

    puts(oob_address(endpoint));
    fflush(stdout);
    ev_run(loop, 0);

    oob_shutdown(endpoint, FLUSH_MS, NULL);
    oob_close(endpoint);
    return EXIT_SUCCESS;
}
