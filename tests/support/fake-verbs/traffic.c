/* Posting sends, and carrying them across the fabric. */
#include "tests/support/fake-verbs/objects.h"

#include <netinet/ip.h>

#define FULL_MEMBER 0x8000
#define NEXT_HEADER_INFINIBAND 0x1b
#define IPV6_VERSION_WORD 0x60000000U
#define LITTER 0x66 /* in the bytes that a device leaves undefined; it looks like IPv6 */

static struct fake_port *port_of(const struct fake_qp *qp)
{
    return &fake_device_of(qp->verbs.context)->ports[qp->port - 1];
}

static size_t mtu_bytes(enum ibv_mtu mtu)
{
    return (size_t)128 << mtu;
}

static struct fake_receive take_receive(struct fake_receives *receives)
{
    struct fake_receive receive = receives->entries[receives->first];

    receives->first = (receives->first + 1) % receives->depth;
    receives->count--;
    return receive;
}

static void complete_send(struct fake_qp *qp, uint64_t number, enum ibv_wc_status status)
{
    struct ibv_wc completion = {.wr_id = fake_send_at(qp, number)->request.wr_id, .status = status};

    fake_complete(qp->verbs.send_cq, (struct fake_completion){completion, qp, number + 1});
}

static void flush_sends(struct fake_qp *qp)
{
    while (qp->executed < qp->posted)
        complete_send(qp, qp->executed++, IBV_WC_WR_FLUSH_ERR);
}

static void fail_receive(struct fake_qp *qp, uint64_t id, enum ibv_wc_status status)
{
    fake_complete(qp->verbs.recv_cq,
                  (struct fake_completion){.verbs = {.wr_id = id, .status = status}, .qp = qp});
}

void fake_enter_error(struct fake_qp *qp)
{
    qp->verbs.state = IBV_QPS_ERR;

    flush_sends(qp);
    while (qp->receives.count > 0)
        fail_receive(qp, take_receive(&qp->receives).id, IBV_WC_WR_FLUSH_ERR);
}

/* Returns false if the datagram is dropped. */
static bool take_buffer(struct fake_qp *qp, size_t size, struct fake_receive *receive)
{
    struct fake_receives *receives = &qp->receives;

    if (qp->verbs.state < IBV_QPS_RTR || qp->verbs.state == IBV_QPS_ERR)
        return false;
    if (receives->count == 0) {
        fake_counts.drops++;
        return false;
    }

    *receive = take_receive(receives);
    if (FAKE_GRH_SIZE + size <= receive->element.length)
        return true;

    fail_receive(qp, receive->id, IBV_WC_LOC_LEN_ERR);
    fake_enter_error(qp);
    return false;
}

static void write_network_header(uint8_t *header, const struct fake_ah *ah)
{
    const union ibv_gid *target = &ah->attributes.grh.dgid;
    bool is_v2 = ah->source.type == IBV_GID_TYPE_ROCE_V2;

    if (is_v2 && IN6_IS_ADDR_V4MAPPED((const struct in6_addr *)target->raw)) {
        struct iphdr ip = {.version = IPVERSION, .ihl = sizeof(ip) / 4, .protocol = IPPROTO_UDP};

        memcpy(&ip.saddr, ah->source.value.raw + FAKE_IPV4_OFFSET_IN_GID, sizeof(ip.saddr));
        memcpy(&ip.daddr, target->raw + FAKE_IPV4_OFFSET_IN_GID, sizeof(ip.daddr));
        memcpy(header + FAKE_GRH_SIZE - sizeof(ip), &ip, sizeof(ip));
        return;
    }

    struct ibv_grh grh = {
        .version_tclass_flow = htonl(IPV6_VERSION_WORD),
        .next_hdr = is_v2 ? IPPROTO_UDP : NEXT_HEADER_INFINIBAND,
        .sgid = ah->source.value,
        .dgid = *target,
    };
    memcpy(header, &grh, sizeof(grh));
}

static bool is_addressed(const struct fake_port *port, const struct fake_ah *ah)
{
    struct fake_device *device;

    if (port->lid != ah->attributes.dlid)
        return false;
    if (!ah->attributes.is_global)
        return !port->needs_grh;
    return port->mac == ah->target_mac &&
           fake_find_gid(&ah->attributes.grh.dgid, (int)ah->source.type, &device) == port;
}

