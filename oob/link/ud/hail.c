#include "oob/link/ud/hail.h"

#include <rdma/rdma_cma.h>

#include <utlist.h>

#include "oob/link/ip.h"

#define ASKING_MAX 64
#define LISTEN_BACKLOG 128
#define EVENTS_PER_CALL 16
#define RESOLVE_TIMEOUT_MS 2000

/* The kernel repeats a lost look-up only after seconds. A repeated hail starts afresh sooner. */
#define PATIENCE_MS 500

/* Private data arrives padded. A hail's size goes before it; an answer, which may fill all the
 * room, has its size in the field for a queue pair's number. */
struct greeting {
    uint8_t size;
    uint8_t bytes[LINK_HAIL_MAX];
};

struct ud_hail {
    struct link_address listener;
    struct greeting greeting; /* ours, and then the answer */
    struct rdma_cm_id *id;
    uint64_t expiry_ms;

    struct ud_hail *prev, *next;
};

void ud_hails_open(struct ud_hails *hails, struct ud_common *common, const struct ud_locals *locals)
{
    *hails = (struct ud_hails){.common = common, .locals = locals};
}

static void stop_asking(struct ud_hails *hails, struct ud_hail *hail)
{
    rdma_destroy_id(hail->id);
    DL_DELETE(hails->asking, hail);
    hails->asking_count--;
}

static void give_up(struct ud_hails *hails, struct ud_hail *hail)
{
    stop_asking(hails, hail);
    free(hail);
}

static void free_list(struct ud_hail **list)
{
    struct ud_hail *hail;
    struct ud_hail *next;

    DL_FOREACH_SAFE (*list, hail, next)
        free(hail);
    *list = NULL;
}

void ud_hails_close(struct ud_hails *hails)
{
    while (hails->asking)
        give_up(hails, hails->asking);
    free_list(&hails->answered);
    free_list(&hails->delivered);

    if (hails->listener)
        rdma_destroy_id(hails->listener);
    if (hails->channel) {
        hails->common->host->unwatch(hails->common->host, hails->channel->fd);
        rdma_destroy_event_channel(hails->channel);
    }
}

void ud_hails_leave_removed_devices(struct ud_hails *hails)
{
    /* It has no call for this, but notices when it lists them. */
    struct ibv_context **list = hails->has_met_a_device ? rdma_get_devices(NULL) : NULL;

    if (list)
        rdma_free_devices(list);
}

/* Without librdmacm full addresses still work, so its absence is only worth a notice. */
static bool open_channel(struct ud_hails *hails)
{
    if (hails->channel)
        return true;

    struct rdma_event_channel *channel = rdma_create_event_channel();
    int error = channel ? ud_watch(hails->common, channel->fd) : errno;
    if (channel && !error) {
        hails->channel = channel;
        return true;
    }

    if (channel)
        rdma_destroy_event_channel(channel);
    ud_notify(hails->common, UD_NOTICE_HAIL,
              help_report("rdma-cm-missing", HELP_ARGS("cause", strerror(error))));
    return false;
}

int ud_hails_listen(struct ud_hails *hails, uint16_t port, struct help_report **report)
{
    struct sockaddr_in any = {.sin_family = AF_INET, .sin_port = htons(port)};
    int one_family_only = 0;

    if (!open_channel(hails))
        return 0;

    if (rdma_create_id(hails->channel, &hails->listener, NULL, RDMA_PS_UDP) == 0 &&
        rdma_set_option(hails->listener, RDMA_OPTION_ID, RDMA_OPTION_ID_AFONLY, &one_family_only,
                        sizeof(one_family_only)) == 0 &&
        rdma_bind_addr(hails->listener, (struct sockaddr *)&any) == 0 &&
        rdma_listen(hails->listener, LISTEN_BACKLOG) == 0)
        return 0;

    int error = errno;
    *report = help_report("rdma-listen-failed",
                          HELP_ARGS("port", HELP_NUMBER(port), "cause", strerror(error)));
    return error;
}

/* Clears away the hails that have waited too long, and returns whether this one is under way. */
static bool is_under_way(struct ud_hails *hails, const struct ud_hail *wanted)
{
    uint64_t now_ms = ud_now_ms();
    struct ud_hail *hail;
    struct ud_hail *next;

    DL_FOREACH_SAFE (hails->asking, hail, next) {
        bool is_same = memcmp(&hail->listener, &wanted->listener, sizeof(hail->listener)) == 0 &&
                       memcmp(&hail->greeting, &wanted->greeting, sizeof(hail->greeting)) == 0;

        if (now_ms >= hail->expiry_ms && (is_same || hails->asking_count == ASKING_MAX))
            give_up(hails, hail);
        else if (is_same)
            return true;
    }
    return false;
}

