/* The classic use of an out-of-band channel: two processes swap queue-pair numbers and memory keys
 * over liboob, connect reliable (RC) queue pairs, and one then writes and reads the other's memory.
 *
 *     cc rdma-exchange.c -o rdma-exchange $(pkg-config --cflags --libs oob libibverbs)
 *     ./rdma-exchange KEY-FILE               the target: prints its address
 *     ./rdma-exchange KEY-FILE ADDRESS       the initiator, on another host */
#include <arpa/inet.h>
#include <endian.h>
#include <string.h>

#include <infiniband/verbs.h>

#include "example.h"

#define FLUSH_MS 10000

/* What each side tells the other. Numbers are big-endian. */
struct card {
    union ibv_gid gid;
    uint64_t address;
    uint32_t rkey;
    uint32_t qp_number;
    uint32_t lid;
    uint32_t mtu;
};

static struct memory {
    char outbox[64];
    char inbox[64];
} memory;

static struct {
    uint8_t port;
    uint8_t gid_index;
    struct ibv_context *context;
    struct ibv_cq *cq;
    struct ibv_mr *mr;
    struct ibv_qp *qp;
} rdma;

static void *need(void *object, const char *call)
{
    if (!object)
        err(EXIT_FAILURE, "%s", call);
    return object;
}

static void must(int failure, const char *call)
{
    if (failure)
        errx(EXIT_FAILURE, "%s failed", call);
}

/* Borrows liboob's choice of device, port and GID. */
static void open_device(void)
{
    oob_config *config = need(oob_config_new(), "oob_config_new");
    struct ibv_device **devices = need(ibv_get_device_list(NULL), "no RDMA device");
    oob_table *links;

    check(oob_config_set(config, "link", "ud", NULL));
    check(oob_list_links(config, &links, NULL));
    for (size_t row = 0; row < oob_table_rows(links) && !rdma.context; row++) {
        if (strcmp(oob_table_get(links, row, "used"), "yes") != 0)
            continue;
        rdma.port = (uint8_t)strtoul(oob_table_get(links, row, "port"), NULL, 10);
        rdma.gid_index = (uint8_t)strtoul(oob_table_get(links, row, "gid_index"), NULL, 10);
        for (struct ibv_device **device = devices; *device; device++)
            if (strcmp(ibv_get_device_name(*device), oob_table_get(links, row, "device")) == 0)
                rdma.context = need(ibv_open_device(*device), "ibv_open_device");
    }
    if (!rdma.context)
        errx(EXIT_FAILURE, "no RDMA device is usable; oob-info says why");

    oob_table_free(links);
    ibv_free_device_list(devices);
    oob_config_free(config);
}

static struct card create_queue_pair(void)
{
    const int access = IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_READ;
    struct ibv_pd *pd = need(ibv_alloc_pd(rdma.context), "ibv_alloc_pd");

    rdma.mr = need(ibv_reg_mr(pd, &memory, sizeof memory, access), "ibv_reg_mr");
    rdma.cq = need(ibv_create_cq(rdma.context, 2, NULL, NULL, 0), "ibv_create_cq");
    struct ibv_qp_init_attr shape = {
        .qp_type = IBV_QPT_RC,
        .send_cq = rdma.cq,
        .recv_cq = rdma.cq,
        .cap = {.max_send_wr = 1, .max_recv_wr = 1, .max_send_sge = 1, .max_recv_sge = 1},
        .sq_sig_all = 1,
    };
    rdma.qp = need(ibv_create_qp(pd, &shape), "ibv_create_qp");

    struct ibv_qp_attr init = {
        .qp_state = IBV_QPS_INIT, .port_num = rdma.port, .qp_access_flags = access};
    must(ibv_modify_qp(rdma.qp, &init,
                       IBV_QP_STATE | IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS),
         "ibv_modify_qp to INIT");

    struct ibv_port_attr port;
    must(ibv_query_port(rdma.context, rdma.port, &port), "ibv_query_port");
    struct card card = {
        .address = htobe64((uintptr_t)&memory),
        .rkey = htonl(rdma.mr->rkey),
        .qp_number = htonl(rdma.qp->qp_num),
        .lid = htonl(port.lid),
        .mtu = htonl(port.active_mtu),
    };
    must(ibv_query_gid(rdma.context, rdma.port, rdma.gid_index, &card.gid), "ibv_query_gid");
    return card;
}

