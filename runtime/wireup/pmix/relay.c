#include "runtime/wireup/pmix/relay.h"

#include <errno.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <stdbool.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

#include <utlist.h>

#include "runtime/util/memory.h"

#define PIECE_SIZE 65536

/* Bytes are peeked at, sent, and only then taken, so the relay needs no buffer of its own. */
struct direction {
    ev_io readable; /* of the source */
    ev_io writable; /* of the sink, while that is full */
    struct connection *connection;
};

struct connection {
    struct relay *relay;
    struct direction directions[2];
    struct connection *prev, *next;
};

struct relay {
    struct ev_loop *loop;
    struct relay_events events;
    ev_io listener;
    uint16_t port;
    struct connection *connections;
};

static void close_connection(struct connection *connection)
{
    struct relay *relay = connection->relay;
    for (int side = 0; side < 2; side++) {
        ev_io_stop(relay->loop, &connection->directions[side].readable);
        ev_io_stop(relay->loop, &connection->directions[side].writable);
    }
    for (int side = 0; side < 2; side++)
        close(connection->directions[side].readable.fd);

    DL_DELETE(relay->connections, connection);
    free(connection);
}

static void on_readable(struct ev_loop *loop, ev_io *watcher, int events)
{
    (void)events;
    struct direction *direction = watcher->data;
    char piece[PIECE_SIZE];

    ssize_t size = recv(watcher->fd, piece, sizeof piece, MSG_PEEK | MSG_DONTWAIT);
    if (size < 0 && errno == EAGAIN)
        return;

    if (size > 0)
        size = send(direction->writable.fd, piece, (size_t)size, MSG_DONTWAIT | MSG_NOSIGNAL);
    if (size < 0 && errno == EAGAIN) {
        ev_io_stop(loop, &direction->readable);
        ev_io_start(loop, &direction->writable);
    } else if (size <= 0 || recv(watcher->fd, piece, (size_t)size, MSG_TRUNC) != size) {
        close_connection(direction->connection);
    }
}

static void on_writable(struct ev_loop *loop, ev_io *watcher, int events)
{
    (void)events;
    struct direction *direction = watcher->data;
    ev_io_stop(loop, &direction->writable);
    ev_io_start(loop, &direction->readable);
}

static void join(struct relay *relay, const int sockets[2])
{
    struct connection *connection = memory_new(1, sizeof *connection);
    connection->relay = relay;
    DL_APPEND(relay->connections, connection);

    for (int side = 0; side < 2; side++) {
        setsockopt(sockets[side], IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));

        struct direction *direction = &connection->directions[side];
        direction->connection = connection;
        ev_io_init(&direction->readable, on_readable, sockets[side], EV_READ);
        ev_io_init(&direction->writable, on_writable, sockets[1 - side], EV_WRITE);
        direction->readable.data = direction;
        direction->writable.data = direction;
        ev_io_start(relay->loop, &direction->readable);
    }
}

static struct sockaddr_in loopback(uint16_t port)
{
    return (struct sockaddr_in){
        .sin_family = AF_INET, .sin_port = htons(port), .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
}

/* 0 or an errno. */
static int pass_on(struct relay *relay, uint16_t port)
{
    int client = accept4(relay->listener.fd, NULL, NULL, SOCK_CLOEXEC);
    if (client < 0)
        return errno == EAGAIN || errno == ECONNABORTED ? 0 : errno;

    struct sockaddr_in address = loopback(port);
    int server = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (server >= 0 && (connect(server, (struct sockaddr *)&address, sizeof address) == 0 ||
                        errno == EINPROGRESS)) {
        join(relay, (int[]){client, server});
        return 0;
    }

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
    *relay = (struct relay){.loop = loop, .events = *events, .port = ntohs(address.sin_port)};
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
    struct connection *connection;
    struct connection *next;
    DL_FOREACH_SAFE (relay->connections, connection, next)
        close_connection(connection);

    ev_io_stop(relay->loop, &relay->listener);
    close(relay->listener.fd);
    free(relay);
}
