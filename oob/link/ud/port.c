#include "oob/link/ud/port.h"

#include "oob/link/ud/device.h"
#include "oob/link/ud/memory.h"

#define KIB ((size_t)1024)
#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

/* A device may refuse what it advertises, and its queues may count as locked memory. So sizes and
 * shapes are tried from the best down. */
static const struct size {
    size_t send_depth;
    size_t staging_bytes;
    size_t first_buffers;
    size_t most_buffers;
} sizes[] = {
    {UD_SEND_DEPTH_MAX, 256 * KIB, 64, 2048},
    {128, 64 * KIB, 32, 256},
    {32, 16 * KIB, 16, 64},
    {16, 8 * KIB, 8, 16}, /* for a limit of 64 KiB */
    {4, 4 * KIB, 3, 4},
};

static const struct shape {
    uint32_t elements;
    uint32_t inline_bytes;
} shapes[] = {
    {UD_ELEMENTS_MAX, 188}, /* what fits in a 256-byte entry of an mlx5 send queue */
    {2, 32},                /* EFA */
    {2, 0},
    {1, 0},
};

static size_t pool_bytes(const struct size *size)
{
    return ud_pinned_size(NULL, size->staging_bytes + UD_MTU_MAX) +
           ud_pinned_size(NULL, size->first_buffers * sizeof(struct ud_buffer));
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
            .srq = receiver->srq,
            .cap.max_send_wr = (uint32_t)port->sender.depth,
            .cap.max_send_sge = MIN(shape->elements, (uint32_t)device->limits.max_sge),
            .cap.max_inline_data = shape->inline_bytes,
            .cap.max_recv_wr = receiver->srq ? 0 : (uint32_t)receiver->capacity,
            .cap.max_recv_sge = receiver->srq ? 0 : 1,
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
        .pkey_index = port->partition_index,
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
    struct ibv_pd *pd = device->domain->pd;
    size_t deepest = (size_t)MIN(device->limits.max_qp_wr, device->limits.max_cqe);

    if (ud_sender_open(&port->sender, device->common, pd, device->channel,
                       MIN(size->send_depth, deepest), size->staging_bytes, failure) &&
        ud_receiver_open(&port->receiver, device->common, pd, device->channel, &device->limits,
                         MIN(size->first_buffers, deepest), MIN(size->most_buffers, deepest),
                         failure) &&
        create_queue_pair(port, failure) && activate(port, failure))
        return true;

    ud_port_halt(port);
    ud_port_release(port);
    return false;
}

static bool is_affordable(const struct ud_common *common, const struct size *size)
{
    return common->link.counters.pinned_bytes + pool_bytes(size) <= common->memlock_limit;
}

int ud_port_start(struct ud_port *port, struct help_report **report)
{
    struct ud_common *common = port->device->common;
    struct ud_failure failure = {"ibv_reg_mr", ENOMEM};
    bool hit_limit = false;

    port->is_suspect = port->needs_reset = false;
    for (const struct size *size = sizes; size < sizes + COUNT_OF(sizes); size++) {
        if (is_affordable(common, size) && start_with(port, size, &failure)) {
            if (hit_limit)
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
    ud_receiver_close(&port->receiver);
    ud_sender_close(&port->sender);
}

static bool reset(struct ud_port *port, struct ud_failure *failure)
{
    /* By way of ERR, so that buffers taken from a shared queue come back as completions. */
    if (!move_to(port, IBV_QPS_ERR, 0, failure))
        return false;
    ud_receiver_drain(&port->receiver);

    if (!move_to(port, IBV_QPS_RESET, 0, failure))
        return false;
    ud_receiver_forget(&port->receiver);
    ud_sender_forget(&port->sender);
    return activate(port, failure);
}

/* SQE stops only the send queue. Once that is flushed, going on loses nothing that arrived. */
static bool resume_sending(struct ud_port *port, struct ud_failure *failure)
{
    ud_sender_reap(&port->sender);
    if (!ud_sender_is_idle(&port->sender) || !move_to(port, IBV_QPS_RTS, 0, failure))
        return false;

    ud_sender_forget(&port->sender);
    return true;
}

bool ud_port_repair(struct ud_port *port, struct ud_failure *failure)
{
    bool needs_reset = port->needs_reset || port->receiver.has_failed;
    struct ibv_qp_attr now;
    struct ibv_qp_init_attr unused;

    port->is_suspect |= ud_sender_wants_check(&port->sender);
    if (!needs_reset && !port->sender.has_failed && !port->is_suspect)
        return true;
    port->needs_reset = port->is_suspect = false;

    int error = ibv_query_qp(port->qp, &now, IBV_QP_STATE, &unused);
    if (error)
        return ud_fail(failure, "ibv_query_qp", error);
    if (!needs_reset && !port->sender.has_failed && now.qp_state == IBV_QPS_RTS)
        return true;

    port->device->common->link.counters.device_recoveries++;
    if (!needs_reset && now.qp_state == IBV_QPS_SQE && resume_sending(port, failure))
        return true;
    return reset(port, failure);
}
