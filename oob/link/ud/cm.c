#include "oob/link/ud/cm.h"

#include <rdma/rdma_cma.h>

#include <utlist.h>

#include "oob/link/ip.h"

#define ASKING_MAX 64
#define LISTEN_BACKLOG 128
#define EVENTS_PER_CALL 16
#define RESOLVE_TIMEOUT_MS 2000

/* The kernel repeats a lost look-up only after seconds. A repeated hello starts afresh sooner. */
#define REPEAT_AFTER_MS 500

/* The statuses of InfiniBand's service look-up, which RDMA_CM_EVENT_UNREACHABLE passes on. */
#define SIDR_UNSUPPORTED 1 /* nothing listens */
#define SIDR_REJECT 2      /* the listener did not accept */

/* Private data arrives padded. A hello's size goes before it; an answer, which may fill all the
 * room, has its size in the field for a queue pair's number. */
struct greeting {
    uint8_t size;
    uint8_t bytes[LINK_HELLO_MAX];
};

struct ud_request {
    struct link_address listener;
    struct greeting greeting; /* ours, and then the answer */
    struct rdma_cm_id *id;
    uint64_t expiry_ms;
    int failure; /* an errno, once it is among the failed */

    struct ud_request *prev, *next;
};

void ud_cm_open(struct ud_cm *cm, struct ud_common *common, const struct ud_locals *locals)
{
    *cm = (struct ud_cm){.common = common, .locals = locals};
}

static void stop_asking(struct ud_cm *cm, struct ud_request *request)
{
    rdma_destroy_id(request->id);
    DL_DELETE(cm->asking, request);
    cm->asking_count--;
}

static void give_up(struct ud_cm *cm, struct ud_request *request)
{
    stop_asking(cm, request);
    free(request);
}

static void free_list(struct ud_request **list)
{
    struct ud_request *request;
    struct ud_request *next;

    DL_FOREACH_SAFE (*list, request, next)
        free(request);
    *list = NULL;
}

void ud_cm_close(struct ud_cm *cm)
{
    while (cm->asking)
        give_up(cm, cm->asking);
    free_list(&cm->failed);
    free_list(&cm->answered);
    free_list(&cm->delivered);

    if (cm->listener)
        rdma_destroy_id(cm->listener);
    if (cm->rendezvous)
        rdma_destroy_id(cm->rendezvous);
    if (cm->channel) {
        cm->common->host->unwatch(cm->common->host, cm->channel->fd);
        rdma_destroy_event_channel(cm->channel);
    }
}

void ud_cm_leave_removed_devices(struct ud_cm *cm)
{
    /* It has no call for this, but notices when it lists them. */
    struct ibv_context **list = cm->has_met_a_device ? rdma_get_devices(NULL) : NULL;

    if (list)
        rdma_free_devices(list);
}

/* Returns 0 or an errno. */
static int open_channel(struct ud_cm *cm)
{
    if (cm->channel)
        return 0;

    struct rdma_event_channel *channel = rdma_create_event_channel();
    if (!channel)
        return errno ? errno : EIO;

    int error = ud_watch(cm->common, channel->fd);
    if (error)
        rdma_destroy_event_channel(channel);
    else
        cm->channel = channel;
    return error;
}

/* Without librdmacm full addresses still work, so its absence is only worth a notice. */
static bool demand_channel(struct ud_cm *cm)
{
    int error = open_channel(cm);

    if (error)
        ud_notify(cm->common, UD_NOTICE_CM,
                  help_report("rdma-cm-missing", HELP_ARGS("cause", strerror(error))));
    return error == 0;
}

/* False with errno, and perhaps with an identifier that is left to destroy. */
static bool listen_on(struct ud_cm *cm, uint16_t port, struct rdma_cm_id **id)
{
    struct sockaddr_in any = {.sin_family = AF_INET, .sin_port = htons(port)};
    int one_family_only = 0;

    return rdma_create_id(cm->channel, id, NULL, RDMA_PS_UDP) == 0 &&
           rdma_set_option(*id, RDMA_OPTION_ID, RDMA_OPTION_ID_AFONLY, &one_family_only,
                           sizeof(one_family_only)) == 0 &&
           rdma_bind_addr(*id, (struct sockaddr *)&any) == 0 &&
           rdma_listen(*id, LISTEN_BACKLOG) == 0;
}

