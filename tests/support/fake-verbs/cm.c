/* librdmacm, as far as service look-ups in RDMA_PS_UDP go. An IP address leads to the RoCE port
 * that has it as a GID. */
#include "tests/support/fake-verbs/objects.h"

#include <unistd.h>

#define REQUEST_DATA_SIZE 180
#define REPLY_DATA_SIZE 136

struct event {
    struct rdma_cm_event cm;
    uint8_t data[REQUEST_DATA_SIZE];
    struct event *next;
};

struct channel {
    struct rdma_event_channel cm;
    struct event *events;
    int users;
};

struct id {
    struct rdma_cm_id cm;
    struct ibv_context context; /* librdmacm's own, good for nothing but the device's name */
    in_port_t port;             /* bound, or asked for */
    bool is_listening;
    bool has_route;
    union ibv_gid target;
    struct id *asker; /* of a request that has not been answered */
    int unacknowledged;
    struct id *next;
};

static struct id *ids;
static int channel_count;

void fake_check_cm_closed(void)
{
    FAKE_RULE(channel_count == 0, "a channel of librdmacm was left open");
}

/* This librdmacm opens no device. */
struct ibv_context **rdma_get_devices(int *num_devices)
{
    FAKE_LOCKED;

    if (num_devices)
        *num_devices = 0;
    return fake_refusal(__func__, NULL) ? NULL : fake_allocate(sizeof(struct ibv_context *));
}

void rdma_free_devices(struct ibv_context **list)
{
    free(list);
}

struct rdma_event_channel *rdma_create_event_channel(void)
{
    FAKE_LOCKED;

    if (fake_refusal(__func__, NULL))
        return NULL;

    struct channel *channel = fake_allocate(sizeof(*channel));
    channel->cm.fd = fake_event_fd();
    channel_count++;
    return &channel->cm;
}

void rdma_destroy_event_channel(struct rdma_event_channel *channel)
{
    FAKE_LOCKED;

    FAKE_RULE(((struct channel *)channel)->users == 0, "a channel goes after its identifiers");
    channel_count--;
    close(channel->fd);
    free(channel);
}

static struct id *new_id(struct rdma_event_channel *channel, void *context)
{
    struct id *id = fake_allocate(sizeof(*id));

    id->cm.channel = channel;
    id->cm.context = context;
    ((struct channel *)channel)->users++;
    LL_PREPEND(ids, id);
    return id;
}

int rdma_create_id(struct rdma_event_channel *channel, struct rdma_cm_id **id, void *context,
                   enum rdma_port_space ps)
{
    FAKE_LOCKED;

    FAKE_RULE(channel && ps == RDMA_PS_UDP, "only look-ups, and none that block");
    if (fake_refusal(__func__, NULL))
        return -1;

    *id = &new_id(channel, context)->cm;
    return 0;
}

static struct event *raise_event(struct id *id, enum rdma_cm_event_type type)
{
    struct event *event = fake_allocate(sizeof(*event));

    event->cm = (struct rdma_cm_event){.id = &id->cm, .event = type};
    LL_APPEND(((struct channel *)id->cm.channel)->events, event);
    fake_signal(id->cm.channel->fd);
    return event;
}

static void attach_data(struct event *event, const struct rdma_conn_param *sent,
                        uint8_t padded_size)
{
    FAKE_RULE(sent->private_data_len <= padded_size, "private data fits its message");
    memcpy(event->data, sent->private_data, sent->private_data_len);
    event->cm.param.ud.private_data = event->data;
    event->cm.param.ud.private_data_len = padded_size;
}

static void destroy(struct id *id)
{
    struct channel *channel = (struct channel *)id->cm.channel;
    struct id *other;

    if (id->asker)
        raise_event(id->asker, RDMA_CM_EVENT_UNREACHABLE)->cm.status = 2; /* IB_SIDR_REJECT */
    LL_FOREACH (ids, other)
        if (other->asker == id)
            other->asker = NULL;

    /* Its unread events go too, and a listener takes its unread requests along. */
    for (struct event **place = &channel->events; *place;) {
        struct event *event = *place;

        if (event->cm.id != &id->cm && event->cm.listen_id != &id->cm) {
            place = &event->next;
            continue;
        }
        *place = event->next;
        fake_take_signal(channel->cm.fd);
        if (event->cm.id != &id->cm)
            destroy((struct id *)event->cm.id);
        free(event);
    }

    channel->users--;
    LL_DELETE(ids, id);
    free(id);
}

int rdma_destroy_id(struct rdma_cm_id *id)
{
    FAKE_LOCKED;

    FAKE_RULE(((struct id *)id)->unacknowledged == 0,
              "an unacknowledged event makes destruction hang");
    destroy((struct id *)id);
    return 0;
}

int rdma_set_option(struct rdma_cm_id *id, int level, int optname, void *optval, size_t optlen)
{
    FAKE_LOCKED;

    FAKE_RULE(!((struct id *)id)->port && level == RDMA_OPTION_ID &&
                  optname == RDMA_OPTION_ID_AFONLY && optval && optlen == sizeof(int),
              "the fake knows one option, which comes before binding");
    return fake_refusal(__func__, NULL) ? -1 : 0;
}

