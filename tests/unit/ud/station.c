#include "tests/unit/ud/station.h"

#include <poll.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/param.h>
#include <time.h>
#include <unistd.h>

#include "oob/link/worker.h"
#include "tests/support/random.h"

#define STATIONS_MAX 16
#define BUFFERS_MAX 16
#define BATCH 32
#define TIMEOUT_MS 30000
#define HEAD_SIZE 40
#define PAUSE_MS 2

static struct station stations[STATIONS_MAX];
static size_t station_count;
static uint8_t *buffers[BUFFERS_MAX];
static size_t buffer_count;

unsigned failing_allocation;

/* The linker leads the library's calls here. */
void *__real_malloc(size_t size);
void *__real_calloc(size_t count, size_t size);
void *__real_reallocarray(void *memory, size_t count, size_t size);
void *__wrap_malloc(size_t size);
void *__wrap_calloc(size_t count, size_t size);
void *__wrap_reallocarray(void *memory, size_t count, size_t size);
size_t __wrap_ud_memlock_limit(void);

static bool allocation_fails(void)
{
    return failing_allocation > 0 && --failing_allocation == 0;
}

void *__wrap_malloc(size_t size)
{
    return allocation_fails() ? NULL : __real_malloc(size);
}

void *__wrap_calloc(size_t count, size_t size)
{
    return allocation_fails() ? NULL : __real_calloc(count, size);
}

void *__wrap_reallocarray(void *memory, size_t count, size_t size)
{
    return allocation_fails() ? NULL : __real_reallocarray(memory, count, size);
}

size_t __wrap_ud_memlock_limit(void)
{
    return fake_settings.memlock_limit;
}

static struct station *station_of(struct link_host *host)
{
    return (struct station *)host;
}

static int watch(struct link_host *host, struct link *link, int fd)
{
    struct epoll_event event = {.events = EPOLLIN, .data.fd = fd};

    (void)link;
    if (allocation_fails())
        return ENOMEM;

    REQUIRE(epoll_ctl(station_of(host)->epoll_fd, EPOLL_CTL_ADD, fd, &event) == 0);
    station_of(host)->watched_count++;
    return 0;
}

static void unwatch(struct link_host *host, int fd)
{
    REQUIRE(epoll_ctl(station_of(host)->epoll_fd, EPOLL_CTL_DEL, fd, NULL) == 0);
    station_of(host)->watched_count--;
}

static void wake(struct link_host *host, struct link *link)
{
    (void)link;
    station_of(host)->is_woken = true;
}

static void writable(struct link_host *host)
{
    station_of(host)->writables++;
}

static void changed(struct link_host *host)
{
    station_of(host)->changes++;
}

static void returned(struct link_host *host, void *owner)
{
    CU_ASSERT_PTR_EQUAL(owner, host);
    station_of(host)->returns++;
}

static void notice(struct link_host *host, struct help_report *report)
{
    help_report_free(station_of(host)->notice);
    station_of(host)->notice = report;
    station_of(host)->notice_count++;
}

/* The answer repeats the hello's last byte. */
static size_t answer_hello(struct link_host *host, const struct link_address *local, uint8_t *bytes,
                           size_t size, uint8_t answer[LINK_HELLO_MAX])
{
    struct station *station = station_of(host);

    station->hellos++;
    station->asked_at = *local;
    memset(answer, bytes[size - 1], station->answer_size);
    return station->answer_size;
}

struct station *station_on(struct fake_device *device)
{
    REQUIRE(station_count < STATIONS_MAX);
    struct station *station = &stations[station_count++];

    *station = (struct station){
        .host = {NULL, watch, unwatch, wake, writable, changed, returned, notice, answer_hello},
        .options = {device ? device->verbs.name : "", "", .zero_copy_threshold = THRESHOLD,
                    .pin_budget = 64 * MIB},
        .device = device,
        .epoll_fd = epoll_create1(EPOLL_CLOEXEC),
        .worker_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK),
    };
    station->host.worker = worker_new(station->worker_fd);

    struct epoll_event event = {.events = EPOLLIN, .data.fd = station->worker_fd};
    REQUIRE(epoll_ctl(station->epoll_fd, EPOLL_CTL_ADD, station->worker_fd, &event) == 0);
    return station;
}

struct station *station_with(const char *profile)
{
    return station_on(fake_add_device(fake_profile(profile)));
}

int station_try_open(struct station *station)
{
    help_report_free(station->report);
    station->report = NULL;

    int error = ud_open(&station->options, &station->host, &station->link, &station->report);
    REQUIRE(error ? station->report && !station->link && station->watched_count == 0
                  : !station->report);
    if (!error)
        station->call = station->link->operations;
    return error;
}

