#include "oob/link/ud/port.h"

#include "oob/link/ud/device_state.h"
#include "oob/link/ud/memory.h"

#define KIB ((size_t)1024)
#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

/* What mlx5 takes for an entry of each queue, as locked memory. Others take less, or none. */
#define SEND_ENTRY_BYTES 512
#define RECEIVE_ENTRY_BYTES 16
#define COMPLETION_BYTES 64

/* A device may refuse what it advertises, and the memory limit may be nearly used up. So sizes and
 * shapes are tried from the best down. Pools grow later, but queues keep their depth. */
static const struct size {
    size_t send_depth;
    size_t staging_bytes;
    size_t first_buffers;
    size_t most_buffers;
    enum {
        ROOMY,  /* for when all ports fit in their share to start with */
        TIGHT,  /* for when they fit in the pools' whole share */
        STUNTED /* it can never carry full speed */
    } fit;
} sizes[] = {
    {UD_SEND_DEPTH_MAX, UD_STAGING_BYTES_MAX, 64, 2048, ROOMY},
    {128, 64 * KIB, 32, 1000, ROOMY},
    {64, 16 * KIB, 16, 500, ROOMY},
    {32, 8 * KIB, 8, 250, TIGHT}, /* 32 ports within 8 MiB */
    {32, 8 * KIB, 8, 64, TIGHT},
    {16, 8 * KIB, 8, 16, STUNTED}, /* one port within 64 KiB */
    {4, 4 * KIB, 3, 4, STUNTED},
};

static const struct shape {
    uint32_t elements;
    uint32_t inline_bytes;
} shapes[] = {
    {UD_ELEMENTS_MAX, 188}, /* what fits in a 256-byte entry of an mlx5 send queue */
    {UD_ELEMENTS_MAX, 96},  /* bnxt_re and irdma */
    {2, 32},                /* EFA */
    {2, 0},
    {1, 0},
};

static size_t pool_bytes(const struct size *size)
{
    return ud_pinned_size(NULL, size->staging_bytes + UD_MTU_MAX) +
           ud_pinned_size(NULL, size->first_buffers * sizeof(struct ud_buffer));
}

/* Providers round a queue's length up to a power of two. */
static size_t queue_size(size_t entries, size_t entry_bytes)
{
    size_t rounded = 1;

    while (rounded < entries)
        rounded *= 2;
    return ud_pinned_size(NULL, rounded * entry_bytes);
}

static size_t queue_bytes(size_t send_depth, size_t receive_depth)
{
    return queue_size(send_depth, SEND_ENTRY_BYTES) + queue_size(send_depth + 1, COMPLETION_BYTES) +
           queue_size(receive_depth, RECEIVE_ENTRY_BYTES) +
           queue_size(receive_depth + 1, COMPLETION_BYTES);
}

/* No deeper than the limit would ever let the pool fill. */
static size_t receive_depth(const struct ud_common *common, const struct size *size)
{
    size_t affordable = UD_POOLS_SHARE(common->memlock_limit) / sizeof(struct ud_buffer);

    return MIN(size->most_buffers, MAX(affordable, size->first_buffers));
}

/* The largest size with which all ports can start, and still leave room for a busy one to grow. */
static const struct size *first_size(const struct ud_common *common)
{
    size_t each = common->memlock_limit / MAX(common->port_count, 1);
    const struct size *size = sizes;

    for (; size->fit != STUNTED; size++) {
        size_t cost = pool_bytes(size) + queue_bytes(size->send_depth, receive_depth(common, size));

        if (cost <= (size->fit == TIGHT ? UD_POOLS_SHARE(each) : UD_START_SHARE(each)))
            return size;
    }
    return pool_bytes(size) <= each ? size : size + 1;
}

size_t ud_port_least_bytes(void)
{
    return pool_bytes(&sizes[COUNT_OF(sizes) - 1]);
}

