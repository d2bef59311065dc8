/* Queue pairs: their limits and their states. */
#include "tests/support/fake-verbs/objects.h"

#define PRIVILEGED_QUEUE_KEY 0x80000000U
#define SEND_ENTRY_BYTES 512
#define RECEIVE_ENTRY_BYTES 16
#define HIGH_NUMBER 0x250000

static void count_users(struct ibv_qp *qp, int change)
{
    ((struct fake_pd *)qp->pd)->children += change;
    ((struct fake_cq *)qp->send_cq)->users += change;
    ((struct fake_cq *)qp->recv_cq)->users += change;
}

struct ibv_qp *ibv_create_qp(struct ibv_pd *pd, struct ibv_qp_init_attr *qp_init_attr)
{
    FAKE_LOCKED;
    static uint32_t last_number = 16;
    const struct fake_profile *profile = &fake_device_of(pd->context)->profile;
    const struct ibv_qp_cap *wish = &qp_init_attr->cap;

    FAKE_RULE(qp_init_attr->qp_type == IBV_QPT_UD && profile->transport != IBV_TRANSPORT_IWARP,
              "only UD, which iWARP lacks");
    FAKE_RULE(!qp_init_attr->srq, "the fake has no shared receive queues");
    FAKE_RULE(qp_init_attr->send_cq->context == pd->context, "a domain serves its own context");
    if (fake_refusal(__func__, pd->context))
        return NULL;
    if (profile->refuses_datagrams)
        return fake_refuse(EOPNOTSUPP);
    if (wish->max_send_wr > profile->depth || wish->max_recv_wr > profile->depth ||
        wish->max_send_sge > profile->elements || wish->max_inline_data > profile->inline_bytes)
        return fake_refuse(EINVAL);

    size_t locked_bytes = fake_queue_size(pd->context, wish->max_send_wr, SEND_ENTRY_BYTES) +
                          fake_queue_size(pd->context, wish->max_recv_wr, RECEIVE_ENTRY_BYTES);
    if (!fake_lock_memory(locked_bytes))
        return fake_refuse(ENOMEM);

    struct fake_qp *qp = fake_allocate(sizeof(*qp));
    qp->locked_bytes = locked_bytes;
    qp->survives_fork = !profile->has_heap_queues || fake_settings.fork_status != IBV_FORK_DISABLED;
    qp->verbs = (struct ibv_qp){
        .context = pd->context,
        .qp_context = qp_init_attr->qp_context,
        .pd = pd,
        .send_cq = qp_init_attr->send_cq,
        .recv_cq = qp_init_attr->recv_cq,
        .qp_num = ++last_number + (profile->cuts_source ? HIGH_NUMBER : 0),
        .qp_type = IBV_QPT_UD,
    };
    qp->granted = *wish;
    qp->sends = fake_allocate(wish->max_send_wr * sizeof(*qp->sends));
    qp->receives.depth = wish->max_recv_wr;
    qp->receives.entries = fake_allocate(wish->max_recv_wr * sizeof(*qp->receives.entries));

    count_users(&qp->verbs, 1);
    LL_PREPEND(fake_world.qps, qp);
    return &qp->verbs;
}

/* As mlx5 does: the queue pair's completions vanish. */
static void discard_completions(struct ibv_cq *verbs, const struct fake_qp *qp)
{
    struct fake_cq *cq = (struct fake_cq *)verbs;

    for (int i = 0; i < verbs->cqe; i++)
        if (cq->entries[i].qp == qp)
            cq->entries[i].qp = NULL;
}

static void clear(struct fake_qp *qp)
{
    discard_completions(qp->verbs.send_cq, qp);
    discard_completions(qp->verbs.recv_cq, qp);
    qp->receives.count = 0;
    qp->executed = qp->freed = qp->posted;
}

int ibv_destroy_qp(struct ibv_qp *qp)
{
    FAKE_LOCKED;
    struct fake_qp *fake = (struct fake_qp *)qp;

    fake_cancel_events(qp->context, qp);
    clear(fake);
    count_users(qp, -1);
    LL_DELETE(fake_world.qps, fake);
    fake_counts.pinned_bytes -= fake->locked_bytes;

    int result = fake_destroyed(qp->context);
    free(fake->receives.entries);
    free(fake->sends);
    free(fake);
    return result;
}

