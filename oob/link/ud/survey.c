/* The rows that oob-info shows: every RDMA port and GID, and why each is used or not. */
#include <arpa/inet.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "oob/link/ip.h"
#include "oob/link/ud/absence.h"
#include "oob/link/ud/memory.h"
#include "oob/link/ud/port.h"
#include "oob/link/ud/ud.h"

#define REASON_SIZE 128

struct entry {
    size_t order;
    const char *device;
    unsigned port; /* 0: the entry is about the whole device */
    struct ibv_port_attr attributes;
    struct ud_gid gid; /* of kind 0 if there is none */
    enum ud_obstacle obstacle;
    int error;
};

struct survey {
    const struct link_options *options;
    struct entry *entries;
    size_t count;
};

static const char *const reasons[] = {
    [UD_NOT_CHOSEN] = "left out by the device option",
    [UD_NO_DATAGRAMS] = "iWARP, usNIC and MANA devices have no UD queue pairs",
    [UD_PORT_DOWN] = "the port is not active",
    [UD_NO_PARTITION] = "the port has no suitable P_Key",
    [UD_NO_GID] = "the port has no GID",
    [UD_OTHER_INTERFACE] = "left out by the iface option",
    [UD_OTHER_NAMESPACE] = "the address belongs to another network namespace",
    [UD_SPARE_GID] = "the port's first GID is used",
};

static const char *const gid_types[] = {
    [LINK_INFINIBAND] = "IB",
    [LINK_ROCE_V1] = "RoCE v1",
    [LINK_ROCE_V2] = "RoCE v2",
};

static void add(struct survey *survey, struct entry entry)
{
    struct entry *entries = reallocarray(survey->entries, survey->count + 1, sizeof(entry));

    if (entries) {
        entry.order = survey->count;
        entries[survey->count++] = entry;
        survey->entries = entries;
    }
}

static void survey_port(struct survey *survey, struct ibv_context *context, struct entry entry)
{
    struct ud_port_facts facts;

    entry.error = ud_inspect_port(context, (uint8_t)entry.port, survey->options, &facts);
    entry.attributes = facts.attributes;
    entry.obstacle = entry.obstacle ? entry.obstacle : facts.obstacle;
    if (facts.gid_count == 0)
        add(survey, entry);

    for (size_t i = 0; i < facts.gid_count; i++) {
        struct entry with_gid = entry;

        with_gid.gid = facts.gids[i];
        with_gid.obstacle = entry.obstacle ? entry.obstacle : facts.gids[i].obstacle;
        add(survey, with_gid);
    }
    free(facts.gids);
}

/* Some devices say only when asked for a queue pair that they have none for user space. */
static bool refuses_datagrams(struct ibv_context *context)
{
    struct ibv_pd *pd = ibv_alloc_pd(context);
    struct ibv_cq *cq = pd ? ibv_create_cq(context, 2, NULL, NULL, 0) : NULL;
    struct ibv_qp_init_attr wish = {
        .send_cq = cq, .recv_cq = cq, .cap = {1, 1, 1, 1, 0}, .qp_type = IBV_QPT_UD};
    struct ibv_qp *qp = cq ? ibv_create_qp(pd, &wish) : NULL;
    bool refuses = !qp && errno == EOPNOTSUPP;

    if (qp)
        ibv_destroy_qp(qp);
    if (cq)
        ibv_destroy_cq(cq);
    if (pd)
        ibv_dealloc_pd(pd);
    return refuses;
}

static void survey_device(struct survey *survey, struct ibv_device *device)
{
    struct entry entry = {.device = device->name,
                          .obstacle = ud_device_obstacle(device, survey->options)};
    struct ibv_device_attr limits = {0};
    struct ibv_context *context = ibv_open_device(device);

    entry.error = context ? ibv_query_device(context, &limits) : errno;
    if (context && entry.obstacle == UD_USABLE && refuses_datagrams(context))
        entry.obstacle = UD_NO_DATAGRAMS;
    if (entry.error || !context)
        add(survey, entry);
    else
        for (entry.port = 1; entry.port <= limits.phys_port_cnt; entry.port++)
            survey_port(survey, context, entry);

    if (context)
        ibv_close_device(context);
}