static struct id *find_listener(in_port_t port)
{
    struct id *id = ids;

    while (id && !(id->is_listening && id->port == port))
        id = id->next;
    return id;
}

int rdma_bind_addr(struct rdma_cm_id *id, struct sockaddr *addr)
{
    FAKE_LOCKED;
    in_port_t port = ((struct sockaddr_in *)addr)->sin_port;

    if (fake_refusal(__func__, NULL))
        return -1;
    if (find_listener(port)) {
        errno = EADDRINUSE;
        return -1;
    }

    ((struct id *)id)->port = port;
    return 0;
}

int rdma_listen(struct rdma_cm_id *id, int backlog)
{
    FAKE_LOCKED;

    FAKE_RULE(backlog > 0, "a listener has a backlog");
    if (fake_refusal(__func__, NULL))
        return -1;

    ((struct id *)id)->is_listening = true;
    return 0;
}

int rdma_resolve_addr(struct rdma_cm_id *id, struct sockaddr *src_addr, struct sockaddr *dst_addr,
                      int timeout_ms)
{
    FAKE_LOCKED;
    struct id *fake = (struct id *)id;
    const struct sockaddr_in *v4 = (struct sockaddr_in *)dst_addr;
    struct fake_device *device;

    FAKE_RULE(!src_addr && timeout_ms > 0, "the kernel chooses the source, in bounded time");
    if (fake_refusal(__func__, NULL))
        return -1;

    fake->port = v4->sin_port;
    fake->target = fake_gid("::ffff:0.0.0.0", IBV_GID_TYPE_ROCE_V2).value;
    if (dst_addr->sa_family == AF_INET)
        memcpy(fake->target.raw + FAKE_IPV4_OFFSET_IN_GID, &v4->sin_addr, sizeof(v4->sin_addr));
    else
        memcpy(fake->target.raw, &((struct sockaddr_in6 *)dst_addr)->sin6_addr,
               sizeof(fake->target));

    bool exists = fake_find_gid(&fake->target, -1, &device);
    raise_event(fake, exists ? RDMA_CM_EVENT_ADDR_RESOLVED : RDMA_CM_EVENT_ADDR_ERROR);
    return 0;
}

int rdma_resolve_route(struct rdma_cm_id *id, int timeout_ms)
{
    FAKE_LOCKED;

    FAKE_RULE(((struct id *)id)->port && timeout_ms > 0, "the address is resolved first");
    if (fake_refusal(__func__, NULL))
        return -1;

    ((struct id *)id)->has_route = true;
    raise_event((struct id *)id, RDMA_CM_EVENT_ROUTE_RESOLVED);
    return 0;
}

int rdma_connect(struct rdma_cm_id *id, struct rdma_conn_param *conn_param)
{
    FAKE_LOCKED;
    struct id *asker = (struct id *)id;
    struct id *listener = find_listener(asker->port);
    struct fake_device *device;
    const struct fake_port *port = fake_find_gid(&asker->target, -1, &device);

    FAKE_RULE(asker->has_route, "the route is resolved first");
    if (fake_refusal(__func__, NULL))
        return -1;

    fake_counts.lookups++;
    if (!listener || !port) {
        raise_event(asker, RDMA_CM_EVENT_UNREACHABLE)->cm.status = 1; /* IB_SIDR_UNSUPPORTED */
        return 0;
    }

    struct id *request = new_id(listener->cm.channel, listener->cm.context);
    request->asker = asker;
    request->context.device = &device->verbs;
    request->cm.verbs = &request->context;
    request->cm.port_num = (uint8_t)(port - device->ports + 1);
    request->cm.route.addr.addr.ibaddr.sgid = asker->target;

    struct event *event = raise_event(request, RDMA_CM_EVENT_CONNECT_REQUEST);
    event->cm.listen_id = &listener->cm;
    attach_data(event, conn_param, REQUEST_DATA_SIZE);
    return 0;
}

int rdma_accept(struct rdma_cm_id *id, struct rdma_conn_param *conn_param)
{
    FAKE_LOCKED;
    struct id *request = (struct id *)id;

    if (fake_refusal(__func__, NULL))
        return -1;

    if (request->asker) {
        struct event *event = raise_event(request->asker, RDMA_CM_EVENT_ESTABLISHED);

        attach_data(event, conn_param, REPLY_DATA_SIZE);
        event->cm.param.ud.qp_num = conn_param->qp_num;
    }
    request->asker = NULL;
    return 0;
}

int rdma_get_cm_event(struct rdma_event_channel *channel, struct rdma_cm_event **event)
{
    FAKE_LOCKED;
    struct channel *fake = (struct channel *)channel;

    if (fake_refusal(__func__, NULL) || !fake_take_signal(channel->fd))
        return -1;

    *event = &fake->events->cm;
    fake->events = fake->events->next;
    ((struct id *)(*event)->id)->unacknowledged++;
    return 0;
}

int rdma_ack_cm_event(struct rdma_cm_event *event)
{
    FAKE_LOCKED;

    ((struct id *)event->id)->unacknowledged--;
    free(event);
    return 0;
}
