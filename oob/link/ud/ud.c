/* The link's operations, each passed to the part that it concerns. docs/rdma.md has the map. */
#include "oob/link/ud/ud.h"

#include <sys/timerfd.h>
#include <time.h>
#include <unistd.h>

#include <utlist.h>

#include "oob/link/ud/absence.h"
#include "oob/link/ud/cm.h"
#include "oob/link/ud/fabric.h"
#include "oob/link/ud/memory.h"

#define POLL_BATCH 64

/* A port that raises no events is polled each millisecond, and less often while nothing happens. */
#define POLL_PAUSE_MAX_MS 8

/* A peer whose address still holds answers our new one well within this time. */
#define RENDEZVOUS_AFTER_MS 1000

/* How long closing waits for the device to take the last datagrams. */
#define LINGER_MS 20
#define LINGER_STEP_NS 50000

struct ud_link {
    struct ud_common common;
    struct ud_fabric fabric;
    struct ud_loans loans;
    struct ud_cm cm;
    uint64_t poll_pause_ms;
};

static struct ud_link *ud_of(struct link *link)
{
    return (struct ud_link *)link;
}

static const struct link_local *list_locals(struct link *link, size_t *count)
{
    const struct ud_locals *locals = &ud_of(link)->fabric.inventory.locals;

    *count = locals->best_count;
    return locals->best;
}

static size_t list_candidates(struct link *link, const struct link_address *remote,
                              struct link_candidate *candidates, size_t capacity)
{
    return ud_locals_candidates(&ud_of(link)->fabric.inventory.locals, remote, candidates,
                                capacity);
}

static void recheck(struct link *link, const struct link_route *route)
{
    ud_fabric_recheck(&ud_of(link)->fabric, route);
}

/* Returns 0, EINPROGRESS, or why the route is down. */
static inline int resolve(struct ud_link *ud, const struct link_route *route,
                          const struct ud_local **local, struct ud_handle **handle)
{
    *local = ud_locals_get(&ud->fabric.inventory.locals, route->local);
    if (!*local || (*local)->port->device->loss)
        return ENETDOWN;
    if ((*local)->port->needs_grh && !ud_has_gid(&route->remote))
        return EHOSTUNREACH;

    struct ud_handles *cache = &(*local)->port->device->handles;
    int error =
        ud_handles_is_latest(cache, route) ? 0 : ud_handles_look_up(cache, *local, &route->remote);

    *handle = cache->latest;
    return error;
}

static int room(struct link *link, const struct link_route *route)
{
    const struct ud_local *local;
    struct ud_handle *handle;
    int error = resolve(ud_of(link), route, &local, &handle);

    if (error)
        return error == EINPROGRESS ? 0 : -error;
    return ud_sender_room(&local->port->sender);
}

static void plan_poll(struct ud_link *ud, bool is_busy)
{
    if (!ud->common.has_polled_ports || ud->common.options.busy_poll)
        return;
    ud->poll_pause_ms = is_busy ? 1 : MIN(ud->poll_pause_ms + 1, POLL_PAUSE_MAX_MS);
    ud_set_alarm(&ud->common, ud_now_ms() + ud->poll_pause_ms);
}

static int send_train(struct link *link, const struct link_route *route,
                      const struct link_train *train)
{
    struct ud_link *ud = ud_of(link);
    const struct ud_local *local;
    struct ud_handle *handle;
    struct ud_span spans[UD_SPANS_MAX];

    int error = resolve(ud, route, &local, &handle);
    if (error)
        return error;

    /* The device would report success and send nothing. */
    if (MIN(train->mtu, train->head_size + train->length) > local->listing.address.mtu)
        return EMSGSIZE;

    struct ud_sender *sender = &local->port->sender;
    size_t span_count = train->loan ? ud_loans_cover(&ud->loans, local->port, train, spans) : 0;
    struct ud_planner planner = ud_planner_start(train, spans, span_count);

    ud_sender_queue(sender, (struct ud_destination){handle->ah, route->remote.port}, &planner);
    handle->use = (struct ud_use){sender, sender->issued};
    plan_poll(ud, true);
    return 0;
}

static void flush(struct link *link)
{
    struct ud_port *port;

    DL_FOREACH2 (ud_of(link)->fabric.inventory.live_ports, port, next_live)
        ud_sender_flush(&port->sender);
}

static int send_hello(struct link *link, const struct link_address *listener, const uint8_t *bytes,
                      size_t size)
{
    return ud_cm_send(&ud_of(link)->cm, listener, bytes, size, false);
}