struct station *station_open(struct station *station)
{
    REQUIRE(station_try_open(station) == 0);
    return station;
}

void station_close(struct station *station)
{
    struct link *link = station->link;

    station->link = NULL;
    if (link)
        station->call->close(link);
    CU_ASSERT_EQUAL(station->watched_count, 0);
}

void stations_clear(void)
{
    failing_allocation = 0;
    for (; station_count > 0; station_count--) {
        struct station *station = &stations[station_count - 1];

        station_close(station);
        worker_free(station->host.worker);
        close(station->epoll_fd);
        close(station->worker_fd);
        help_report_free(station->notice);
        help_report_free(station->report);
        free(station->message);
    }

    while (buffer_count > 0)
        free(buffers[--buffer_count]);
    fake_reset();
}

static void take(struct station *station, const struct link_datagram *datagram)
{
    station->arrivals++;
    station->source = datagram->source;
    station->last_size = datagram->size;
    memcpy(station->last, datagram->bytes, datagram->size);

    if (station->message && datagram->size > HEAD_SIZE) {
        size_t size = datagram->size - HEAD_SIZE;
        size_t position;

        memcpy(&position, datagram->bytes, sizeof(position));
        REQUIRE(position + size <= station->message_size);
        memcpy(station->message + position, datagram->bytes + HEAD_SIZE, size);
        station->message_bytes += size;
    }
}

static bool serve(struct station *station)
{
    struct epoll_event events[BATCH];
    struct link_datagram datagrams[BATCH];
    int ready_count = epoll_wait(station->epoll_fd, events, BATCH, 0);
    bool has_work = station->is_woken || ready_count > 0;
    bool is_called = station->is_woken || station->options.busy_poll;
    eventfd_t unused;

    station->is_woken = false;
    for (int i = 0; i < ready_count; i++) {
        if (events[i].data.fd == station->worker_fd) {
            eventfd_read(station->worker_fd, &unused);
            worker_collect(station->host.worker);
        } else {
            station->call->ready(station->link, events[i].data.fd);
            is_called = true;
        }
    }

    while (is_called) {
        size_t count = station->call->receive(station->link, datagrams, BATCH);

        for (size_t i = 0; i < count; i++)
            take(station, &datagrams[i]);
        has_work |= count > 0;
        is_called = count == BATCH;
    }
    return has_work;
}

static bool serve_all(void)
{
    bool had_work = false;

    for (size_t i = 0; i < station_count; i++)
        had_work |= stations[i].link && serve(&stations[i]);
    return had_work;
}

bool stations_step(void)
{
    struct pollfd waits[STATIONS_MAX];

    if (serve_all())
        return true;

    for (size_t i = 0; i < station_count; i++)
        waits[i] = (struct pollfd){.fd = stations[i].epoll_fd, .events = POLLIN};
    poll(waits, station_count, PAUSE_MS);
    return false;
}

void stations_settle(void)
{
    for (uint64_t deadline = deadline_ms(); serve_all();)
        REQUIRE(ud_now_ms() < deadline);
}

uint64_t deadline_ms(void)
{
    return ud_now_ms() + TIMEOUT_MS;
}

size_t local_count(struct station *station)
{
    size_t count;

    station->call->locals(station->link, &count);
    return count;
}

struct link_local best_local(struct station *station)
{
    size_t count;
    const struct link_local *locals = station->call->locals(station->link, &count);

    return count > 0 ? locals[0] : (struct link_local){0};
}

static bool find_route(struct station *from, struct station *to, struct link_route *route)
{
    struct link_address remote = best_local(to).address;
    struct link_candidate candidates[LINK_LOCALS_MAX];
    size_t count = from->call->candidates(from->link, &remote, candidates, LINK_LOCALS_MAX);
    uint32_t rank = UINT32_MAX;

    for (size_t i = 0; i < count; i++) {
        if (candidates[i].rank < rank) {
            rank = candidates[i].rank;
            *route = candidates[i].route;
        }
    }
    return count > 0;
}

struct link_route route_between(struct station *from, struct station *to)
{
    struct link_route route;

    REQUIRE(find_route(from, to, &route));
    return route;
}

int await_room(struct station *station, const struct link_route *route)
{
    for (;;) {
        int room = station->call->room(station->link, route);
        unsigned writables = station->writables;

        if (room != 0)
            return room;
        station->call->flush(station->link);
        STEP_UNTIL(station->writables != writables);
    }
}

int queue_bytes(struct station *station, const struct link_route *route, const void *bytes,
                size_t size)
{
    struct iovec piece = {(void *)bytes, size};
    struct link_train train = {.mtu = size, .pieces = &piece, .piece_count = 1, .length = size};
    int room = await_room(station, route);

    return room < 0 ? -room : station->call->send(station->link, route, &train);
}