static bool can_hear(const struct fake_qp *target, const struct fake_qp *source,
                     const struct fake_send *send)
{
    const struct fake_port *from = port_of(source);
    const struct fake_port *to = port_of(target);
    unsigned ours = from->keys[source->key_index];
    unsigned theirs = to->keys[target->key_index];

    if (from->is_silent || to->is_silent || from->rail != to->rail)
        return false;
    return from->state == IBV_PORT_ACTIVE && to->state == IBV_PORT_ACTIVE &&
           !fake_context_of(target->verbs.context)->is_dead && send->size <= mtu_bytes(from->mtu) &&
           send->size <= mtu_bytes(to->mtu) && (ours | FULL_MEMBER) == (theirs | FULL_MEMBER) &&
           (ours | theirs) & FULL_MEMBER && send->request.wr.ud.remote_qkey == target->queue_key &&
           is_addressed(to, (const struct fake_ah *)send->request.wr.ud.ah);
}

static void gather(const struct fake_send *send, uint8_t *target)
{
    for (int i = 0; i < send->request.num_sge; i++) {
        memcpy(target, (const void *)(uintptr_t)send->elements[i].addr, send->elements[i].length);
        target += send->elements[i].length;
    }
}

static void carry(const struct fake_qp *source, const struct fake_send *send)
{
    const struct fake_ah *ah = (const struct fake_ah *)send->request.wr.ud.ah;
    struct fake_receive receive;
    struct fake_qp *target;

    LL_SEARCH_SCALAR(fake_world.qps, target, verbs.qp_num, send->request.wr.ud.remote_qpn);
    if (!target || !target->port || !can_hear(target, source, send) ||
        !take_buffer(target, send->size, &receive))
        return;

    uint8_t *buffer = memset((void *)(uintptr_t)receive.element.addr, LITTER, FAKE_GRH_SIZE);
    bool has_grh = ah->attributes.is_global && !fake_is_efa(fake_device_of(source->verbs.context));
    if (has_grh)
        write_network_header(buffer, ah);
    gather(send, buffer + FAKE_GRH_SIZE);

    struct ibv_wc completion = {
        .wr_id = receive.id,
        .opcode = IBV_WC_RECV,
        .byte_len = (uint32_t)(FAKE_GRH_SIZE + send->size),
        .src_qp =
            source->verbs.qp_num &
            (fake_device_of(target->verbs.context)->profile.cuts_source ? UINT16_MAX : UINT32_MAX),
        .wc_flags = has_grh ? IBV_WC_GRH : 0,
        .slid = port_of(source)->lid,
    };
    fake_complete(target->verbs.recv_cq, (struct fake_completion){completion, target, 0});
}

static void fail_send(struct fake_qp *qp)
{
    qp->spoils_next_send = false;
    complete_send(qp, qp->executed++, IBV_WC_LOC_PROT_ERR);
    if (fake_device_of(qp->verbs.context)->profile.has_sqe_state)
        qp->verbs.state = IBV_QPS_SQE;
    else
        fake_enter_error(qp);
}

static void execute_sends(struct fake_qp *qp)
{
    if (qp->spoils_next_send && qp->executed < qp->posted && qp->verbs.state == IBV_QPS_RTS)
        fail_send(qp);
    if (qp->verbs.state != IBV_QPS_RTS)
        flush_sends(qp);

    uint64_t first = qp->executed;
    uint64_t count = qp->posted - first;
    bool is_backwards = fake_is_efa(fake_device_of(qp->verbs.context));

    qp->executed = qp->posted;
    for (uint64_t i = 0; i < count; i++)
        carry(qp, fake_send_at(qp, first + i));

    for (uint64_t i = 0; i < count && qp->verbs.state != IBV_QPS_RESET; i++) {
        uint64_t number = is_backwards ? first + count - 1 - i : first + i;

        if (fake_send_at(qp, number)->request.send_flags & IBV_SEND_SIGNALED)
            complete_send(qp, number, IBV_WC_SUCCESS);
    }
}

