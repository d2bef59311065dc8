#include "oob/link/ud/sender.h"

#include "oob/link/ud/memory.h"

/* Within a long chain, so that the ring frees up while the rest is still leaving. */
#define SIGNAL_INTERVAL 32
#define REAP_BATCH 16
#define CHECK_AFTER_MS 250
#define GROWTH_FACTOR 4
#define GROWTH_PAUSE_MS 1000

bool ud_sender_open(struct ud_sender *sender, struct ud_common *common, struct ibv_pd *pd,
                    struct ibv_comp_channel *channel, size_t depth, size_t staging_size,
                    struct ud_failure *failure)
{
    sender->common = common;
    sender->depth = depth;
    sender->staging_size = staging_size;

    /* After an error even unsignalled requests complete, so there is an entry for each. */
    sender->cq = ibv_create_cq(pd->context, (int)depth, NULL, channel, 0);
    if (!sender->cq)
        return ud_fail(failure, "ibv_create_cq", errno);

    sender->staging = ud_block_new(common, pd, staging_size + UD_MTU_MAX, 0);
    if (!sender->staging)
        return ud_fail(failure, "ibv_reg_mr", errno);
    return true;
}

void ud_sender_attach(struct ud_sender *sender, struct ibv_qp *qp, const struct ibv_qp_cap *granted,
                      bool is_unordered)
{
    sender->qp = qp;
    sender->is_unordered = is_unordered;
    sender->depth = MIN(sender->depth, granted->max_send_wr);
    sender->limits = (struct ud_limits){
        .elements = (int)MIN(granted->max_send_sge, UD_ELEMENTS_MAX),
        .inline_bytes = granted->max_inline_data,
        .staging_key = sender->staging->lkey,
    };

    for (size_t i = 0; i < UD_CHAIN_MAX; i++)
        sender->chain[i] = (struct ibv_send_wr){
            .next = &sender->chain[i] + 1,
            .sg_list = sender->elements[i],
            .opcode = IBV_WR_SEND,
            .wr.ud.remote_qkey = UD_QUEUE_KEY,
        };
}

void ud_sender_close(struct ud_sender *sender)
{
    uint64_t issued = sender->issued;

    if (sender->common)
        sender->common->grown_bytes -= sender->grown_bytes;
    if (sender->staging)
        ud_block_free(sender->common, sender->staging);
    if (sender->cq)
        ibv_destroy_cq(sender->cq);
    memset(sender, 0, sizeof(*sender));
    sender->issued = sender->retired = issued;
}

static void fail(struct ud_sender *sender)
{
    sender->has_failed = true;
    ud_request_attention(sender->common);
}

static void retire_through(struct ud_sender *sender, uint64_t number)
{
    sender->retired = number + 1;
    sender->freed_bytes = sender->slots[number % UD_SEND_DEPTH_MAX].staged_bytes;
}

static void complete(struct ud_sender *sender, uint64_t number)
{
    if (number < sender->retired)
        return;

    if (!sender->is_unordered) {
        retire_through(sender, number);
        return;
    }

    sender->slots[number % UD_SEND_DEPTH_MAX].is_complete = true;
    while (!ud_sender_is_idle(sender) &&
           sender->slots[sender->retired % UD_SEND_DEPTH_MAX].is_complete)
        retire_through(sender, sender->retired);
}

void ud_sender_reap(struct ud_sender *sender)
{
    struct ibv_wc completions[REAP_BATCH];
    int count;

    do {
        count = ibv_poll_cq(sender->cq, REAP_BATCH, completions);
        for (int i = 0; i < count; i++) {
            if (completions[i].status != IBV_WC_SUCCESS)
                fail(sender);
            complete(sender, completions[i].wr_id);
        }
    } while (count == REAP_BATCH);

    if (count < 0)
        fail(sender);
}

/* Asks for an event, then takes what completed too early to raise it. */
static void await_completion(struct ud_sender *sender)
{
    if (!sender->is_awaited) {
        sender->awaited = sender->retired;
        sender->is_awaited =
            !ud_raises_events(sender->common, sender->cq) || ibv_req_notify_cq(sender->cq, 0) == 0;
    }
    if (!sender->is_awaited)
        fail(sender);

    ud_sender_reap(sender);
}

void ud_sender_poll_awaited(struct ud_sender *sender)
{
    ud_sender_reap(sender);
    if (sender->retired != sender->awaited) {
        sender->is_awaited = false;
        sender->common->needs_attention = true;
    }
}

static int free_room(const struct ud_sender *sender)
{
    size_t requests = sender->depth - (sender->issued - sender->retired);
    size_t bytes = sender->staging_size - (sender->staged_bytes - sender->freed_bytes);

    return sender->has_failed ? 0 : (int)MIN(requests, bytes / UD_MTU_MAX);
}

static size_t useful_staging_size(const struct ud_sender *sender)
{
    return MIN(sender->depth * UD_MTU_MAX, UD_STAGING_BYTES_MAX);
}