static bool create_queue_pair(struct ud_port *port, struct ud_failure *failure)
{
    const struct ud_device *device = port->device;
    struct ud_receiver *receiver = &port->receiver;

    for (const struct shape *shape = shapes; shape < shapes + COUNT_OF(shapes); shape++) {
        struct ibv_qp_init_attr wish = {
            .qp_context = port,
            .qp_type = IBV_QPT_UD,
            .send_cq = port->sender.cq,
            .recv_cq = receiver->cq,
            .cap.max_send_wr = (uint32_t)port->sender.depth,
            .cap.max_send_sge = MIN(shape->elements, (uint32_t)device->limits.max_sge),
            .cap.max_inline_data = shape->inline_bytes,
            .cap.max_recv_wr = (uint32_t)receiver->capacity,
            .cap.max_recv_sge = 1,
        };

        port->qp = ibv_create_qp(device->domain->pd, &wish);
        if (port->qp) {
            ud_sender_attach(&port->sender, port->qp, &wish.cap, ud_device_is_efa(device));
            ud_receiver_attach(receiver, port->qp, &wish.cap);
            return true;
        }
    }
    return ud_fail(failure, "ibv_create_qp", errno);
}

static bool move_to(struct ud_port *port, enum ibv_qp_state state, int mask,
                    struct ud_failure *failure)
{
    struct ibv_qp_attr attributes = {
        .qp_state = state,
        .port_num = port->number,
        .pkey_index = port->partition.index,
        .qkey = UD_QUEUE_KEY,
    };
    int error = ibv_modify_qp(port->qp, &attributes, IBV_QP_STATE | mask);

    return error == 0 || ud_fail(failure, "ibv_modify_qp", error);
}

/* From RESET to RTS, with the buffers posted. */
static bool activate(struct ud_port *port, struct ud_failure *failure)
{
    if (!move_to(port, IBV_QPS_INIT, IBV_QP_PORT | IBV_QP_PKEY_INDEX | IBV_QP_QKEY, failure))
        return false;

    ud_receiver_replenish(&port->receiver);
    if (port->receiver.has_failed)
        return ud_fail(failure, "ibv_post_recv", EIO);
    if (!ud_receiver_arm(&port->receiver))
        return ud_fail(failure, "ibv_req_notify_cq", EIO);

    return move_to(port, IBV_QPS_RTR, 0, failure) &&
           move_to(port, IBV_QPS_RTS, IBV_QP_SQ_PSN, failure);
}

static bool start_with(struct ud_port *port, const struct size *size, struct ud_failure *failure)
{
    struct ud_device *device = port->device;
    struct ud_common *common = device->common;
    struct ibv_pd *pd = device->domain->pd;
    struct ibv_comp_channel *channel = device->lacks_events ? NULL : device->channel;
    size_t deepest = (size_t)MIN(device->limits.max_qp_wr, device->limits.max_cqe);

    if (!ud_sender_open(&port->sender, common, pd, channel, MIN(size->send_depth, deepest),
                        size->staging_bytes, failure) ||
        !ud_receiver_open(&port->receiver, common, pd, channel, MIN(size->first_buffers, deepest),
                          MIN(receive_depth(common, size), deepest), failure) ||
        !create_queue_pair(port, failure) || !activate(port, failure)) {
        ud_port_halt(port);
        ud_port_release(port);
        return false;
    }

    port->queue_bytes = queue_bytes(port->sender.depth, port->receiver.capacity);
    port->start_bytes = pool_bytes(size) + port->queue_bytes;
    common->queue_bytes += port->queue_bytes;
    common->start_bytes += port->start_bytes;
    common->has_polled_ports |= device->lacks_events;
    return true;
}

/* Older drivers of EFA have no completion events. */
static bool start_somehow(struct ud_port *port, const struct size *size, struct ud_failure *failure)
{
    struct ud_device *device = port->device;

    if (start_with(port, size, failure))
        return true;
    if (failure->error != EOPNOTSUPP || device->lacks_events ||
        strcmp(failure->call, "ibv_create_cq") != 0)
        return false;

    device->lacks_events = true;
    return start_with(port, size, failure);
}

