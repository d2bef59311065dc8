/* An echo client on plain poll(): sends its standard input and writes what comes back.
 *
 *     cc echo-poll.c -o echo-poll $(pkg-config --cflags --libs oob)
 *     echo hello | ./echo-poll KEY-FILE ADDRESS          the address that echo-libev printed */
#include <poll.h>
#include <stdbool.h>
#include <unistd.h>

#include "example.h"

/* Returns the number of echoes. */
static unsigned take_events(oob_endpoint *endpoint)
{
    unsigned echoes = 0;
    oob_event *event;

    check(oob_process(endpoint));
    while ((event = next_event(endpoint))) {
        if (oob_event_type(event) == OOB_EVENT_DISCONNECTED)
            fail(oob_event_error(event));
        if (oob_event_type(event) == OOB_EVENT_MESSAGE) {
            if (fwrite(oob_event_data(event), oob_event_size(event), 1, stdout) != 1 ||
                fflush(stdout) != 0)
                err(EXIT_FAILURE, "standard output");
            echoes++;
        }
        oob_event_free(event);
    }
    return echoes;
}

int main(int argc, char **argv)
{
    if (argc != 3)
        errx(2, "usage: echo-poll KEY-FILE ADDRESS");

    oob_endpoint *endpoint = open_endpoint(oob_config_new(), argv[1]);
    oob_peer server = connect_to(endpoint, argv[2]);
    char chunk[65536];
    ssize_t held = 0; /* bytes of the chunk that are read but not yet sent */
    unsigned awaited = 0;
    bool at_end = false;

    /* Notice a dead server even while nothing is in flight. */
    check(oob_watch(endpoint, server, SILENCE_MS));

    while (!at_end || awaited > 0) {
        struct pollfd ready[] = {
            {.fd = oob_fd(endpoint), .events = POLLIN},
            {.fd = at_end || held ? -1 : STDIN_FILENO, .events = POLLIN},
        };

        if (poll(ready, 2, -1) < 0)
            err(EXIT_FAILURE, "poll");
        if (ready[0].revents)
            awaited -= take_events(endpoint);
        if (ready[1].revents) {
            held = read(STDIN_FILENO, chunk, sizeof chunk);
            if (held < 0)
                err(EXIT_FAILURE, "standard input");
            at_end = held == 0;
        }

        /* After OOB_AGAIN we stop reading, and try again whenever the endpoint has worked. */
        int status = held ? oob_send(endpoint, server, 0, chunk, (size_t)held, 0) : OOB_AGAIN;
        if (status != OOB_AGAIN) {
            check(status);
            held = 0;
            awaited++;
        }
    }

    oob_close(endpoint);
    return EXIT_SUCCESS;
}
