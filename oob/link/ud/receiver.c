#include "oob/link/ud/receiver.h"

#include <string.h>
#include <sys/param.h>

#include "oob/link/ud/memory.h"

/* A sender in slow start doubles its bursts each round trip; the pool has to stay ahead. */
#define GROWTH_FACTOR 4
#define GROWTH_PAUSE_MS 1000
#define DRAIN_BATCH 16

_Static_assert(offsetof(struct ud_buffer, payload) ==
                   offsetof(struct ud_buffer, network_header) + UD_NETWORK_HEADER_SIZE,
               "the device writes both in one piece");

static void take_back(struct ud_receiver *receiver, struct ud_buffer *buffer)
{
    buffer->request.next = receiver->unposted;
    receiver->unposted = &buffer->request;
    receiver->unposted_count++;
}

static bool add_block(struct ud_receiver *receiver, size_t count)
{
    struct ibv_mr *memory = ud_block_new(receiver->common, receiver->pd,
                                         count * sizeof(struct ud_buffer), IBV_ACCESS_LOCAL_WRITE);
    if (!memory)
        return false;

    struct ud_buffer *buffers = memory->addr;
    for (struct ud_buffer *buffer = buffers; buffer < buffers + count; buffer++) {
        buffer->element = (struct ibv_sge){(uintptr_t)buffer->network_header,
                                           UD_NETWORK_HEADER_SIZE + UD_MTU_MAX, memory->lkey};
        buffer->request = (struct ibv_recv_wr){
            .wr_id = (uintptr_t)buffer, .sg_list = &buffer->element, .num_sge = 1};
        take_back(receiver, buffer);
    }

    receiver->blocks[receiver->block_count].memory = memory;
    receiver->blocks[receiver->block_count++].count = count;
    receiver->count += count;
    receiver->common->link.counters.receive_buffers += count;
    return true;
}

static void try_shared_queue(struct ud_receiver *receiver, const struct ibv_device_attr *device,
                             size_t count)
{
    if (device->max_srq <= 0 || (size_t)device->max_srq_wr < count)
        return;

    bool can_resize = device->device_cap_flags & IBV_DEVICE_SRQ_RESIZE;
    size_t capacity = MIN(receiver->capacity, (size_t)device->max_srq_wr);
    struct ibv_srq_init_attr wish = {
        .attr = {.max_wr = (uint32_t)(can_resize ? count : capacity), .max_sge = 1}};

    receiver->srq = ibv_create_srq(receiver->pd, &wish);
    if (receiver->srq) {
        receiver->capacity = capacity;
        receiver->depth = MIN(wish.attr.max_wr, capacity);
    }
}

bool ud_receiver_open(struct ud_receiver *receiver, struct ud_common *common, struct ibv_pd *pd,
                      struct ibv_comp_channel *channel, const struct ibv_device_attr *device,
                      size_t count, size_t capacity, struct ud_failure *failure)
{
    receiver->common = common;
    receiver->pd = pd;
    receiver->capacity = capacity;

    receiver->cq = ibv_create_cq(pd->context, (int)capacity, NULL, channel, 0);
    if (!receiver->cq)
        return ud_fail(failure, "ibv_create_cq", errno);
    if (!add_block(receiver, count))
        return ud_fail(failure, "ibv_reg_mr", errno);

    try_shared_queue(receiver, device, count);
    return true;
}

/* The event comes once. Where the device refuses it, long bursts still make the pool grow. */
static void ask_for_low_water_event(struct ud_receiver *receiver)
{
    struct ibv_srq_attr mark = {.srq_limit = (uint32_t)(receiver->count / 2)};

    receiver->marked_count = receiver->count;
    if (receiver->srq && receiver->count < receiver->capacity)
        ibv_modify_srq(receiver->srq, &mark, IBV_SRQ_LIMIT);
}

void ud_receiver_attach(struct ud_receiver *receiver, struct ibv_qp *qp,
                        const struct ibv_qp_cap *granted)
{
    receiver->qp = qp;
    if (!receiver->srq)
        receiver->depth = receiver->capacity = MIN(receiver->capacity, granted->max_recv_wr);
}

void ud_receiver_close(struct ud_receiver *receiver)
{
    if (receiver->srq)
        ibv_destroy_srq(receiver->srq);
    for (size_t i = 0; i < receiver->block_count; i++) {
        receiver->common->link.counters.receive_buffers -= receiver->blocks[i].count;
        ud_block_free(receiver->common, receiver->blocks[i].memory);
    }
    if (receiver->cq)
        ibv_destroy_cq(receiver->cq);
    memset(receiver, 0, sizeof(*receiver));
}

