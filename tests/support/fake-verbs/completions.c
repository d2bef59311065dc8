/* Completion queues and their channels. */
#include "tests/support/fake-verbs/objects.h"

#include <unistd.h>

#define COMPLETION_BYTES 64

struct ibv_comp_channel *ibv_create_comp_channel(struct ibv_context *context)
{
    FAKE_LOCKED;

    if (fake_refusal(__func__, context))
        return NULL;

    struct ibv_comp_channel *channel = fake_allocate(sizeof(*channel));
    *channel = (struct ibv_comp_channel){.context = context, .fd = fake_event_fd()};
    fake_context_of(context)->children++;
    return channel;
}

int ibv_destroy_comp_channel(struct ibv_comp_channel *channel)
{
    FAKE_LOCKED;

    FAKE_RULE(channel->refcnt == 0, "a channel goes after its queues");
    fake_context_of(channel->context)->children--;

    /* Its queues could not be destroyed, so libibverbs thinks that it is in use. */
    if (fake_device_of(channel->context)->is_unplugged) {
        fake_context_of(channel->context)->lost_channel = channel;
        return EBUSY;
    }
    close(channel->fd);
    free(channel);
    return 0;
}

struct ibv_cq *ibv_create_cq(struct ibv_context *context, int cqe, void *cq_context,
                             struct ibv_comp_channel *channel, int comp_vector)
{
    FAKE_LOCKED;

    FAKE_RULE(cqe > 0 && comp_vector == 0, "a queue has entries, and a vector that exists");
    if (fake_refusal(__func__, context))
        return NULL;
    if ((uint32_t)cqe > fake_device_of(context)->profile.depth)
        return fake_refuse(EINVAL);
    if (channel && fake_device_of(context)->profile.refuses_channels)
        return fake_refuse(EOPNOTSUPP);

    size_t locked_bytes = fake_queue_size(context, (size_t)cqe + 1, COMPLETION_BYTES);
    if (!fake_lock_memory(locked_bytes))
        return fake_refuse(ENOMEM);

    struct fake_cq *cq = fake_allocate(sizeof(*cq));
    cq->locked_bytes = locked_bytes;
    cq->verbs.context = context;
    cq->verbs.channel = channel;
    cq->verbs.cq_context = cq_context;
    cq->verbs.cqe = cqe;
    cq->entries = fake_allocate((size_t)cqe * sizeof(*cq->entries));

    if (channel)
        channel->refcnt++;
    fake_context_of(context)->children++;
    LL_PREPEND(fake_world.cqs, cq);
    return &cq->verbs;
}

int ibv_destroy_cq(struct ibv_cq *cq)
{
    FAKE_LOCKED;
    struct fake_cq *fake = (struct fake_cq *)cq;

    FAKE_RULE(fake->users == 0, "a completion queue goes after its queue pairs");
    FAKE_RULE(fake->unacknowledged == 0, "an unacknowledged event makes destruction hang");
    fake_cancel_events(cq->context, cq);

    if (cq->channel) {
        for (; fake->unread_events > 0; fake->unread_events--)
            fake_take_signal(cq->channel->fd);
        cq->channel->refcnt--;
    }
    fake_context_of(cq->context)->children--;
    LL_DELETE(fake_world.cqs, fake);
    fake_counts.pinned_bytes -= fake->locked_bytes;

    int result = fake_destroyed(cq->context);
    free(fake->entries);
    free(fake);
    return result;
}

void fake_complete(struct ibv_cq *cq, struct fake_completion completion)
{
    struct fake_cq *fake = (struct fake_cq *)cq;

    /* Only these fields mean anything after an error. */
    if (completion.verbs.status != IBV_WC_SUCCESS) {
        struct ibv_wc meant = completion.verbs;

        memset(&completion.verbs, UINT8_MAX, sizeof(completion.verbs));
        completion.verbs.wr_id = meant.wr_id;
        completion.verbs.status = meant.status;
    }
    completion.verbs.qp_num = completion.qp->verbs.qp_num;

    FAKE_RULE(fake->count < (size_t)cq->cqe, "a completion queue has room for every request");
    fake->entries[(fake->first + fake->count++) % (size_t)cq->cqe] = completion;

    if (fake->is_armed) {
        fake->is_armed = false;
        fake->unread_events++;
        fake_signal(cq->channel->fd);
    }
}

static void free_send_slots(struct fake_qp *qp, uint64_t send_number)
{
    if (!fake_is_efa(fake_device_of(qp->verbs.context))) {
        qp->freed = send_number;
        return;
    }

    fake_send_at(qp, send_number - 1)->is_polled = true;
    while (qp->freed < qp->posted && fake_send_at(qp, qp->freed)->is_polled)
        qp->freed++;
}

int fake_poll_cq(struct ibv_cq *verbs, int capacity, struct ibv_wc *completions)
{
    FAKE_LOCKED;
    struct fake_cq *cq = (struct fake_cq *)verbs;
    int count = 0;

    if (fake_refusal("ibv_poll_cq", verbs->context))
        return -1;

    for (; count < capacity && cq->count > 0; cq->count--) {
        const struct fake_completion *entry = &cq->entries[cq->first];

        cq->first = (cq->first + 1) % (size_t)verbs->cqe;
        if (!entry->qp)
            continue;
        if (entry->send_number)
            free_send_slots(entry->qp, entry->send_number);
        completions[count++] = entry->verbs;
    }
    return count;
}

int fake_req_notify_cq(struct ibv_cq *verbs, int solicited_only)
{
    FAKE_LOCKED;

    FAKE_RULE(verbs->channel && !solicited_only, "the fake announces all completions, or none");
    if (fake_refusal("ibv_req_notify_cq", verbs->context))
        return errno;

    /* What is in the queue already raises no event. */
    ((struct fake_cq *)verbs)->is_armed = true;
    fake_counts.arms++;
    return 0;
}

int ibv_get_cq_event(struct ibv_comp_channel *channel, struct ibv_cq **cq, void **cq_context)
{
    FAKE_LOCKED;
    struct fake_cq *fake = fake_world.cqs;

    if (fake_refusal(__func__, channel->context) || !fake_take_signal(channel->fd))
        return -1;

    while (fake->verbs.channel != channel || fake->unread_events == 0)
        fake = fake->next;
    fake->unread_events--;
    fake->unacknowledged++;

    *cq = &fake->verbs;
    *cq_context = fake->verbs.cq_context;
    return 0;
}

void ibv_ack_cq_events(struct ibv_cq *cq, unsigned int nevents)
{
    FAKE_LOCKED;
    struct fake_cq *fake = (struct fake_cq *)cq;

    FAKE_RULE(nevents <= fake->unacknowledged, "an event is acknowledged once");
    fake->unacknowledged -= nevents;
}