void deliver_on(struct station *from, const struct link_route *route, struct station *to)
{
    unsigned arrivals = to->arrivals;

    REQUIRE(queue_bytes(from, route, &arrivals, sizeof(arrivals)) == 0);
    from->call->flush(from->link);
    STEP_UNTIL(to->arrivals > arrivals);
    CU_ASSERT(to->last_size == sizeof(arrivals) && memcmp(to->last, &arrivals, to->last_size) == 0);
}

void deliver(struct station *from, struct station *to)
{
    struct link_route route = route_between(from, to);

    deliver_on(from, &route, to);
}

void recheck(struct station *station)
{
    struct link_local local = best_local(station);

    station->call->recheck(station->link, &(struct link_route){local.address, local.id, 0});
}

static bool try_delivery(struct station *from, struct station *to)
{
    struct link_route route;

    stations_settle();
    unsigned arrivals = to->arrivals;
    if (find_route(from, to, &route) && queue_bytes(from, &route, "again", sizeof("again")) == 0)
        from->call->flush(from->link);

    stations_settle();
    if (to->arrivals > arrivals)
        return true;

    recheck(from);
    recheck(to);
    return false;
}

void deliver_eventually(struct station *from, struct station *to)
{
    STEP_UNTIL(try_delivery(from, to));
}

struct message lend_message(struct station *station, const struct iovec *pieces, size_t count)
{
    struct message message = {pieces, count, 0,
                              station->call->lend(station->link, pieces, count, &station->host)};

    for (size_t i = 0; i < count; i++)
        message.size += pieces[i].iov_len;
    return message;
}

size_t send_train(struct station *station, const struct link_route *route,
                  const struct message *message, size_t position)
{
    uint8_t heads[LINK_TRAIN_MAX][HEAD_SIZE] = {0};
    size_t stride = route->mtu - HEAD_SIZE;
    int room = await_room(station, route);

    if (room < 0)
        return position;

    size_t count = MIN((size_t)MIN(room, LINK_TRAIN_MAX), LINK_TRAIN_BYTES_MAX / route->mtu);
    struct link_train train = {
        .heads = heads[0],
        .head_size = HEAD_SIZE,
        .mtu = route->mtu,
        .pieces = message->pieces,
        .piece_count = message->count,
        .offset = position,
        .length = MIN(count * stride, message->size - position),
        .loan = message->loan,
        .position = position,
    };
    for (; train.offset >= train.pieces->iov_len; train.piece_count--)
        train.offset -= train.pieces++->iov_len;
    for (size_t i = 0; i < count; i++)
        memcpy(heads[i], &(size_t){position + i * stride}, sizeof(size_t));

    REQUIRE(station->call->send(station->link, route, &train) == 0);
    station->call->flush(station->link);
    return position + train.length;
}

void expect_message(struct station *station, size_t size)
{
    free(station->message);
    station->message = __real_calloc(1, size);
    station->message_size = size;
    station->message_bytes = 0;
}

void check_message(struct station *station, const struct message *message)
{
    const uint8_t *arrived = station->message;

    for (size_t i = 0; i < message->count; i++) {
        const struct iovec *piece = &message->pieces[i];

        REQUIRE(piece->iov_len == 0 || memcmp(arrived, piece->iov_base, piece->iov_len) == 0);
        arrived += piece->iov_len;
    }
}

void send_message(struct station *from, struct station *to, const struct iovec *pieces,
                  size_t count)
{
    struct link_route route = route_between(from, to);
    struct message message = lend_message(from, pieces, count);

    expect_message(to, message.size);
    for (size_t position = 0; position < message.size;) {
        size_t next = send_train(from, &route, &message, position);

        REQUIRE(next > position);
        position = next;
        STEP_UNTIL(to->message_bytes == position);
        if (message.loan)
            from->call->acknowledged(from->link, message.loan, position);
    }

    check_message(to, &message);
    REQUIRE(!message.loan || from->call->recall(from->link, message.loan));
}

uint8_t *patterned(size_t size)
{
    static uint64_t state;
    uint64_t *words = __real_calloc(howmany(size, sizeof(*words)), sizeof(*words));

    REQUIRE(words && buffer_count < BUFFERS_MAX);
    for (size_t i = 0; i < howmany(size, sizeof(*words)); i++)
        words[i] = random_next(&state);
    return buffers[buffer_count++] = (uint8_t *)words;
}

bool is_about(const struct help_report *report, const char *topic, const char *words)
{
    return report && strcmp(report->topic, topic) == 0 && strstr(report->text, words);
}