static bool is_usable(const struct entry *entry)
{
    return entry->obstacle == UD_USABLE && !entry->error && entry->gid.kind;
}

static int compare_entries(const void *first_pointer, const void *second_pointer)
{
    const struct entry *first = first_pointer;
    const struct entry *second = second_pointer;
    int order = is_usable(second) - is_usable(first);

    if (order == 0 && is_usable(first))
        order = ud_compare_gids(&first->gid, &second->gid);
    return order ? order : (first->order > second->order) - (first->order < second->order);
}

static const char *link_layer_name(const struct ibv_port_attr *attributes)
{
    if (attributes->link_layer == IBV_LINK_LAYER_ETHERNET)
        return "Ethernet";
    return attributes->link_layer == IBV_LINK_LAYER_INFINIBAND ? "InfiniBand" : "unspecified";
}

/* `hindrance` is why a usable entry is not used, or NULL. */
static void emit(const struct entry *entry, const char *hindrance, link_survey_row *row,
                 void *context)
{
    bool is_used = is_usable(entry) && !hindrance;
    const struct ibv_port_attr *attributes = &entry->attributes;
    bool has_port = attributes->active_mtu != 0;
    bool has_gid = entry->gid.kind != 0;
    char address[INET6_ADDRSTRLEN];
    char failure[REASON_SIZE];

    snprintf(failure, sizeof(failure), "the device does not answer: %s", strerror(entry->error));

    const char *reason = entry->error      ? failure
                         : entry->obstacle ? reasons[entry->obstacle]
                                           : hindrance;
    const char *const all[][2] = {
        {"link", "ud"},
        {"device", entry->device},
        {"address", has_gid ? ip_format(entry->gid.value, address) : ""},
        {"mtu", HELP_NUMBER(has_port ? ud_mtu_bytes(attributes) : 0)},
        {"state", has_port ? ud_port_state_name(attributes->state) : "unknown"},
        {"used", is_used ? "yes" : "no"},
        {"reason", is_used ? NULL : reason},
        {"port", entry->port ? HELP_NUMBER(entry->port) : NULL},
        {"link_layer", has_port ? link_layer_name(attributes) : NULL},
        {"lid", has_port ? HELP_NUMBER(attributes->lid) : NULL},
        {"gid_index", has_gid ? HELP_NUMBER(entry->gid.index) : NULL},
        {"gid_type", gid_types[entry->gid.kind]},
    };
    const char *cells[sizeof(all) / sizeof(all[0][0]) + 1] = {0};
    size_t count = 0;

    for (size_t i = 0; i < sizeof(all) / sizeof(all[0]); i++) {
        if (all[i][1]) {
            cells[count++] = all[i][0];
            cells[count++] = all[i][1];
        }
    }
    row(context, cells);
}

void ud_survey(const struct link_options *options, link_survey_row *row, void *context)
{
    struct ibv_device **list = ibv_get_device_list(NULL);
    struct survey survey = {.options = options};

    if (!list)
        return;

    bool has_memory = ud_memlock_limit() >= ud_port_least_bytes();

    for (struct ibv_device **device = list; *device; device++)
        survey_device(&survey, *device);
    if (survey.count > 0)
        qsort(survey.entries, survey.count, sizeof(*survey.entries), compare_entries);
    for (size_t i = 0; i < survey.count; i++) {
        const char *surplus = ud_is_listed(&survey.entries[i].gid, i)
                                  ? NULL
                                  : "an endpoint has enough better addresses";

        emit(&survey.entries[i], has_memory ? surplus : "the locked-memory limit is too low", row,
             context);
    }

    free(survey.entries);
    ibv_free_device_list(list);
}