static bool is_affordable(const struct ud_common *common, const struct size *size)
{
    return common->link.counters.pinned_bytes + pool_bytes(size) <= common->memlock_limit;
}

int ud_port_start(struct ud_port *port, struct help_report **report)
{
    struct ud_common *common = port->device->common;
    struct ud_failure failure = {"ibv_reg_mr", ENOMEM};
    const struct size *first = first_size(common);
    bool hit_limit = false;

    port->is_suspect = port->needs_reset = false;
    for (const struct size *size = first; size < sizes + COUNT_OF(sizes); size++) {
        if (is_affordable(common, size) && start_somehow(port, size, &failure)) {
            if (size->fit == STUNTED && (hit_limit || first->fit == STUNTED))
                ud_notify(common, UD_NOTICE_MEMLOCK,
                          ud_memlock_report(common, pool_bytes(sizes) - pool_bytes(size),
                                            "RDMA works, but slowly, with fewer buffers."));
            return 0;
        }
        hit_limit = ud_memlock_is_cause(common, failure.error);
    }

    if (hit_limit)
        *report = ud_memlock_report(common, pool_bytes(sizes), "RDMA cannot be used.");
    else
        *report =
            help_report("rdma-queue-pair-failed",
                        HELP_ARGS("device", port->device->name, "port", HELP_NUMBER(port->number),
                                  "call", failure.call, "cause", strerror(failure.error)));
    return failure.error;
}

void ud_port_halt(struct ud_port *port)
{
    if (port->qp)
        ibv_destroy_qp(port->qp);
    port->qp = NULL;
}

void ud_port_release(struct ud_port *port)
{
    port->device->common->queue_bytes -= port->queue_bytes;
    port->device->common->start_bytes -= port->start_bytes;
    port->queue_bytes = port->start_bytes = 0;

    ud_receiver_close(&port->receiver);
    ud_sender_close(&port->sender);
}

static bool reset(struct ud_port *port)
{
    struct ud_failure failure;

    /* A reset leaves EFA's provider with a broken table of requests, and says nothing. Going by
     * way of ERR ends the requests that are still under way. */
    if (ud_device_is_efa(port->device) || !move_to(port, IBV_QPS_ERR, 0, &failure) ||
        !move_to(port, IBV_QPS_RESET, 0, &failure))
        return false;
    ud_receiver_forget(&port->receiver);
    ud_sender_forget(&port->sender);
    return activate(port, &failure);
}

/* SQE stops only the send queue. Once that is flushed, going on loses nothing that arrived. */
static bool resume_sending(struct ud_port *port)
{
    struct ud_failure failure;

    ud_sender_reap(&port->sender);
    if (!ud_sender_is_idle(&port->sender) || !move_to(port, IBV_QPS_RTS, 0, &failure))
        return false;

    ud_sender_forget(&port->sender);
    return true;
}

/* Asking for the state is a command to the firmware, so it takes a reason. */
bool ud_port_repair(struct ud_port *port)
{
    bool needs_reset = port->needs_reset || port->receiver.has_failed;
    struct ibv_qp_attr now = {.qp_state = IBV_QPS_ERR};
    struct ibv_qp_init_attr unused;

    port->is_suspect |= ud_sender_is_overdue(&port->sender);
    if (!needs_reset && !port->sender.has_failed && !port->is_suspect)
        return true;
    port->needs_reset = port->is_suspect = false;

    needs_reset = needs_reset || ibv_query_qp(port->qp, &now, IBV_QP_STATE, &unused) != 0;
    if (!needs_reset && !port->sender.has_failed && now.qp_state == IBV_QPS_RTS)
        return true;

    port->device->common->link.counters.device_recoveries++;
    return (!needs_reset && now.qp_state == IBV_QPS_SQE && resume_sending(port)) || reset(port);
}
