/* The work of oob-ping over what people would use instead: bare UDP, TCP, and ZeroMQ with and
 * without CURVE. It talks on loopback only, and prints the same JSON keys.
 *
 *     peer udp|epoll|tcp|zmq|curve PORT BYTES serve
 *     peer udp|epoll|tcp|zmq|curve PORT BYTES echo|stream SECONDS
 *
 * The server answers each message whose first byte is set. Bare UDP is for echoes without loss.
 * `epoll` is bare UDP that waits as an event loop does, and not inside its receive call. */
#include <arpa/inet.h>
#include <err.h>
#include <netinet/tcp.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <time.h>
#include <unistd.h>

#include <zmq.h>

#define ANSWER_BYTES_MAX 64
#define SAMPLES_MAX 4000000
#define QUEUE_BYTES (16 << 20) /* ZeroMQ's default of 1000 messages could be a gigabyte */
#define CLOCK_STEP_BYTES 65536 /* of a stream, between looks at the clock */
#define CURVE_KEY_BYTES 32
#define CURVE_TEXT_BYTES 41

struct channel {
    int fd;
    int poller; /* or 0 */
    void *zmq;  /* in place of the descriptor */
    char *buffer;
};

static void check(bool succeeded, const char *call)
{
    if (!succeeded)
        err(EXIT_FAILURE, "%s", call);
}

static void *allocate(size_t size)
{
    void *block = calloc(1, size);

    if (!block)
        err(EXIT_FAILURE, "calloc");
    return block;
}

static double now(void)
{
    struct timespec time;

    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

static void announce(void)
{
    puts("ready");
    check(fflush(stdout) == 0, "fflush");
}

static int open_socket(int type, int port, bool serving)
{
    struct sockaddr_in address = {AF_INET, htons((uint16_t)port), {htonl(INADDR_LOOPBACK)}, {0}};
    struct sockaddr *generic = (struct sockaddr *)&address;
    socklen_t length = sizeof address;
    int fd = socket(AF_INET, type, 0);

    check(fd >= 0, "socket");
    if (type == SOCK_STREAM)
        check(setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int)) == 0, "setsockopt");

    if (serving) {
        check(bind(fd, generic, length) == 0, "bind");
        check(type == SOCK_DGRAM || listen(fd, 1) == 0, "listen");
        announce();
        if (type == SOCK_STREAM)
            return accept(fd, NULL, NULL);
        check(recvfrom(fd, NULL, 0, MSG_PEEK, generic, &length) >= 0, "recvfrom");
    }

    check(connect(fd, generic, length) == 0, "connect");
    return fd;
}

static int open_poller(int fd)
{
    int poller = epoll_create1(0);

    check(epoll_ctl(poller, EPOLL_CTL_ADD, fd, &(struct epoll_event){EPOLLIN, {0}}) == 0, "epoll");
    return poller;
}

static void set_option(void *socket, int name, const void *value, size_t size)
{
    check(zmq_setsockopt(socket, name, value, size) == 0, "zmq_setsockopt");
}

/* The server's key is a constant: only the cost of the cipher matters here. */
static void use_curve(void *socket, bool serving)
{
    char secret[CURVE_TEXT_BYTES];
    char public[CURVE_TEXT_BYTES];

    zmq_z85_encode(secret, (uint8_t[CURVE_KEY_BYTES]){0}, CURVE_KEY_BYTES);
    if (serving) {
        set_option(socket, ZMQ_CURVE_SERVER, &(int){1}, sizeof(int));
    } else {
        check(zmq_curve_public(public, secret) == 0, "zmq_curve_public");
        set_option(socket, ZMQ_CURVE_SERVERKEY, public, sizeof public);
        check(zmq_curve_keypair(public, secret) == 0, "zmq_curve_keypair");
        set_option(socket, ZMQ_CURVE_PUBLICKEY, public, sizeof public);
    }
    set_option(socket, ZMQ_CURVE_SECRETKEY, secret, sizeof secret);
}

static void *open_zmq(bool curve, int port, size_t size, bool serving)
{
    void *socket = zmq_socket(zmq_ctx_new(), ZMQ_PAIR);
    int depth = (int)(QUEUE_BYTES / size) + 1;
    char endpoint[sizeof "tcp://127.0.0.1:65535"];

    if (size > CLOCK_STEP_BYTES) {
        set_option(socket, ZMQ_SNDHWM, &depth, sizeof depth);
        set_option(socket, ZMQ_RCVHWM, &depth, sizeof depth);
    }
    if (curve)
        use_curve(socket, serving);

    snprintf(endpoint, sizeof endpoint, "tcp://127.0.0.1:%u", (uint16_t)port);
    check((serving ? zmq_bind : zmq_connect)(socket, endpoint) == 0, endpoint);
    if (serving)
        announce();
    return socket;
}