void ud_hails_send(struct ud_hails *hails, const struct link_address *listener,
                   const uint8_t *bytes, size_t size)
{
    struct ud_hail wanted = {.listener = *listener, .greeting.size = (uint8_t)size};
    struct sockaddr_storage target;

    memcpy(wanted.greeting.bytes, bytes, size);
    if (is_under_way(hails, &wanted) || hails->asking_count == ASKING_MAX || !open_channel(hails))
        return;

    struct ud_hail *hail = malloc(sizeof(*hail));
    if (!hail)
        return;

    *hail = wanted;
    hail->expiry_ms = ud_now_ms() + RESOLVE_TIMEOUT_MS;
    if (rdma_create_id(hails->channel, &hail->id, hail, RDMA_PS_UDP) != 0) {
        free(hail);
        return;
    }

    DL_APPEND(hails->asking, hail);
    hails->asking_count++;
    ip_to_socket_address(listener, &target);
    if (rdma_resolve_addr(hail->id, NULL, (struct sockaddr *)&target, RESOLVE_TIMEOUT_MS) != 0)
        give_up(hails, hail);
}

/* Our address on the port where a hail came in, or NULL if the options leave that port out. */
static const struct link_address *hailed_address(const struct ud_hails *hails,
                                                 const struct rdma_cm_id *id)
{
    const struct link_address *found = NULL;

    for (size_t i = 0; id->verbs && i < hails->locals->best_count; i++) {
        const struct link_local *local = &hails->locals->best[i];

        if (local->port_number != id->port_num ||
            strcmp(local->device, id->verbs->device->name) != 0)
            continue;
        if (memcmp(local->address.host, &id->route.addr.addr.ibaddr.sgid, sizeof(union ibv_gid)) ==
            0)
            return &local->address;
        if (!found)
            found = &local->address;
    }
    return found;
}

static void answer(struct ud_hails *hails, const struct rdma_cm_event *event)
{
    const struct link_address *local = hailed_address(hails, event->id);
    struct link_host *host = hails->common->host;
    struct greeting greeting;
    uint8_t reply[LINK_HAIL_MAX];

    if (!local || !event->param.ud.private_data ||
        event->param.ud.private_data_len < sizeof(greeting))
        return;
    memcpy(&greeting, event->param.ud.private_data, sizeof(greeting));
    if (greeting.size > LINK_HAIL_MAX)
        return;

    size_t size = host->hailed(host, local, greeting.bytes, greeting.size, reply);
    struct rdma_conn_param parameters = {
        .private_data = reply, .private_data_len = (uint8_t)size, .qp_num = (uint32_t)size};
    if (size > 0)
        rdma_accept(event->id, &parameters);
}

static bool ask(struct ud_hail *hail)
{
    struct rdma_conn_param parameters = {.private_data = &hail->greeting,
                                         .private_data_len = sizeof(hail->greeting)};

    hail->expiry_ms = ud_now_ms() + PATIENCE_MS;
    return rdma_connect(hail->id, &parameters) == 0;
}

static bool keep_answer(struct ud_hail *hail, const struct rdma_ud_param *reply)
{
    if (!reply->private_data || reply->qp_num > MIN(reply->private_data_len, LINK_HAIL_MAX))
        return false;

    hail->greeting.size = (uint8_t)reply->qp_num;
    memcpy(hail->greeting.bytes, reply->private_data, reply->qp_num);
    return true;
}

/* An identifier can be destroyed only once its event is acknowledged. */
static void advance(struct ud_hails *hails, struct rdma_cm_event *event)
{
    struct ud_hail *hail = event->id->context;
    enum rdma_cm_event_type type = event->event;
    bool is_answered = type == RDMA_CM_EVENT_ESTABLISHED && keep_answer(hail, &event->param.ud);

    rdma_ack_cm_event(event);
    if (type == RDMA_CM_EVENT_ADDR_RESOLVED &&
        rdma_resolve_route(hail->id, RESOLVE_TIMEOUT_MS) == 0)
        return;
    if (type == RDMA_CM_EVENT_ROUTE_RESOLVED && ask(hail))
        return;

    stop_asking(hails, hail);
    if (is_answered)
        DL_APPEND(hails->answered, hail);
    else
        free(hail);
}

bool ud_hails_ready(struct ud_hails *hails, int fd)
{
    struct rdma_cm_event *event;

    if (!hails->channel || fd != hails->channel->fd)
        return false;

    for (int i = 0; i < EVENTS_PER_CALL && rdma_get_cm_event(hails->channel, &event) == 0; i++) {
        struct rdma_cm_id *id = event->id;

        hails->has_met_a_device = true;
        if (event->event == RDMA_CM_EVENT_CONNECT_REQUEST) {
            answer(hails, event);
            rdma_ack_cm_event(event);
            rdma_destroy_id(id);
        } else if (id == hails->listener) {
            rdma_ack_cm_event(event);
        } else {
            advance(hails, event);
        }
    }
    return true;
}

size_t ud_hails_receive(struct ud_hails *hails, struct link_datagram *datagrams, size_t capacity)
{
    size_t count = 0;

    free_list(&hails->delivered);
    for (; hails->answered && count < capacity; count++) {
        struct ud_hail *hail = hails->answered;

        DL_DELETE(hails->answered, hail);
        DL_APPEND(hails->delivered, hail);
        datagrams[count] = (struct link_datagram){
            .bytes = hail->greeting.bytes, .size = hail->greeting.size, .source.mtu = LINK_MTU_MIN};
    }
    return count;
}
