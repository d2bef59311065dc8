#include "oob/link/ud/receiver.h"

#include <string.h>
#include <sys/param.h>

#include "oob/link/ud/memory.h"

/* A sender in slow start doubles its bursts each round trip; the pool has to stay ahead. */
#define GROWTH_FACTOR 4
#define GROWTH_PAUSE_MS 1000
#define DRAIN_BATCH 16
#define BUFFERS_FOR_A_TRAIN LINK_TRAIN_MAX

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

bool ud_receiver_open(struct ud_receiver *receiver, struct ud_common *common, struct ibv_pd *pd,
                      struct ibv_comp_channel *channel, size_t count, size_t capacity,
                      struct ud_failure *failure)
{
    receiver->common = common;
    receiver->pd = pd;
    receiver->capacity = capacity;

    receiver->cq = ibv_create_cq(pd->context, (int)capacity, NULL, channel, 0);
    if (!receiver->cq)
        return ud_fail(failure, "ibv_create_cq", errno);
    return add_block(receiver, count) || ud_fail(failure, "ibv_reg_mr", errno);
}

void ud_receiver_attach(struct ud_receiver *receiver, struct ibv_qp *qp,
                        const struct ibv_qp_cap *granted)
{
    receiver->qp = qp;
    receiver->capacity = MIN(receiver->capacity, granted->max_recv_wr);
}

void ud_receiver_close(struct ud_receiver *receiver)
{
    if (!receiver->common)
        return;

    receiver->common->grown_bytes -= receiver->grown_bytes;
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
    int error = ibv_post_recv(receiver->qp, list, &refused);

    receiver->unposted = error ? refused : NULL;
    receiver->unposted_count = 0;
    if (error)
        fail(receiver);
}

static void grow(struct ud_receiver *receiver)
{
    struct ud_common *common = receiver->common;
    size_t wanted = MIN(receiver->count * GROWTH_FACTOR, receiver->capacity) - receiver->count;
    size_t more =
        MIN(wanted, ud_growth_allowance(common, receiver->grown_bytes) / sizeof(struct ud_buffer));

    if (wanted == 0 || receiver->block_count == UD_RECEIVE_BLOCKS_MAX ||
        ud_now_ms() < receiver->next_growth_ms)
        return;

    if (more > 0 && add_block(receiver, more)) {
        receiver->grown_bytes += more * sizeof(struct ud_buffer);
        common->grown_bytes += more * sizeof(struct ud_buffer);
        return;
    }

    bool is_limited = more == 0 || ud_memlock_is_cause(common, errno);

    receiver->next_growth_ms = ud_now_ms() + GROWTH_PAUSE_MS;
    if (is_limited && receiver->count < BUFFERS_FOR_A_TRAIN)
        ud_notify(common, UD_NOTICE_MEMLOCK,
                  ud_memlock_report(common, wanted * sizeof(struct ud_buffer),
                                    "A busy RDMA port has too few buffers, which is slower."));
}

void ud_receiver_replenish(struct ud_receiver *receiver)
{
    if (receiver->is_low) {
        receiver->is_low = false;
        grow(receiver);
    }
    if (receiver->unposted)
        post(receiver);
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
    receiver->is_armed = !ud_raises_events(receiver->common, receiver->cq) ||
                         ibv_req_notify_cq(receiver->cq, 0) == 0;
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

void ud_receiver_forget(struct ud_receiver *receiver)
{
    struct ibv_wc completions[DRAIN_BATCH];

    /* Not every provider clears the completion queue at a reset. */
    while (ibv_poll_cq(receiver->cq, DRAIN_BATCH, completions) > 0)
        continue;

    receiver->has_failed = false;
    receiver->unposted = NULL;
    receiver->unposted_count = 0;
    for (size_t i = 0; i < receiver->block_count; i++) {
        struct ud_buffer *buffers = receiver->blocks[i].memory->addr;

        for (size_t j = 0; j < receiver->blocks[i].count; j++)
            take_back(receiver, &buffers[j]);
    }
}
