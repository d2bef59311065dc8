/* The endpoint's counters, and the survey of this host's links. */
#include <string.h>

#include "oob/endpoint/error.h"
#include "oob/endpoint/state.h"
#include "oob/endpoint/table.h"
#include "oob/link/ud/ud.h"
#include "oob/link/udp/udp.h"

#define OF_PROTOCOL(name) #name, offsetof(oob_endpoint, protocol.counters.name), false
#define OF_ENDPOINT(name, field) name, offsetof(oob_endpoint, field), false
#define OF_INPUT(name) #name, offsetof(oob_endpoint, input.name), false
#define OF_LINKS(name) #name, offsetof(struct link, counters.name), true

static const struct counter {
    const char *name;
    size_t offset;
    bool is_of_links;
    const char *description;
} counters[] = {
    {OF_PROTOCOL(messages_sent), "messages taken for sending"},
    {OF_PROTOCOL(messages_received), "messages delivered"},
    {OF_PROTOCOL(bytes_sent), "bytes of the messages taken for sending"},
    {OF_PROTOCOL(bytes_received), "bytes of the messages delivered"},
    {OF_ENDPOINT("packets_sent", links.packets_sent), "datagrams given to a link"},
    {OF_INPUT(packets_received), "datagrams taken from a link, good or bad"},
    {OF_PROTOCOL(aes_packets), "packets sent with AES-GCM, the cipher of busy connections"},
    {OF_PROTOCOL(retransmits), "packets that carried data again after a loss"},
    {OF_PROTOCOL(probe_timeouts), "waits for an acknowledgement that ran out"},
    {OF_PROTOCOL(duplicate_packets), "authentic packets that came twice, or too late"},
    {OF_INPUT(malformed_packets), "datagrams that were unreadable or altered"},
    {OF_INPUT(wrong_key_packets), "attempts to connect with another key"},
    {OF_INPUT(misdirected_packets), "packets for another endpoint, or an ended connection"},
    {OF_ENDPOINT("route_changes", paths.route_changes), "moves of a connection to another route"},
    {OF_ENDPOINT("peers", peers.count), "connections now"},
    {OF_LINKS(registrations), "registrations of the caller's memory"},
    {OF_LINKS(registration_failures), "registrations that failed, so that bytes were copied"},
    {OF_LINKS(zero_copy_bytes), "bytes that a device read straight from the caller's memory"},
    {OF_LINKS(pinned_bytes), "bytes registered now, the library's own buffers included"},
    {OF_LINKS(receive_buffers), "receive buffers that the devices have now"},
    {OF_LINKS(address_handles), "address handles now"},
    {OF_LINKS(device_recoveries), "queue pairs reset and devices reopened"},
};

#define COUNTERS (sizeof counters / sizeof *counters)

static uint64_t read_at(const void *base, size_t offset)
{
    return base ? *(const uint64_t *)((const char *)base + offset) : 0;
}

static uint64_t value_of(const oob_endpoint *endpoint, const struct counter *counter)
{
    if (!counter->is_of_links)
        return read_at(endpoint, counter->offset);
    return read_at(endpoint->links.open[ON_UD], counter->offset) +
           read_at(endpoint->links.open[ON_UDP], counter->offset);
}

int oob_counter(const oob_endpoint *endpoint, const char *name, uint64_t *value)
{
    for (size_t i = 0; name && i < COUNTERS; i++) {
        if (strcmp(counters[i].name, name) != 0)
            continue;
        if (!lock_take(endpoint->lock))
            return OOB_CLOSED;
        *value = value_of(endpoint, &counters[i]);
        lock_release(endpoint->lock);
        return OOB_OK;
    }
    return OOB_INVALID;
}

int oob_list_counters(const oob_endpoint *endpoint, oob_table **table)
{
    if (!lock_take(endpoint->lock))
        return OOB_CLOSED;

    oob_table *list = table_new();
    for (size_t i = 0; i < COUNTERS; i++)
        table_add(list, HELP_ARGS("name", counters[i].name, "value",
                                  HELP_NUMBER(value_of(endpoint, &counters[i])), "description",
                                  counters[i].description));
    lock_release(endpoint->lock);
    return table_finish(list, table);
}

/* Adds a surveyed row as one that the `link` option rules out. */
static void add_forbidden(void *table, const char *const *cells)
{
    const char *row[64] = {"used", "no", "reason", "the link option leaves it out"};
    size_t count = 4;

    for (; cells[0] && count + 2 < sizeof row / sizeof *row; cells += 2) {
        if (strcmp(cells[0], "used") != 0 && strcmp(cells[0], "reason") != 0) {
            row[count++] = cells[0];
            row[count++] = cells[1];
        }
    }
    table_add(table, row);
}

int oob_list_links(const oob_config *config, oob_table **table, oob_error **error)
{
    struct settings settings;
    int status = config_resolve(config, &settings, error);

    if (status != OOB_OK)
        return status;

    oob_table *list = table_new();
    ud_survey(&settings.link, settings.allowed[ON_UD] ? table_add : add_forbidden, list);
    udp_survey(&settings.link, settings.allowed[ON_UDP] ? table_add : add_forbidden, list);
    return table_finish(list, table) == OOB_OK ? OOB_OK : error_no_memory(error);
}
