#include "runtime/wireup/pmix/relay.h"

#include <errno.h>
#include <netinet/in.h>
#include <stdbool.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

#include "runtime/util/memory.h"
#include "runtime/wireup/pmix/pump.h"

struct relay {
    struct ev_loop *loop;
    struct relay_events events;
    ev_io listener;
    uint16_t port;
    int pump; /* -1 until the first connection */
};

static struct sockaddr_in loopback(uint16_t port)
{
    return (struct sockaddr_in){
        .sin_family = AF_INET, .sin_port = htons(port), .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
}

/* 0 or an errno. */
static int pass_on(struct relay *relay, uint16_t port)
{
    if (relay->pump < 0 && (relay->pump = pump_start()) < 0)
        return errno;

    int client = accept4(relay->listener.fd, NULL, NULL, SOCK_CLOEXEC);
    if (client < 0)
        return errno == EAGAIN || errno == ECONNABORTED ? 0 : errno;

    struct sockaddr_in address = loopback(port);
    int server = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (server >= 0 &&
        (connect(server, (struct sockaddr *)&address, sizeof address) == 0 ||
         errno == EINPROGRESS) &&
        pump_add(relay->pump, client, server))
        return 0;

    int error = errno;
    close(client);
    if (server >= 0)
        close(server);
    return error;
}

static void on_connection(struct ev_loop *loop, ev_io *listener, int events)
{
    (void)events;
    struct relay *relay = listener->data;
    uint16_t port = relay->events.target(relay->events.context);
    int error = port == 0 ? 0 : pass_on(relay, port);

    if (port == 0 || error != 0)
        ev_io_stop(loop, listener);
    if (error != 0)
        relay->events.failed(relay->events.context, error);
}

struct relay *relay_new(struct ev_loop *loop, const struct relay_events *events)
{
    int listener = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (listener < 0)
        return NULL;

    struct sockaddr_in address = loopback(0);
    socklen_t size = sizeof address;
    if (bind(listener, (struct sockaddr *)&address, size) != 0 ||
        listen(listener, SOMAXCONN) != 0 ||
        getsockname(listener, (struct sockaddr *)&address, &size) != 0) {
        int error = errno;
        close(listener);
        errno = error;
        return NULL;
    }

    struct relay *relay = memory_new(1, sizeof *relay);
    *relay = (struct relay){
        .loop = loop, .events = *events, .port = ntohs(address.sin_port), .pump = -1};
    ev_io_init(&relay->listener, on_connection, listener, EV_READ);
    relay->listener.data = relay;
    ev_io_start(loop, &relay->listener);
    return relay;
}

uint16_t relay_port(const struct relay *relay)
{
    return relay->port;
}

void relay_free(struct relay *relay)
{
    if (relay->pump >= 0)
        close(relay->pump);
    ev_io_stop(relay->loop, &relay->listener);
    close(relay->listener.fd);
    free(relay);
}
