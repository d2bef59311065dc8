#include "runtime/wireup/pmi1/socket.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "runtime/util/memory.h"
#include "runtime/wireup/pmi1/request.h"

#define READ_SIZE 4096

struct bytes {
    char *data;
    size_t size;
};

/* Nothing is read while a reply is due or unsent, so both buffers stay within about a line. */
struct pmi1_socket {
    struct ev_loop *loop;
    struct pmi1_client *client;
    int descriptor; /* -1 once closed */
    ev_io watcher;
    struct bytes input;
    struct bytes output;
    bool serving;
    bool deaf; /* the rank reads no more, but what it wrote still counts */
};

static void append(struct bytes *bytes, const char *data, size_t size)
{
    bytes->data = memory_check(realloc(bytes->data, bytes->size + size));
    memcpy(bytes->data + bytes->size, data, size);
    bytes->size += size;
}

static void consume(struct bytes *bytes, size_t size)
{
    bytes->size -= size;
    if (bytes->size > 0) {
        memmove(bytes->data, bytes->data + size, bytes->size);
    } else {
        free(bytes->data);
        bytes->data = NULL;
    }
}

static void close_socket(struct pmi1_socket *socket)
{
    if (socket->descriptor < 0)
        return;

    ev_io_stop(socket->loop, &socket->watcher);
    close(socket->descriptor);
    socket->descriptor = -1;
    socket->deaf = true;
    consume(&socket->input, socket->input.size);
    consume(&socket->output, socket->output.size);
}

static void flush(struct pmi1_socket *socket)
{
    if (socket->output.size == 0)
        return;

    ssize_t sent = send(socket->descriptor, socket->output.data, socket->output.size,
                        MSG_DONTWAIT | MSG_NOSIGNAL);
    if (sent < 0 && errno == EAGAIN)
        return;

    socket->deaf = sent < 0;
    consume(&socket->output, socket->deaf ? socket->output.size : (size_t)sent);
}

static void on_reply(void *context, const char *line, size_t size)
{
    struct pmi1_socket *socket = context;
    if (!socket->deaf) {
        append(&socket->output, line, size);
        flush(socket);
    }

    /* A reply from another host lets the requests behind it go on. */
    if (!socket->serving && socket->descriptor >= 0)
        ev_feed_event(socket->loop, &socket->watcher, EV_CUSTOM);
}

static bool can_serve(const struct pmi1_socket *socket)
{
    return socket->output.size == 0 && !pmi1_client_is_busy(socket->client);
}

/* False if the rank has broken the protocol. */
static bool serve_lines(struct pmi1_socket *socket, bool to_the_end)
{
    size_t served = 0;
    bool valid = true;

    socket->serving = true;
    while (valid && served < socket->input.size && (to_the_end || can_serve(socket))) {
        char *line = socket->input.data + served;
        size_t rest = socket->input.size - served;
        char *end = memchr(line, '\n', rest < PMI1_LINE_MAX ? rest : PMI1_LINE_MAX);
        if (!end) {
            valid = rest < PMI1_LINE_MAX;
            if (!valid)
                pmi1_client_reject(socket->client, line, rest);
            break;
        }

        *end = '\0';
        valid = pmi1_client_serve(socket->client, line, (size_t)(end - line));
        served += (size_t)(end - line) + 1;
    }
    socket->serving = false;

    consume(&socket->input, served);
    return valid;
}

/* False at the end of the input. */
static bool receive(struct pmi1_socket *socket)
{
    char data[READ_SIZE];
    ssize_t size = recv(socket->descriptor, data, sizeof data, MSG_DONTWAIT);
    if (size > 0)
        append(&socket->input, data, (size_t)size);
    return size > 0 || (size < 0 && errno == EAGAIN);
}

static void watch(struct pmi1_socket *socket)
{
    int events = socket->output.size > 0 ? EV_WRITE : can_serve(socket) ? EV_READ : 0;
    if (ev_is_active(&socket->watcher) && (socket->watcher.events & (EV_READ | EV_WRITE)) == events)
        return;

    ev_io_stop(socket->loop, &socket->watcher);
    ev_io_set(&socket->watcher, socket->descriptor, events);
    if (events != 0)
        ev_io_start(socket->loop, &socket->watcher);
}

static void on_ready(struct ev_loop *loop, ev_io *watcher, int events)
{
    (void)loop;
    struct pmi1_socket *socket = watcher->data;

    flush(socket);
    bool open = !(events & EV_READ) || receive(socket);
    if (serve_lines(socket, !open) && open)
        watch(socket);
    else
        close_socket(socket);
}

struct pmi1_socket *pmi1_socket_open(struct ev_loop *loop, struct pmi1_server *server,
                                     uint32_t rank, int *rank_end)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
        return NULL;

    struct pmi1_socket *socket = memory_new(1, sizeof *socket);
    socket->loop = loop;
    socket->descriptor = ends[0];
    socket->client = pmi1_client_open(server, rank, on_reply, socket);
    ev_io_init(&socket->watcher, on_ready, socket->descriptor, EV_READ);
    socket->watcher.data = socket;
    ev_io_start(loop, &socket->watcher);

    *rank_end = ends[1];
    return socket;
}

void pmi1_socket_drain(struct pmi1_socket *socket)
{
    if (socket->descriptor < 0)
        return;

    /* The rank's children may hold the other end. This keeps them from writing for ever. */
    shutdown(socket->descriptor, SHUT_RDWR);
    socket->deaf = true;
    while (serve_lines(socket, true) && receive(socket))
        continue;
    close_socket(socket);
}

void pmi1_socket_free(struct pmi1_socket *socket)
{
    if (!socket)
        return;

    close_socket(socket);
    free(socket);
}
