#include "oob/link/ud/device.h"

#include <unistd.h>

#include <utlist.h>

static bool watch_events(struct ud_device *device, struct ud_failure *failure)
{
    struct link_host *host = device->common->host;
    int error = ud_watch(device->common, device->channel->fd);

    if (error)
        return ud_fail(failure, "epoll_ctl", error);

    error = ud_watch(device->common, device->domain->context->async_fd);
    if (error) {
        host->unwatch(host, device->channel->fd);
        return ud_fail(failure, "epoll_ctl", error);
    }
    return true;
}

static bool prepare(struct ud_device *device, struct ud_failure *failure)
{
    int error = ibv_query_device(device->domain->context, &device->limits);

    if (error)
        return ud_fail(failure, "ibv_query_device", error);

    device->channel = ibv_create_comp_channel(device->domain->context);
    if (!device->channel)
        return ud_fail(failure, "ibv_create_comp_channel", errno);
    return watch_events(device, failure);
}

static void release(struct ud_device *device)
{
    /* Once a device is unplugged nothing of it can be destroyed, and the channel stays in use. */
    if (device->channel && ibv_destroy_comp_channel(device->channel) != 0)
        close(device->channel->fd);
    if (device->domain)
        ud_domain_release(device->domain);

    device->channel = NULL;
    device->domain = NULL;
    device->loss = NULL;
}

struct help_report *ud_device_report(const struct ud_device *device, struct ud_failure failure)
{
    return help_report(
        "rdma-device-refused",
        HELP_ARGS("device", device->name, "call", failure.call, "cause", strerror(failure.error)));
}

int ud_device_open(struct ud_device *device, struct ibv_device *hardware,
                   struct help_report **report)
{
    struct ud_failure failure;

    /* Before Linux 5.13 a fork takes the pages of some providers' queues from under the device. */
    if (ibv_is_fork_initialized() == IBV_FORK_DISABLED)
        ibv_fork_init();

    device->is_far = ud_device_is_far(hardware);
    device->domain = ud_domain_open(hardware, &failure);
    if (device->domain && prepare(device, &failure)) {
        ud_handles_open(&device->handles, device->common, device->domain, device->limits.max_ah);
        return 0;
    }

    release(device);
    *report = ud_device_report(device, failure);
    return failure.error;
}

void ud_device_close(struct ud_device *device)
{
    struct link_host *host = device->common->host;
    struct ud_port *port;

    ud_handles_close(&device->handles);
    LL_FOREACH (device->ports, port)
        ud_port_release(port);

    host->unwatch(host, device->channel->fd);
    host->unwatch(host, device->domain->context->async_fd);
    release(device);
}

struct ud_port *ud_device_port(struct ud_device *device, uint8_t number, uint16_t partition)
{
    struct ud_port *port;

    LL_FOREACH (device->ports, port)
        if (port->number == number && ud_same_partition(port->partition.key, partition))
            return port;

    port = calloc(1, sizeof(*port));
    if (port) {
        port->device = device;
        port->number = number;
        port->partition.key = partition;
        LL_PREPEND(device->ports, port);
    }
    return port;
}

void ud_device_lose(struct ud_device *device, const char *cause)
{
    if (!device->loss)
        device->loss = cause;
    ud_request_attention(device->common);
}

/* One event a call: reading until there is none would cost every message a system call. */
static void take_completion_event(struct ud_device *device)
{
    struct ibv_cq *cq;
    struct ud_port *port;
    void *unused;

    if (ibv_get_cq_event(device->channel, &cq, &unused) != 0) {
        if (errno != EAGAIN && errno != EINTR)
            ud_device_lose(device, "its completion events cannot be read");
        return;
    }

    ibv_ack_cq_events(cq, 1);
    LL_FOREACH (device->ports, port) {
        if (cq == port->receiver.cq) {
            port->receiver.is_armed = false;
        } else if (cq == port->sender.cq) {
            port->sender.is_awaited = false;
            device->common->needs_attention = true;
        }
    }
}

static void note_event(struct ud_device *device, const struct ibv_async_event *event)
{
    switch (event->event_type) {
    case IBV_EVENT_DEVICE_FATAL:
    case IBV_EVENT_CQ_ERR:
        ud_device_lose(device, ibv_event_type_str(event->event_type));
        break;

    case IBV_EVENT_QP_FATAL:
    case IBV_EVENT_QP_REQ_ERR:
    case IBV_EVENT_QP_ACCESS_ERR:
    case IBV_EVENT_SQ_DRAINED:
        ((struct ud_port *)event->element.qp->qp_context)->is_suspect = true;
        break;

    case IBV_EVENT_COMM_EST:
    case IBV_EVENT_PATH_MIG:
    case IBV_EVENT_PATH_MIG_ERR:
    case IBV_EVENT_SRQ_ERR:
    case IBV_EVENT_SRQ_LIMIT_REACHED:
    case IBV_EVENT_QP_LAST_WQE_REACHED:
    case IBV_EVENT_WQ_FATAL:
        /* These concern connections, shared queues and work queues, of which we have none. */
        break;

    default:
        /* A port's state, LID, GIDs, P_Keys or subnet manager, or something newer than this code.
         */
        device->has_changed = true;
        break;
    }
}

static void take_asynchronous_events(struct ud_device *device)
{
    struct ibv_async_event event;

    while (ibv_get_async_event(device->domain->context, &event) == 0) {
        note_event(device, &event);
        ibv_ack_async_event(&event);
    }

    if (errno != EAGAIN && errno != EINTR)
        ud_device_lose(device, "its events cannot be read");
    device->common->needs_attention = true;
}

bool ud_device_ready(struct ud_device *device, int fd)
{
    if (!device->domain)
        return false;

    if (fd == device->channel->fd)
        take_completion_event(device);
    else if (fd == device->domain->context->async_fd)
        take_asynchronous_events(device);
    else
        return false;
    return true;
}