/* Only in need, since librdmacm keeps a device open from then on. */
static void send_news(struct link *link, const struct link_route *route, uint16_t rendezvous_port,
                      uint64_t silent_ms, const uint8_t *bytes, size_t size)
{
    struct ud_link *ud = ud_of(link);
    uint64_t age_ms = ud_now_ms() - ud->common.renumbered_ms;
    struct link_address listener = {.port = rendezvous_port, .kind = LINK_UDP};

    if (route->remote.kind != LINK_ROCE_V2 || ud->common.renumbered_ms == 0 ||
        age_ms < RENDEZVOUS_AFTER_MS || age_ms > silent_ms + RENDEZVOUS_AFTER_MS)
        return;
    memcpy(listener.host, route->remote.host, sizeof(listener.host));
    ud_cm_send(&ud->cm, &listener, bytes, size, true);
}

static void ready(struct link *link, int fd)
{
    struct ud_link *ud = ud_of(link);
    uint64_t expirations;

    if (ud_fabric_ready(&ud->fabric, fd) || ud_cm_ready(&ud->cm, fd))
        return;

    if (fd == ud->common.alarm_fd && read(fd, &expirations, sizeof(expirations)) > 0) {
        ud->common.alarm_ms = 0;
        ud->common.needs_attention = true;
    }
}

/* Everything but datagrams: repairs, scans, and whatever waited for sends to complete. */
static void attend(struct ud_link *ud)
{
    ud->common.needs_attention = false;
    ud_fabric_attend(&ud->fabric);
    if (ud->fabric.has_news)
        ud_cm_leave_removed_devices(&ud->cm);
    ud->fabric.has_news = false;
    ud_cm_await_rendezvous(&ud->cm);

    ud_loans_sweep(&ud->loans);
    ud->common.host->writable(ud->common.host);
}

static size_t receive_from(struct ud_link *ud, struct ud_port *port,
                           struct link_datagram *datagrams, size_t capacity)
{
    struct ibv_wc completions[POLL_BATCH];
    size_t total = 0;
    size_t count;

    do {
        count = ud_receiver_poll(&port->receiver, completions, MIN(capacity - total, POLL_BATCH));
        for (size_t i = 0; i < count; i++) {
            struct link_datagram *datagram = &datagrams[total++];

            datagram->bytes = ud_buffer_of(&completions[i])->payload;
            datagram->size = completions[i].byte_len - UD_NETWORK_HEADER_SIZE;
            ud_locals_source(&ud->fabric.inventory.locals, port, &completions[i],
                             &datagram->source);
        }
    } while (count == POLL_BATCH && total < capacity);
    return total;
}

/* Without events, a sender that waits has to be looked at on every call. */
static void poll_senders(struct ud_link *ud)
{
    struct ud_port *port;

    DL_FOREACH2 (ud->fabric.inventory.live_ports, port, next_live)
        if (port->sender.is_awaited && !ud_raises_events(&ud->common, port->sender.cq))
            ud_sender_poll_awaited(&port->sender);
}

static size_t receive(struct link *link, struct link_datagram *datagrams, size_t capacity)
{
    struct ud_link *ud = ud_of(link);
    struct ud_port *port;
    size_t count = 0;

    if (ud->common.options.busy_poll || ud->common.has_polled_ports)
        poll_senders(ud);
    if (ud->common.needs_attention)
        attend(ud);
    if (ud->cm.channel)
        count = ud_cm_receive(&ud->cm, datagrams, capacity);

    DL_FOREACH2 (ud->fabric.inventory.live_ports, port, next_live) {
        if (count == capacity)
            break;
        ud_receiver_replenish(&port->receiver);
        count += receive_from(ud, port, datagrams + count, capacity - count);
    }

    /* The ports take turns at being first, so that a busy one starves no other. */
    port = ud->fabric.inventory.live_ports;
    if (count == capacity && port && port->next_live) {
        DL_DELETE2(ud->fabric.inventory.live_ports, port, prev_live, next_live);
        DL_APPEND2(ud->fabric.inventory.live_ports, port, prev_live, next_live);
    }
    plan_poll(ud, count > 0);
    return count;
}

static struct link_loan *lend(struct link *link, const struct iovec *pieces, size_t count,
                              void *owner)
{
    return ud_loans_lend(&ud_of(link)->loans, pieces, count, owner);
}

static void acknowledged(struct link *link, struct link_loan *loan, size_t position)
{
    ud_loans_acknowledge(&ud_of(link)->loans, loan, position);
}