static void fail(struct ud_receiver *receiver)
{
    receiver->has_failed = true;
    ud_request_attention(receiver->common);
}

static void post(struct ud_receiver *receiver)
{
    struct ibv_recv_wr *list = receiver->unposted;
    struct ibv_recv_wr *refused = list;
    int error = receiver->srq ? ibv_post_srq_recv(receiver->srq, list, &refused)
                              : ibv_post_recv(receiver->qp, list, &refused);

    receiver->unposted = error ? refused : NULL;
    receiver->unposted_count = 0;
    if (error)
        fail(receiver);
}

static bool deepen_queue(struct ud_receiver *receiver, size_t depth)
{
    struct ibv_srq_attr wish = {.max_wr = (uint32_t)depth};

    if (depth <= receiver->depth)
        return true;
    if (ibv_modify_srq(receiver->srq, &wish, IBV_SRQ_MAX_WR) != 0)
        return false;

    receiver->depth = depth;
    return true;
}

static void grow(struct ud_receiver *receiver)
{
    size_t share = ud_memlock_share(receiver->common);
    size_t affordable =
        (share - MIN(share, receiver->common->pool_bytes)) / sizeof(struct ud_buffer);
    size_t wanted = MIN(receiver->count * GROWTH_FACTOR, receiver->capacity) - receiver->count;
    size_t more = MIN(wanted, affordable);

    if (more == 0 || receiver->block_count == UD_RECEIVE_BLOCKS_MAX ||
        ud_now_ms() < receiver->next_growth_ms)
        return;

    if (!deepen_queue(receiver, receiver->count + more) || !add_block(receiver, more))
        receiver->next_growth_ms = ud_now_ms() + GROWTH_PAUSE_MS;
}

void ud_receiver_replenish(struct ud_receiver *receiver)
{
    if (receiver->is_low) {
        receiver->is_low = false;
        grow(receiver);
    }
    if (receiver->unposted)
        post(receiver);
    if (receiver->count != receiver->marked_count)
        ask_for_low_water_event(receiver);
}

/* Returns how many datagrams came. Fewer than `capacity`: the queue is empty, or has failed. */
static size_t take_completions(struct ud_receiver *receiver, struct ibv_wc *completions,
                               size_t capacity)
{
    int count = ibv_poll_cq(receiver->cq, (int)capacity, completions);
    size_t good = 0;

    if (count < 0)
        fail(receiver);

    for (int i = 0; i < count; i++) {
        take_back(receiver, ud_buffer_of(&completions[i]));
        if (completions[i].status != IBV_WC_SUCCESS)
            fail(receiver);
        else if (good++ != (size_t)i)
            completions[good - 1] = completions[i];
    }
    return good;
}

bool ud_receiver_arm(struct ud_receiver *receiver)
{
    receiver->is_armed =
        receiver->common->options.busy_poll || ibv_req_notify_cq(receiver->cq, 0) == 0;
    return receiver->is_armed;
}

size_t ud_receiver_poll(struct ud_receiver *receiver, struct ibv_wc *completions, size_t capacity)
{
    struct ud_common *common = receiver->common;
    size_t count = take_completions(receiver, completions, capacity);

    /* What arrives between the poll and the arming raises no event, hence the second poll. */
    if (count < capacity && !receiver->is_armed) {
        if (!ud_receiver_arm(receiver))
            fail(receiver);
        count += take_completions(receiver, completions + count, capacity - count);
    }

    receiver->burst += count;
    if (receiver->burst > receiver->count / 2)
        receiver->is_low = true;
    if (count < capacity)
        receiver->burst = 0;

    /* With too few buffers posted, the datagram that would wake us may find none. */
    if (receiver->unposted_count > receiver->count / 4)
        common->host->wake(common->host, &common->link);
    return count;
}

void ud_receiver_drain(struct ud_receiver *receiver)
{
    struct ibv_wc completions[DRAIN_BATCH];
    size_t before;

    do {
        before = receiver->unposted_count;
        take_completions(receiver, completions, DRAIN_BATCH);
    } while (receiver->unposted_count > before);
}

void ud_receiver_forget(struct ud_receiver *receiver)
{
    ud_receiver_drain(receiver);
    receiver->has_failed = false;

    /* A shared queue keeps its buffers through the reset. */
    if (receiver->srq)
        return;

    receiver->unposted = NULL;
    receiver->unposted_count = 0;
    for (size_t i = 0; i < receiver->block_count; i++) {
        struct ud_buffer *buffers = receiver->blocks[i].memory->addr;

        for (size_t j = 0; j < receiver->blocks[i].count; j++)
            take_back(receiver, &buffers[j]);
    }
}