static void connect_queue_pair(const struct card *ours, const struct card *theirs)
{
    struct ibv_qp_attr path = {
        .qp_state = IBV_QPS_RTR,
        .path_mtu = ntohl(ours->mtu) < ntohl(theirs->mtu) ? ntohl(ours->mtu) : ntohl(theirs->mtu),
        .dest_qp_num = ntohl(theirs->qp_number),
        .max_dest_rd_atomic = 1,
        .ah_attr = {.port_num = rdma.port,
                    .dlid = (uint16_t)ntohl(theirs->lid),
                    .is_global = 1,
                    .grh = {.dgid = theirs->gid, .sgid_index = rdma.gid_index, .hop_limit = 64}},
    };
    must(ibv_modify_qp(rdma.qp, &path,
                       IBV_QP_STATE | IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN |
                           IBV_QP_RQ_PSN | IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER),
         "ibv_modify_qp to RTR");

    struct ibv_qp_attr retries = {
        .qp_state = IBV_QPS_RTS, .timeout = 18, .retry_cnt = 7, .max_rd_atomic = 1};
    must(ibv_modify_qp(rdma.qp, &retries,
                       IBV_QP_STATE | IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY |
                           IBV_QP_SQ_PSN | IBV_QP_MAX_QP_RD_ATOMIC),
         "ibv_modify_qp to RTS");
}

/* A write goes from our outbox to their inbox, a read from their outbox to our inbox. */
static void transfer(enum ibv_wr_opcode opcode, const struct card *theirs)
{
    int writing = opcode == IBV_WR_RDMA_WRITE;
    size_t offset = writing ? offsetof(struct memory, inbox) : offsetof(struct memory, outbox);
    struct ibv_sge local = {.addr = (uintptr_t)(writing ? memory.outbox : memory.inbox),
                            .length = sizeof memory.inbox,
                            .lkey = rdma.mr->lkey};
    struct ibv_send_wr request = {
        .opcode = opcode,
        .sg_list = &local,
        .num_sge = 1,
        .wr.rdma = {.remote_addr = be64toh(theirs->address) + offset, .rkey = ntohl(theirs->rkey)},
    };
    struct ibv_send_wr *refused;
    struct ibv_wc completion;
    int count = 0;

    must(ibv_post_send(rdma.qp, &request, &refused), "ibv_post_send");
    while (count == 0)
        count = ibv_poll_cq(rdma.cq, 1, &completion);
    must(count < 0, "ibv_poll_cq");
    if (completion.status != IBV_WC_SUCCESS)
        errx(EXIT_FAILURE, "RDMA failed: %s", ibv_wc_status_str(completion.status));
}

static oob_event *await_message(oob_endpoint *endpoint)
{
    for (;;) {
        check(oob_wait(endpoint, -1));

        oob_event *event = next_event(endpoint);
        if (oob_event_type(event) == OOB_EVENT_MESSAGE)
            return event;
        if (oob_event_type(event) == OOB_EVENT_DISCONNECTED)
            fail(oob_event_error(event));
        oob_event_free(event);
    }
}

static oob_peer receive_card(oob_endpoint *endpoint, struct card *card)
{
    oob_event *message = await_message(endpoint);
    oob_peer peer = oob_event_peer(message);

    must(oob_event_size(message) != sizeof *card, "receiving a card");
    memcpy(card, oob_event_data(message), sizeof *card);
    oob_event_free(message);
    return peer;
}

/* A memory key opens our memory to whoever sees it, so cards travel encrypted. */
static void run_target(oob_endpoint *endpoint, const struct card *ours)
{
    struct card theirs;

    snprintf(memory.outbox, sizeof memory.outbox, "greetings from the target");
    puts(oob_address(endpoint));
    fflush(stdout);

    /* Answering only once our queue pair is ready tells the initiator that it may start. */
    oob_peer peer = receive_card(endpoint, &theirs);
    check(oob_watch(endpoint, peer, SILENCE_MS));
    connect_queue_pair(ours, &theirs);
    check(oob_send(endpoint, peer, 0, ours, sizeof *ours, OOB_ENCRYPT));

    oob_event_free(await_message(endpoint));
    printf("was written: %.*s\n", (int)sizeof memory.inbox, memory.inbox);
}

static void run_initiator(oob_endpoint *endpoint, const struct card *ours, const char *address)
{
    oob_peer peer = connect_to(endpoint, address);
    struct card theirs;

    snprintf(memory.outbox, sizeof memory.outbox, "greetings from the initiator");
    check(oob_watch(endpoint, peer, SILENCE_MS));
    check(oob_send(endpoint, peer, 0, ours, sizeof *ours, OOB_ENCRYPT));
    receive_card(endpoint, &theirs);
    connect_queue_pair(ours, &theirs);

    transfer(IBV_WR_RDMA_WRITE, &theirs);
    transfer(IBV_WR_RDMA_READ, &theirs);
    printf("has read: %.*s\n", (int)sizeof memory.inbox, memory.inbox);

    /* The target's processor saw none of that, so tell it. */
    check(oob_send(endpoint, peer, 0, NULL, 0, 0));
}

int main(int argc, char **argv)
{
    if (argc != 2 && argc != 3)
        errx(2, "usage: rdma-exchange KEY-FILE [ADDRESS]");

    open_device();
    struct card ours = create_queue_pair();
    oob_endpoint *endpoint = open_endpoint(oob_config_new(), argv[1]);

    if (argc == 2)
        run_target(endpoint, &ours);
    else
        run_initiator(endpoint, &ours, argv[2]);

    oob_shutdown(endpoint, FLUSH_MS, NULL);
    oob_close(endpoint);
    return EXIT_SUCCESS;
}