static bool recall(struct link *link, struct link_loan *loan)
{
    return ud_loans_recall(&ud_of(link)->loans, loan);
}

static int add_region(struct link *link, const void *data, size_t size, struct link_region **region,
                      struct help_report **report)
{
    struct ud_link *ud = ud_of(link);
    const struct ud_locals *locals = &ud->fabric.inventory.locals;
    struct ud_device *device = NULL;

    /* With the best device now, so that the user hears of a refusal. */
    if (locals->best_count > 0 && ud_loans_may_pin(&ud->loans))
        device = locals->all[locals->best[0].id].port->device;
    return ud_regions_add(&ud->loans.regions, device, data, size, region, report);
}

static void drop_region(struct link *link, struct link_region *region)
{
    ud_regions_drop(&ud_of(link)->loans.regions, region);
}

static void linger(struct ud_sender *sender, uint64_t deadline_ms)
{
    ud_sender_flush(sender);
    ud_sender_reap(sender);
    while (!ud_sender_is_idle(sender) && !sender->has_failed && ud_now_ms() < deadline_ms) {
        nanosleep(&(struct timespec){.tv_nsec = LINGER_STEP_NS}, NULL);
        ud_sender_reap(sender);
    }
}

static void close_link(struct link *link)
{
    struct ud_link *ud = ud_of(link);
    uint64_t deadline_ms = ud_now_ms() + LINGER_MS;
    struct ud_port *port;

    DL_FOREACH2 (ud->fabric.inventory.live_ports, port, next_live)
        linger(&port->sender, deadline_ms);

    ud_cm_close(&ud->cm);
    ud_loans_disown(&ud->loans);
    ud_fabric_close(&ud->fabric);
    ud_loans_close(&ud->loans);

    if (ud->common.alarm_fd >= 0) {
        ud->common.host->unwatch(ud->common.host, ud->common.alarm_fd);
        close(ud->common.alarm_fd);
    }
    free(ud);
}

static const struct link_operations operations = {
    .name = "ud",
    .close = close_link,
    .locals = list_locals,
    .candidates = list_candidates,
    .recheck = recheck,
    .room = room,
    .send = send_train,
    .flush = flush,
    .send_hello = send_hello,
    .ready = ready,
    .receive = receive,
    .send_news = send_news,
    .lend = lend,
    .acknowledged = acknowledged,
    .recall = recall,
    .add_region = add_region,
    .drop_region = drop_region,
};

static int open_alarm(struct ud_link *ud, struct help_report **report)
{
    int fd = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC);
    int error = fd < 0 ? errno : ud_watch(&ud->common, fd);

    if (!error) {
        ud->common.alarm_fd = fd;
        if (ud->fabric.next_scan_ms)
            ud_set_alarm(&ud->common, ud->fabric.next_scan_ms);
        plan_poll(ud, false);
        return 0;
    }

    if (fd >= 0)
        close(fd);
    *report = ud_device_report(ud->fabric.inventory.live_ports->device,
                               (struct ud_failure){"timerfd_create", error});
    return error;
}

static int open_on(struct ibv_device **list, const struct link_options *options,
                   struct link_host *host, struct link **link, struct help_report **report)
{
    struct ud_link *ud = calloc(1, sizeof(*ud));

    if (!ud) {
        *report = help_report("out-of-memory", NULL);
        return ENOMEM;
    }

    ud->common = (struct ud_common){
        .link.operations = &operations,
        .options = *options,
        .host = host,
        .memlock_limit = ud_memlock_limit(),
        .alarm_fd = -1,
    };
    ud_loans_open(&ud->loans, &ud->common);
    ud_cm_open(&ud->cm, &ud->common, &ud->fabric.inventory.locals);

    int error = ud_fabric_open(&ud->fabric, &ud->common, &ud->loans, list, report);
    if (!error)
        error = open_alarm(ud, report);
    if (!error && options->first_port != 0 && options->first_port == options->last_port)
        error = ud_cm_listen(&ud->cm, options->first_port, report);

    if (error)
        close_link(&ud->common.link);
    else
        *link = &ud->common.link;
    return error;
}

int ud_open(const struct link_options *options, struct link_host *host, struct link **link,
            struct help_report **report)
{
    struct ibv_device **list = ibv_get_device_list(NULL);
    int error = ENODEV;

    if (list && *list)
        error = open_on(list, options, host, link, report);
    else
        *report = ud_absence_report(&(struct ud_absence){0}, options);

    if (list)
        ibv_free_device_list(list);
    return error;
}