/* The attributes that a change of state takes, or -1 if there is no such change. */
static int mask_for(enum ibv_qp_state from, enum ibv_qp_state to)
{
    if (to == IBV_QPS_RESET || to == IBV_QPS_ERR)
        return 0;
    if (from == IBV_QPS_RESET && to == IBV_QPS_INIT)
        return IBV_QP_PORT | IBV_QP_PKEY_INDEX | IBV_QP_QKEY;
    if (from == IBV_QPS_RTR && to == IBV_QPS_RTS)
        return IBV_QP_SQ_PSN;
    if ((from == IBV_QPS_INIT && to == IBV_QPS_RTR) || (from == IBV_QPS_SQE && to == IBV_QPS_RTS))
        return 0;
    return -1;
}

int ibv_modify_qp(struct ibv_qp *qp, struct ibv_qp_attr *attr, int attr_mask)
{
    FAKE_LOCKED;
    struct fake_qp *fake = (struct fake_qp *)qp;

    enum fake_reset reset = fake_device_of(qp->context)->profile.reset;

    FAKE_RULE(attr->qp_state != IBV_QPS_RESET || reset != FAKE_RESET_CORRUPTS,
              "this provider does not survive a reset");
    if (reset == FAKE_RESET_IGNORED && qp->state == IBV_QPS_ERR)
        return attr->qp_state == IBV_QPS_RESET || attr->qp_state == IBV_QPS_ERR ? 0 : EINVAL;

    FAKE_RULE(attr_mask == (mask_for(qp->state, attr->qp_state) | IBV_QP_STATE),
              "states follow in order, each with its own attributes");
    if (fake_refusal(__func__, qp->context))
        return errno;

    if (attr->qp_state == IBV_QPS_INIT) {
        FAKE_RULE(!(attr->qkey & PRIVILEGED_QUEUE_KEY), "this Q_Key needs privilege");
        FAKE_RULE(attr->port_num >= 1 &&
                      attr->port_num <= fake_device_of(qp->context)->port_count &&
                      attr->pkey_index < FAKE_KEYS_MAX,
                  "the port and the P_Key exist");
        fake->port = attr->port_num;
        fake->key_index = attr->pkey_index;
        fake->queue_key = attr->qkey;
    } else if (attr->qp_state == IBV_QPS_RESET) {
        clear(fake);
    } else if (attr->qp_state == IBV_QPS_ERR) {
        fake_enter_error(fake);
    }
    qp->state = attr->qp_state;
    return 0;
}

int ibv_query_qp(struct ibv_qp *qp, struct ibv_qp_attr *attr, int attr_mask,
                 struct ibv_qp_init_attr *init_attr)
{
    FAKE_LOCKED;

    FAKE_RULE(attr_mask == IBV_QP_STATE && init_attr, "the fake tells only the state");
    if (fake_refusal(__func__, qp->context))
        return errno;

    fake_counts.firmware_commands++;
    *attr = (struct ibv_qp_attr){.qp_state = qp->state};
    return 0;
}

static int post_receives(struct fake_receives *receives, const struct ibv_pd *pd,
                         struct ibv_recv_wr *request, struct ibv_recv_wr **refused)
{
    /* An injected failure cuts the list in the middle. */
    int error = fake_refusal("ibv_post_recv", pd->context);

    for (bool is_first = true; request; request = request->next, is_first = false) {
        if (error && (!is_first || !request->next)) {
            *refused = request;
            return error;
        }

        FAKE_RULE(request->num_sge == 1 && request->sg_list->length > FAKE_GRH_SIZE,
                  "a receive buffer has room for the GRH");
        FAKE_RULE(receives->count < receives->depth, "a receive queue is not overfilled");
        fake_check_element(pd, request->sg_list, IBV_ACCESS_LOCAL_WRITE);
        receives->entries[(receives->first + receives->count++) % receives->depth] =
            (struct fake_receive){request->wr_id, *request->sg_list};
    }
    return 0;
}

int fake_post_recv(struct ibv_qp *verbs, struct ibv_recv_wr *request, struct ibv_recv_wr **refused)
{
    FAKE_LOCKED;
    struct fake_qp *qp = (struct fake_qp *)verbs;

    if (verbs->state == IBV_QPS_RESET) {
        *refused = request;
        return EINVAL;
    }

    int error = post_receives(&qp->receives, verbs->pd, request, refused);
    if (verbs->state == IBV_QPS_ERR)
        fake_enter_error(qp);
    return error;
}

void fake_fork(void)
{
    FAKE_LOCKED;
    struct fake_qp *qp;

    LL_FOREACH (fake_world.qps, qp)
        FAKE_RULE(qp->survives_fork, "a fork takes heap queues from under the device");
}