static void check_send(const struct fake_qp *qp, const struct ibv_send_wr *request)
{
    const struct fake_ah *ah = (const struct fake_ah *)request->wr.ud.ah;

    FAKE_RULE(request->opcode == IBV_WR_SEND, "UD only sends");
    FAKE_RULE(qp->posted - qp->freed < qp->granted.max_send_wr, "a send queue is not overfilled");
    FAKE_RULE(request->num_sge >= 1 && (uint32_t)request->num_sge <= qp->granted.max_send_sge,
              "a request has no more elements than were granted");
    FAKE_RULE(ah && ah->verbs.pd == qp->verbs.pd && ah->attributes.port_num == qp->port,
              "a handle is of the queue pair's own domain and port");
    FAKE_RULE(request->send_flags & IBV_SEND_SIGNALED ||
                  !fake_is_efa(fake_device_of(qp->verbs.context)),
              "EFA refuses unsignalled sends");
}

static void queue_send(struct fake_qp *qp, const struct ibv_send_wr *request)
{
    struct fake_send *send = fake_send_at(qp, qp->posted++);
    bool is_inline = request->send_flags & IBV_SEND_INLINE;

    send->request = *request;
    send->size = 0;
    send->is_polled = false;
    for (int i = 0; i < request->num_sge; i++) {
        FAKE_RULE(request->sg_list[i].length > 0, "an element is not empty");
        if (!is_inline)
            fake_check_element(qp->verbs.pd, &request->sg_list[i], 0);
        send->elements[i] = request->sg_list[i];
        send->size += request->sg_list[i].length;
    }
    FAKE_RULE(send->size <= mtu_bytes(port_of(qp)->reported_mtu), "a datagram fits the MTU");

    if (is_inline) {
        FAKE_RULE(send->size <= qp->granted.max_inline_data, "inline data fits what was granted");
        gather(send, send->inline_bytes);
        send->request.num_sge = 1;
        send->elements[0] =
            (struct ibv_sge){(uintptr_t)send->inline_bytes, (uint32_t)send->size, 0};
    }

    fake_counts.sends++;
    fake_counts.inline_sends += is_inline;
    fake_counts.signalled_sends += (request->send_flags & IBV_SEND_SIGNALED) != 0;
}

int fake_post_send(struct ibv_qp *verbs, struct ibv_send_wr *request, struct ibv_send_wr **refused)
{
    FAKE_LOCKED;
    struct fake_qp *qp = (struct fake_qp *)verbs;
    int error = verbs->state < IBV_QPS_RTS ? EINVAL : fake_refusal("ibv_post_send", verbs->context);
    bool is_usable = verbs->state >= IBV_QPS_RTS && !fake_context_of(verbs->context)->is_dead;

    /* An injected failure refuses only the last of the list. */
    fake_counts.posts++;
    for (; is_usable && request && (!error || request->next); request = request->next) {
        check_send(qp, request);
        queue_send(qp, request);
    }
    *refused = request;

    if (is_usable && !fake_settings.holds_sends)
        execute_sends(qp);
    return error;
}

void fake_release_sends(void)
{
    FAKE_LOCKED;
    struct fake_qp *qp;

    fake_settings.holds_sends = false;
    LL_FOREACH (fake_world.qps, qp)
        if (!fake_context_of(qp->verbs.context)->is_dead)
            execute_sends(qp);
}

void fake_spoil_next_send(struct fake_device *device)
{
    FAKE_LOCKED;
    struct fake_qp *qp;

    LL_FOREACH (fake_world.qps, qp)
        qp->spoils_next_send |= fake_device_of(qp->verbs.context) == device;
}

void fake_break_queue_pairs(struct fake_device *device)
{
    FAKE_LOCKED;
    struct fake_qp *qp;

    LL_FOREACH (fake_world.qps, qp) {
        if (fake_device_of(qp->verbs.context) == device)
            fake_enter_error(qp);
    }
}

void fake_intrude(struct fake_device *device, size_t size)
{
    FAKE_LOCKED;
    struct fake_receive receive;
    struct fake_qp *qp;

    LL_FOREACH (fake_world.qps, qp) {
        if (fake_device_of(qp->verbs.context) != device || !take_buffer(qp, size, &receive))
            continue;

        struct ibv_wc completion = {.wr_id = receive.id,
                                    .byte_len = (uint32_t)(FAKE_GRH_SIZE + size)};
        memset((void *)(uintptr_t)receive.element.addr, LITTER, completion.byte_len);
        fake_complete(qp->verbs.recv_cq, (struct fake_completion){completion, qp, 0});
    }
}
