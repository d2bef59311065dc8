/* Listing, opening and querying devices, and their asynchronous events. */
#include "tests/support/fake-verbs/objects.h"

#include <endian.h>
#include <time.h>
#include <unistd.h>

#undef ibv_query_port

#define CLOSE_TIMEOUT_SECONDS 60

static void add_devices_from_environment(void)
{
    const char *list = getenv("FAKE_VERBS");
    char *names = list && !fake_world.devices ? strdup(list) : NULL;

    for (char *rest = names; rest;)
        fake_add_device(fake_profile(strsep(&rest, ",")));
    free(names);
}

struct ibv_device **ibv_get_device_list(int *num_devices)
{
    add_devices_from_environment();

    FAKE_LOCKED;
    struct fake_device *device;
    int count;

    if (fake_refusal(__func__, NULL))
        return NULL;

    LL_COUNT(fake_world.devices, device, count);
    struct ibv_device **list = fake_allocate((size_t)(count + 1) * sizeof(*list));

    count = 0;
    LL_FOREACH (fake_world.devices, device)
        if (!device->is_removed)
            list[count++] = &device->verbs;
    if (num_devices)
        *num_devices = count;
    return list;
}

void ibv_free_device_list(struct ibv_device **list)
{
    free(list);
}

enum ibv_fork_status ibv_is_fork_initialized(void)
{
    return fake_settings.fork_status;
}

int ibv_fork_init(void)
{
    FAKE_LOCKED;

    if (fake_world.registrations)
        return EINVAL;
    if (fake_settings.fork_status == IBV_FORK_DISABLED)
        fake_settings.fork_status = IBV_FORK_ENABLED;
    return 0;
}

struct ibv_context *ibv_open_device(struct ibv_device *device)
{
    FAKE_LOCKED;
    struct fake_device *fake = (struct fake_device *)device;

    if (fake_refusal(__func__, NULL))
        return NULL;
    if (fake->is_dead || fake->is_removed)
        return fake_refuse(EIO);

    struct fake_context *context = fake_allocate(sizeof(*context));
    context->device = fake;
    context->verbs.device = device;
    context->verbs.async_fd = fake_event_fd();
    context->verbs.ops.poll_cq = fake_poll_cq;
    context->verbs.ops.req_notify_cq = fake_req_notify_cq;
    context->verbs.ops.post_send = fake_post_send;
    context->verbs.ops.post_recv = fake_post_recv;

    fake->open_count++;
    LL_PREPEND(fake_world.contexts, context);
    return &context->verbs;
}

int ibv_close_device(struct ibv_context *context)
{
    FAKE_LOCKED;
    struct fake_context *fake = fake_context_of(context);
    struct fake_event *event;
    struct fake_event *next;

    FAKE_RULE(fake->children == 0, "a context is closed after all that was made from it");
    LL_FOREACH_SAFE (fake->events, event, next)
        free(event);

    fake->device->open_count--;
    LL_DELETE(fake_world.contexts, fake);
    close(context->async_fd);
    free(fake->lost_channel);
    free(fake);
    pthread_cond_broadcast(&fake_world.has_changed);
    return 0;
}

/* A worker that was abandoned may be the one to close a device. */
void fake_check_devices_closed(void)
{
    struct timespec deadline = {.tv_sec = time(NULL) + CLOSE_TIMEOUT_SECONDS};

    while (fake_world.contexts)
        FAKE_RULE(pthread_cond_timedwait(&fake_world.has_changed, &fake_world.lock, &deadline) == 0,
                  "a device was left open");
}

int ibv_query_device(struct ibv_context *context, struct ibv_device_attr *device_attr)
{
    FAKE_LOCKED;
    const struct fake_device *device = fake_device_of(context);
    const struct fake_profile *profile = &device->profile;
    int depth = (int)profile->depth * profile->advertised_factor;

    if (fake_refusal(__func__, context))
        return errno;

    *device_attr = (struct ibv_device_attr){
        .phys_port_cnt = device->port_count,
        .max_qp_wr = depth,
        .max_cqe = depth,
        .max_sge = (int)profile->elements * profile->advertised_factor,
        .max_ah = profile->handles,
    };
    return 0;
}

static struct fake_port *port_of(const struct ibv_context *context, unsigned number)
{
    struct fake_device *device = fake_device_of(context);

    FAKE_RULE(number >= 1 && number <= device->port_count, "ports count from 1");
    return &device->ports[number - 1];
}

/* The header's inline function passes a whole ibv_port_attr under this older name. */
int ibv_query_port(struct ibv_context *context, uint8_t port_num,
                   struct _compat_ibv_port_attr *port_attr)
{
    FAKE_LOCKED;
    struct fake_port *port = port_of(context, port_num);

    if (fake_refusal(__func__, context))
        return errno;