/* ZeroMQ borrows the bytes, so they must never change. */
static void put(const struct channel *channel, const char *bytes, size_t size)
{
    if (channel->zmq)
        check(zmq_send_const(channel->zmq, bytes, size, 0) >= 0, "zmq_send");
    else
        check(send(channel->fd, bytes, size, 0) == (ssize_t)size, "send");
}

/* Returns the message's first byte. */
static char get(const struct channel *channel, size_t size)
{
    if (channel->poller)
        check(epoll_wait(channel->poller, &(struct epoll_event){0}, 1, -1) == 1, "epoll_wait");

    ssize_t got = channel->zmq ? zmq_recv(channel->zmq, channel->buffer, 1, 0)
                               : recv(channel->fd, channel->buffer, size, MSG_WAITALL);

    check(got == (ssize_t)size, "receive");
    return channel->buffer[0];
}

static size_t answer_size(size_t size)
{
    return size < ANSWER_BYTES_MAX ? size : ANSWER_BYTES_MAX;
}

static void ask(const struct channel *channel, const char *question, size_t size)
{
    put(channel, question, size);
    get(channel, answer_size(size));
}

static int compare_times(const void *left, const void *right)
{
    double a = *(const double *)left;
    double b = *(const double *)right;

    return (a > b) - (a < b);
}

static void echo(const struct channel *channel, const char *question, size_t size, double seconds)
{
    double *times = allocate(SAMPLES_MAX * sizeof *times);
    double start = now();
    double last = start;
    size_t count = 0;

    while (count < SAMPLES_MAX && last - start < seconds) {
        double before = last;

        ask(channel, question, size);
        last = now();
        times[count++] = (last - before) * 1e6;
    }

    qsort(times, count, sizeof *times, compare_times);
    printf("{\"rtt_us\": {\"p50\": %f, \"p99\": %f}}\n", times[count / 2], times[count * 99 / 100]);
    free(times);
}

/* The clock stops when the server has answered the last message. */
static void stream(const struct channel *channel, const char *question, size_t size, double seconds)
{
    char *filler = allocate(size);
    double start = now();
    size_t count = 1;

    memset(filler + 1, 'x', size - 1);
    while (now() - start < seconds) {
        for (size_t bytes = 0; bytes < CLOCK_STEP_BYTES; bytes += size, count++)
            put(channel, filler, size);
    }
    ask(channel, question, size);

    double rate = (double)count / (now() - start);

    printf("{\"messages_per_second\": %f, \"bytes_per_second\": %f}\n", rate, rate * (double)size);
    free(filler);
}

int main(int argc, char **argv)
{
    bool serving = argc == 5 && strcmp(argv[4], "serve") == 0;

    if (!serving && argc != 6)
        errx(EXIT_FAILURE, "usage: peer KIND PORT BYTES serve | {echo | stream} SECONDS");

    const char *kind = argv[1];
    int port = (int)strtol(argv[2], NULL, 10);
    size_t size = strtoul(argv[3], NULL, 10);

    if (size == 0)
        errx(EXIT_FAILURE, "a message needs a byte");

    struct channel channel = {.buffer = allocate(size)};
    char *question = memset(allocate(size), 1, size);

    if (strcmp(kind, "zmq") == 0 || strcmp(kind, "curve") == 0)
        channel.zmq = open_zmq(strcmp(kind, "curve") == 0, port, size, serving);
    else
        channel.fd = open_socket(strcmp(kind, "tcp") ? SOCK_DGRAM : SOCK_STREAM, port, serving);
    if (strcmp(kind, "epoll") == 0)
        channel.poller = open_poller(channel.fd);

    if (serving) {
        for (;;) {
            if (get(&channel, size))
                put(&channel, question, answer_size(size));
        }
    }

    ask(&channel, question, size); /* so that connecting is not timed */
    (strcmp(argv[4], "echo") == 0 ? echo : stream)(&channel, question, size, strtod(argv[5], NULL));
    free(question);
    free(channel.buffer);
    return EXIT_SUCCESS;
}