/* If the port is taken, the peer's own rendezvous still serves both. */
void ud_cm_await_rendezvous(struct ud_cm *cm)
{
    bool has_roce = false;

    if (cm->rendezvous || cm->rendezvous_tried_for_ms == cm->common->renumbered_ms)
        return;
    for (size_t i = 0; i < cm->locals->best_count; i++)
        has_roce |= cm->locals->best[i].address.kind == LINK_ROCE_V2;
    if (!has_roce)
        return;

    cm->rendezvous_tried_for_ms = cm->common->renumbered_ms;
    if (open_channel(cm) != 0 ||
        listen_on(cm, cm->common->options.rendezvous_port, &cm->rendezvous))
        return;
    if (cm->rendezvous)
        rdma_destroy_id(cm->rendezvous);
    cm->rendezvous = NULL;
}

int ud_cm_listen(struct ud_cm *cm, uint16_t port, struct help_report **report)
{
    if (!demand_channel(cm) || listen_on(cm, port, &cm->listener))
        return 0;

    int error = errno;
    *report = help_report("rdma-listen-failed",
                          HELP_ARGS("port", HELP_NUMBER(port), "cause", strerror(error)));
    return error;
}

static struct ud_request *find_failure(const struct ud_cm *cm, const struct ud_request *like)
{
    struct ud_request *request;

    DL_FOREACH (cm->failed, request)
        if (memcmp(&request->listener, &like->listener, sizeof(request->listener)) == 0 &&
            memcmp(&request->greeting, &like->greeting, sizeof(request->greeting)) == 0)
            break;
    return request;
}

/* Takes over the request, in place of an earlier one like it, or of the oldest. */
static void keep_failure(struct ud_cm *cm, struct ud_request *request, int failure)
{
    struct ud_request *old = find_failure(cm, request);

    if (!old && cm->failed_count == ASKING_MAX)
        old = cm->failed;
    if (old) {
        DL_DELETE(cm->failed, old);
        free(old);
    } else {
        cm->failed_count++;
    }
    request->failure = failure;
    DL_APPEND(cm->failed, request);
}

/* Clears away the hellos that have waited too long, and returns whether this one is under way. */
static bool is_under_way(struct ud_cm *cm, const struct ud_request *wanted, bool is_news)
{
    uint64_t now_ms = ud_now_ms();
    struct ud_request *request;
    struct ud_request *next;

    DL_FOREACH_SAFE (cm->asking, request, next) {
        bool is_same =
            memcmp(&request->listener, &wanted->listener, sizeof(request->listener)) == 0 &&
            (is_news ||
             memcmp(&request->greeting, &wanted->greeting, sizeof(request->greeting)) == 0);

        if (now_ms >= request->expiry_ms && (is_same || cm->asking_count == ASKING_MAX))
            give_up(cm, request);
        else if (is_same)
            return true;
    }
    return false;
}

static void start_asking(struct ud_cm *cm, const struct ud_request *wanted)
{
    struct ud_request *request = malloc(sizeof(*request));
    struct sockaddr_storage target;

    if (!request)
        return;

    *request = *wanted;
    request->expiry_ms = ud_now_ms() + RESOLVE_TIMEOUT_MS + REPEAT_AFTER_MS;
    if (rdma_create_id(cm->channel, &request->id, request, RDMA_PS_UDP) != 0) {
        free(request);
        return;
    }

    DL_APPEND(cm->asking, request);
    cm->asking_count++;
    ip_to_socket_address(&wanted->listener, &target);
    if (rdma_resolve_addr(request->id, NULL, (struct sockaddr *)&target, RESOLVE_TIMEOUT_MS) != 0) {
        int failure = errno;

        stop_asking(cm, request);
        keep_failure(cm, request, failure);
    }
}

int ud_cm_send(struct ud_cm *cm, const struct link_address *listener, const uint8_t *bytes,
               size_t size, bool is_news)
{
    struct ud_request wanted = {.listener = *listener, .greeting.size = (uint8_t)size};

    memcpy(wanted.greeting.bytes, bytes, size);
    if (!is_under_way(cm, &wanted, is_news) && cm->asking_count < ASKING_MAX && demand_channel(cm))
        start_asking(cm, &wanted);

    const struct ud_request *failed = find_failure(cm, &wanted);
    return failed ? failed->failure : 0;
}