    fake_counts.firmware_commands++;
    port->reported_mtu = port->mtu;
    *(struct ibv_port_attr *)port_attr = (struct ibv_port_attr){
        .state = port->state,
        .max_mtu = IBV_MTU_4096,
        .active_mtu = port->mtu,
        .gid_tbl_len = FAKE_GIDS_MAX,
        .pkey_tbl_len = FAKE_KEYS_MAX,
        .lid = port->lid,
        .active_width = port->width,
        .active_speed = 1,
        .link_layer = fake_device_of(context)->profile.link_layer,
        .flags = port->needs_grh ? IBV_QPF_GRH_REQUIRED : 0,
    };
    return 0;
}

int ibv_query_pkey(struct ibv_context *context, uint8_t port_num, int index, __be16 *pkey)
{
    FAKE_LOCKED;

    FAKE_RULE(index >= 0 && index < FAKE_KEYS_MAX, "the index lies within the table");
    if (fake_refusal(__func__, context))
        return -1;

    fake_counts.firmware_commands++;
    *pkey = htobe16(port_of(context, port_num)->keys[index]);
    return 0;
}

ssize_t _ibv_query_gid_table(struct ibv_context *context, struct ibv_gid_entry *entries,
                             size_t max_entries, uint32_t flags, size_t entry_size)
{
    FAKE_LOCKED;
    size_t count = 0;

    FAKE_RULE(flags == 0 && max_entries * entry_size <= UINT16_MAX, "the table fits an ioctl");
    if (fake_refusal("ibv_query_gid_table", context))
        return -errno;

    for (uint32_t port = 1; port <= fake_device_of(context)->port_count; port++) {
        for (uint32_t index = 0; index < FAKE_GIDS_MAX; index++) {
            const struct fake_gid *gid = &port_of(context, port)->gids[index];

            if (gid->value.global.interface_id == 0)
                continue;
            if (count == max_entries)
                return -EINVAL;
            entries[count++] =
                (struct ibv_gid_entry){gid->value, index, port, gid->type, gid->interface};
        }
    }
    return (ssize_t)count;
}

void fake_queue_event(struct ibv_context *context, struct ibv_async_event event)
{
    struct fake_event *queued = fake_allocate(sizeof(*queued));

    queued->verbs = event;
    LL_APPEND(fake_context_of(context)->events, queued);
    fake_signal(context->async_fd);
}

void fake_cancel_events(struct ibv_context *context, const void *object)
{
    struct fake_context *fake = fake_context_of(context);

    FAKE_RULE(fake->unacknowledged == 0, "an unacknowledged event makes destruction hang");
    for (struct fake_event **place = &fake->events; *place;) {
        struct fake_event *event = *place;

        if ((void *)event->verbs.element.qp == object) {
            *place = event->next;
            free(event);
            fake_take_signal(context->async_fd);
        } else {
            place = &event->next;
        }
    }
}

int ibv_get_async_event(struct ibv_context *context, struct ibv_async_event *event)
{
    FAKE_LOCKED;
    struct fake_context *fake = fake_context_of(context);
    struct fake_event *first = fake->events;

    if (fake_refusal(__func__, NULL) || !fake_take_signal(context->async_fd))
        return -1;

    *event = first->verbs;
    fake->events = first->next;
    fake->unacknowledged++;
    free(first);
    return 0;
}

/* An event does not name its context, so it is booked to any that has one outstanding. */
void ibv_ack_async_event(struct ibv_async_event *event)
{
    FAKE_LOCKED;
    struct fake_context *context = fake_world.contexts;

    (void)event;
    while (context && context->unacknowledged == 0)
        context = context->next;
    FAKE_RULE(context, "an event is acknowledged once");
    context->unacknowledged--;
}

static bool name_queue(struct fake_qp *qp, struct ibv_async_event *event)
{
    switch (event->event_type) {
    case IBV_EVENT_CQ_ERR:
        event->element.cq = qp->verbs.recv_cq;
        return true;
    case IBV_EVENT_SRQ_ERR:
    case IBV_EVENT_SRQ_LIMIT_REACHED:
        return false;
    default:
        event->element.qp = &qp->verbs;
        return true;
    }
}

static bool is_about_a_queue(enum ibv_event_type type)
{
    return type < IBV_EVENT_DEVICE_FATAL ||
           (type >= IBV_EVENT_SRQ_ERR && type <= IBV_EVENT_QP_LAST_WQE_REACHED);
}

void fake_raise(struct fake_device *device, enum ibv_event_type type)
{
    FAKE_LOCKED;
    struct ibv_async_event event = {.element.port_num = 1, .event_type = type};
    struct fake_context *context;
    struct fake_qp *qp;

    if (is_about_a_queue(type)) {
        LL_FOREACH (fake_world.qps, qp)
            if (fake_device_of(qp->verbs.context) == device && name_queue(qp, &event))
                fake_queue_event(qp->verbs.context, event);
        return;
    }

    LL_FOREACH (fake_world.contexts, context) {
        if (context->device == device) {
            context->is_dead |= device->is_dead;
            fake_queue_event(&context->verbs, event);
        }
    }
}

void fake_kill(struct fake_device *device)
{
    device->is_dead = true;
    fake_raise(device, IBV_EVENT_DEVICE_FATAL);
}