static void note_full(struct ud_sender *sender)
{
    bool is_ring_full = sender->issued - sender->retired < sender->depth;

    if (is_ring_full && 2 * sender->staging_size <= useful_staging_size(sender) &&
        ud_now_ms() >= sender->next_growth_ms) {
        sender->is_cramped = true;
        ud_request_attention(sender->common);
    }
}

void ud_sender_grow(struct ud_sender *sender)
{
    struct ud_common *common = sender->common;

    if (!sender->is_cramped || !ud_use_is_over(&(struct ud_use){sender, sender->issued}))
        return;
    sender->is_cramped = false;

    size_t size = sender->staging_size * GROWTH_FACTOR;
    while (size > useful_staging_size(sender) ||
           size - sender->staging_size > ud_growth_allowance(common, sender->grown_bytes))
        size /= 2;

    struct ibv_mr *staging = size > sender->staging_size
                                 ? ud_block_new(common, sender->qp->pd, size + UD_MTU_MAX, 0)
                                 : NULL;
    if (!staging) {
        sender->next_growth_ms = ud_now_ms() + GROWTH_PAUSE_MS;
        return;
    }

    ud_block_free(common, sender->staging);
    sender->grown_bytes += size - sender->staging_size;
    common->grown_bytes += size - sender->staging_size;
    sender->staging = staging;
    sender->staging_size = size;
    sender->limits.staging_key = staging->lkey;
}

int ud_sender_room(struct ud_sender *sender)
{
    /* Once for each run of sends. This is also how a failed send is found without an event. */
    if (sender->chain_length == 0 && !ud_sender_is_idle(sender))
        ud_sender_reap(sender);

    int room = free_room(sender);
    if (room > 0 || sender->has_failed)
        return room;

    note_full(sender);
    ud_sender_flush(sender);
    await_completion(sender);
    return free_room(sender);
}

static void queue_datagram(struct ud_sender *sender, struct ud_destination destination,
                           struct ud_planner *planner)
{
    struct ibv_send_wr *request = &sender->chain[sender->chain_length++];
    uint8_t *staging =
        (uint8_t *)sender->staging->addr + (sender->staged_bytes & (sender->staging_size - 1));
    uint64_t number = sender->issued++;

    sender->staged_bytes += ud_plan_datagram(planner, &sender->limits, staging, request);
    sender->slots[number % UD_SEND_DEPTH_MAX].staged_bytes = sender->staged_bytes;
    sender->slots[number % UD_SEND_DEPTH_MAX].is_complete = false;

    request->wr_id = number;
    request->wr.ud.ah = destination.handle;
    request->wr.ud.remote_qpn = destination.queue_pair;
    if (sender->is_unordered || sender->chain_length % SIGNAL_INTERVAL == 0)
        request->send_flags |= IBV_SEND_SIGNALED;
}

void ud_sender_queue(struct ud_sender *sender, struct ud_destination destination,
                     struct ud_planner *planner)
{
    do {
        if (sender->chain_length == UD_CHAIN_MAX)
            ud_sender_flush(sender);
        queue_datagram(sender, destination, planner);
    } while (!ud_planner_is_done(planner));

    sender->common->link.counters.zero_copy_bytes += planner->gathered;
}

static void plan_check(struct ud_sender *sender)
{
    sender->check_ms = ud_now_ms() + CHECK_AFTER_MS;
    sender->check_issued = sender->issued;
    ud_set_alarm(sender->common, sender->check_ms);
}

bool ud_sender_is_overdue(struct ud_sender *sender)
{
    if (sender->check_ms == 0)
        return false;
    if (ud_now_ms() < sender->check_ms) {
        ud_set_alarm(sender->common, sender->check_ms);
        return false;
    }

    ud_sender_reap(sender);
    bool is_overdue = sender->retired < sender->check_issued;

    /* The latest sends may not have had their effect yet. */
    sender->check_ms = 0;
    if (sender->issued != sender->check_issued)
        plan_check(sender);
    return is_overdue;
}

void ud_sender_flush(struct ud_sender *sender)
{
    if (sender->chain_length == 0)
        return;

    struct ibv_send_wr *last = &sender->chain[sender->chain_length - 1];
    struct ibv_send_wr *refused;

    last->send_flags |= IBV_SEND_SIGNALED;
    last->next = NULL;

    /* A chain that is cut short may end unsignalled; only a reset then frees its requests. */
    if (sender->has_failed || ibv_post_send(sender->qp, sender->chain, &refused) != 0)
        fail(sender);

    last->next = last + 1;
    sender->chain_length = 0;
    if (sender->check_ms == 0)
        plan_check(sender);
}

void ud_sender_forget(struct ud_sender *sender)
{
    ud_sender_reap(sender);
    sender->chain_length = 0;
    sender->retired = sender->issued;
    sender->freed_bytes = sender->staged_bytes;
    sender->has_failed = false;
}

bool ud_use_is_over(const struct ud_use *use)
{
    struct ud_sender *sender = use->sender;

    if (!sender || sender->retired >= use->until)
        return true;

    ud_sender_reap(sender);
    if (sender->retired < use->until)
        await_completion(sender);
    return sender->retired >= use->until;
}