/* Our address on the port where a hello came in, or NULL if the options leave that port out. */
static const struct link_address *asked_address(const struct ud_cm *cm, const struct rdma_cm_id *id)
{
    const struct link_address *found = NULL;

    for (size_t i = 0; id->verbs && i < cm->locals->best_count; i++) {
        const struct link_local *local = &cm->locals->best[i];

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

static void answer(struct ud_cm *cm, struct rdma_cm_id *id, struct greeting *greeting)
{
    const struct link_address *local = asked_address(cm, id);
    struct link_host *host = cm->common->host;
    uint8_t reply[LINK_HELLO_MAX];
    size_t size =
        local ? host->answer_hello(host, local, greeting->bytes, greeting->size, reply) : 0;
    struct rdma_conn_param parameters = {
        .private_data = reply, .private_data_len = (uint8_t)size, .qp_num = (uint32_t)size};

    if (size > 0)
        rdma_accept(id, &parameters);
}

static void take_request(struct ud_cm *cm, const struct rdma_cm_event *event)
{
    struct greeting greeting;

    if (!event->param.ud.private_data || event->param.ud.private_data_len < sizeof(greeting))
        return;
    memcpy(&greeting, event->param.ud.private_data, sizeof(greeting));
    if (greeting.size > LINK_HELLO_MAX)
        return;

    if (event->listen_id != cm->rendezvous) {
        answer(cm, event->id, &greeting);
        return;
    }

    struct ud_request *news = malloc(sizeof(*news));
    if (news) {
        *news = (struct ud_request){.greeting = greeting};
        DL_APPEND(cm->answered, news);
    }
}

static bool ask(struct ud_request *request)
{
    struct rdma_conn_param parameters = {.private_data = &request->greeting,
                                         .private_data_len = sizeof(request->greeting)};

    request->expiry_ms = ud_now_ms() + REPEAT_AFTER_MS;
    return rdma_connect(request->id, &parameters) == 0;
}

static bool keep_answer(struct ud_request *request, const struct rdma_ud_param *reply)
{
    if (!reply->private_data || reply->qp_num > MIN(reply->private_data_len, LINK_HELLO_MAX))
        return false;

    request->greeting.size = (uint8_t)reply->qp_num;
    memcpy(request->greeting.bytes, reply->private_data, reply->qp_num);
    return true;
}

static int failure_of(const struct rdma_cm_event *event)
{
    if (event->event == RDMA_CM_EVENT_UNREACHABLE && event->status == SIDR_UNSUPPORTED)
        return ECONNREFUSED;
    if (event->event == RDMA_CM_EVENT_UNREACHABLE && event->status == SIDR_REJECT)
        return EKEYREJECTED;
    return event->event == RDMA_CM_EVENT_ADDR_ERROR && event->status < 0 ? -event->status : 0;
}

/* An identifier can be destroyed only once its event is acknowledged. */
static void advance(struct ud_cm *cm, struct rdma_cm_event *event)
{
    struct ud_request *request = event->id->context;
    enum rdma_cm_event_type type = event->event;
    bool is_answered = type == RDMA_CM_EVENT_ESTABLISHED && keep_answer(request, &event->param.ud);
    int failure = failure_of(event);

    rdma_ack_cm_event(event);
    if (type == RDMA_CM_EVENT_ADDR_RESOLVED &&
        rdma_resolve_route(request->id, RESOLVE_TIMEOUT_MS) == 0)
        return;
    if (type == RDMA_CM_EVENT_ROUTE_RESOLVED && ask(request))
        return;

    stop_asking(cm, request);
    if (is_answered)
        DL_APPEND(cm->answered, request);
    else
        keep_failure(cm, request, failure);
}

bool ud_cm_ready(struct ud_cm *cm, int fd)
{
    struct rdma_cm_event *event;

    if (!cm->channel || fd != cm->channel->fd)
        return false;

    for (int i = 0; i < EVENTS_PER_CALL && rdma_get_cm_event(cm->channel, &event) == 0; i++) {
        struct rdma_cm_id *id = event->id;

        cm->has_met_a_device = true;
        if (event->event == RDMA_CM_EVENT_CONNECT_REQUEST) {
            take_request(cm, event);
            rdma_ack_cm_event(event);
            rdma_destroy_id(id);
        } else if (id == cm->listener || id == cm->rendezvous) {
            rdma_ack_cm_event(event);
        } else {
            advance(cm, event);
        }
    }
    return true;
}

size_t ud_cm_receive(struct ud_cm *cm, struct link_datagram *datagrams, size_t capacity)
{
    size_t count = 0;

    free_list(&cm->delivered);
    for (; cm->answered && count < capacity; count++) {
        struct ud_request *request = cm->answered;

        DL_DELETE(cm->answered, request);
        DL_APPEND(cm->delivered, request);
        datagrams[count] = (struct link_datagram){.bytes = request->greeting.bytes,
                                                  .size = request->greeting.size,
                                                  .source.mtu = LINK_MTU_MIN};
    }
    return count;
}
