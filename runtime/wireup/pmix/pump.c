#include "runtime/wireup/pmix/pump.h"

#include <errno.h>
#include <fcntl.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

#include <ev.h>
#include <utlist.h>

#include "runtime/util/memory.h"
#include "runtime/util/thread.h"

#define PIECE_SIZE 65536

/* Bytes are peeked at, sent, and only then taken, so the pump needs no buffer of its own. */
struct direction {
    ev_io readable; /* of the source */
    ev_io writable; /* of the sink, while that is full */
    struct connection *connection;
};

struct connection {
    struct pump *pump;
    struct direction directions[2];
    struct connection *prev, *next;
};

struct pump {
    struct ev_loop *loop;
    ev_io arrivals;
    struct connection *connections;
};

static void close_connection(struct connection *connection)
{
    struct pump *pump = connection->pump;
    for (int side = 0; side < 2; side++) {
        ev_io_stop(pump->loop, &connection->directions[side].readable);
        ev_io_stop(pump->loop, &connection->directions[side].writable);
    }
    for (int side = 0; side < 2; side++)
        close(connection->directions[side].readable.fd);

    DL_DELETE(pump->connections, connection);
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

static void join(struct pump *pump, const int sockets[2])
{
    struct connection *connection = memory_new(1, sizeof *connection);
    connection->pump = pump;
    DL_APPEND(pump->connections, connection);

    /* Nagle's algorithm on the rank's side holds MPI_Finalize up for 40 ms, which TCP_QUICKACK here
     * would end. But Open MPI 4 needs that pause: in a short program on a busy host, it may unload
     * code that another of its threads has yet to run, and crash. */
    for (int side = 0; side < 2; side++) {
        setsockopt(sockets[side], IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));

        struct direction *direction = &connection->directions[side];
        direction->connection = connection;
        ev_io_init(&direction->readable, on_readable, sockets[side], EV_READ);
        ev_io_init(&direction->writable, on_writable, sockets[1 - side], EV_WRITE);
        direction->readable.data = direction;
        direction->writable.data = direction;
        ev_io_start(pump->loop, &direction->readable);
    }
}

static void on_arrival(struct ev_loop *loop, ev_io *watcher, int events)
{
    (void)events;
    int sockets[2];

    if (read(watcher->fd, sockets, sizeof sockets) == sizeof sockets)
        join(watcher->data, sockets);
    else
        ev_break(loop, EVBREAK_ALL);
}

static void *run(void *context)
{
    struct pump *pump = context;
    struct connection *connection;
    struct connection *next;

    ev_io_start(pump->loop, &pump->arrivals);
    ev_run(pump->loop, 0);

    DL_FOREACH_SAFE (pump->connections, connection, next)
        close_connection(connection);
    ev_loop_destroy(pump->loop);
    close(pump->arrivals.fd);
    free(pump);
    return NULL;
}

int pump_start(void)
{
    struct ev_loop *loop = ev_loop_new(EVBACKEND_EPOLL | EVFLAG_NOENV);
    int ends[2];

    if (!loop)
        return -1;
    if (pipe2(ends, O_CLOEXEC) < 0) {
        ev_loop_destroy(loop);
        return -1;
    }

    struct pump *pump = memory_new(1, sizeof *pump);

    pump->loop = loop;
    ev_io_init(&pump->arrivals, on_arrival, ends[0], EV_READ);
    pump->arrivals.data = pump;
    thread_start(run, pump);
    return ends[1];
}

bool pump_add(int pump, int one, int other)
{
    return write(pump, (int[]){one, other}, sizeof(int[2])) > 0;
}
