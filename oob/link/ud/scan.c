#include "oob/link/ud/scan.h"

#include <utlist.h>

/* A usable port, as a scan found it. */
struct ud_finding {
    struct ud_device *device;
    uint8_t number;
    struct ud_port_facts facts;
    struct ud_finding *next;
};

static void note_failure(struct ud_scan *scan, int error, struct help_report *report)
{
    if (scan->error) {
        help_report_free(report);
        return;
    }
    scan->error = error;
    scan->report = report;
}

static void note_no_memory(struct ud_scan *scan)
{
    note_failure(scan, ENOMEM, help_report("out-of-memory", NULL));
}

static void halt_port(struct ud_inventory *inventory, struct ud_port *port)
{
    if (port->qp)
        DL_DELETE2(inventory->live_ports, port, prev_live, next_live);
    ud_port_halt(port);
    ud_locals_withdraw(&inventory->locals, port);
}

void ud_inventory_close_device(struct ud_inventory *inventory, struct ud_device *device)
{
    struct ud_port *port;

    LL_FOREACH (device->ports, port)
        halt_port(inventory, port);
    ud_loans_leave(inventory->loans, device);
    ud_device_close(device);
}

/* NULL without memory, or past the limit. */
static struct ud_device *find_or_add_device(struct ud_inventory *inventory, const char *name)
{
    for (size_t i = 0; i < inventory->device_count; i++)
        if (strcmp(inventory->devices[i]->name, name) == 0)
            return inventory->devices[i];

    struct ud_device *device =
        inventory->device_count < UD_DEVICES_MAX ? calloc(1, sizeof(*device)) : NULL;
    if (device) {
        device->common = inventory->common;
        device->index = inventory->device_count++;
        memcpy(device->name, name, sizeof(device->name));
        inventory->devices[device->index] = device;
    }
    return device;
}

static size_t count_live_ports(const struct ud_inventory *inventory)
{
    const struct ud_port *port;
    size_t count;

    DL_COUNT2(inventory->live_ports, port, count, next_live);
    return count;
}

static bool start_port(struct ud_inventory *inventory, struct ud_port *port, struct ud_scan *scan)
{
    struct ud_device *device = port->device;
    struct help_report *report;
    int error = ud_port_start(port, &report);

    if (error == 0) {
        DL_APPEND2(inventory->live_ports, port, prev_live, next_live);
        return true;
    }

    if (error == EOPNOTSUPP) {
        help_report_free(report);
        ud_inventory_close_device(inventory, device);
        device->lacks_datagrams = true;
        ud_absence_note(&scan->absence, UD_NO_DATAGRAMS, device->name, 0, IBV_PORT_NOP);
    } else {
        note_failure(scan, error, report);
        device->needs_scan = true;
    }
    return false;
}

static void use_port(struct ud_inventory *inventory, const struct ud_finding *found,
                     struct ud_partition partition, struct ud_scan *scan)
{
    const struct ibv_port_attr *attributes = &found->facts.attributes;
    struct ud_port *port = ud_device_port(found->device, found->number, partition.key);

    if (port) {
        /* Only a reset can give a UD queue pair another P_Key index. */
        port->needs_reset |= port->partition.index != partition.index;
        port->partition = partition;
        port->attributes = *attributes;
        port->needs_grh = attributes->link_layer != IBV_LINK_LAYER_INFINIBAND ||
                          attributes->flags & IBV_QPF_GRH_REQUIRED;
        if (!port->qp &&
            (count_live_ports(inventory) == LINK_LOCALS_MAX || !start_port(inventory, port, scan)))
            return;
    }

    if (!port || ud_locals_update(&inventory->locals, port, &found->facts) != 0) {
        note_no_memory(scan);
        found->device->needs_scan = true;
    }
}

/* Ports start only once all are known, so that the first ones leave locked memory for the rest. */
static void use_findings(struct ud_inventory *inventory, struct ud_scan *scan)
{
    size_t count = 0;
    struct ud_finding *found;
    struct ud_finding *next;

    LL_FOREACH (scan->findings, found)
        count += found->facts.partition_count;
    inventory->common->port_count = MIN(MAX(count, count_live_ports(inventory)), LINK_LOCALS_MAX);

    for (size_t place = 0; place < UD_PARTITIONS_MAX; place++)
        LL_FOREACH (scan->findings, found)
            if (place < found->facts.partition_count && found->device->domain)
                use_port(inventory, found, found->facts.partitions[place], scan);

    LL_FOREACH_SAFE (scan->findings, found, next) {
        free(found->facts.gids);
        free(found);
    }
}

static bool is_member(const struct ud_port_facts *facts, uint16_t partition)
{
    for (size_t i = 0; i < facts->partition_count; i++)
        if (ud_same_partition(facts->partitions[i].key, partition))
            return true;
    return false;
}

/* A port that is down keeps its queue pairs, so that it returns with the same addresses. */
static void leave_what_is_gone(struct ud_inventory *inventory, const struct ud_finding *found)
{
    const struct ud_port_facts *facts = &found->facts;
    struct ud_port *port;

    LL_FOREACH (found->device->ports, port) {
        if (port->number != found->number)
            continue;
        if (facts->attributes.state == IBV_PORT_ACTIVE && !is_member(facts, port->partition.key)) {
            halt_port(inventory, port);
            ud_port_release(port);
        } else if (facts->obstacle != UD_USABLE) {
            ud_locals_withdraw(&inventory->locals, port);
        }
    }
}

static void scan_port(struct ud_inventory *inventory, struct ud_device *device, uint8_t number,
                      struct ud_scan *scan)
{
    struct ud_finding found = {.device = device, .number = number};
    struct ud_finding *kept = NULL;
    int error =
        ud_inspect_port(device->domain->context, number, &inventory->common->options, &found.facts);

    if (!error)
        leave_what_is_gone(inventory, &found);
    if (!error && found.facts.obstacle == UD_USABLE) {
        kept = malloc(sizeof(*kept));
        error = kept ? 0 : ENOMEM;
    }

    if (kept) {
        *kept = found;
        LL_APPEND(scan->findings, kept);
        return;
    }

    if (error)
        note_failure(scan, error, ud_device_report(device, (struct ud_failure){"a query", error}));
    else
        ud_absence_note(&scan->absence, found.facts.obstacle, device->name, number,
                        found.facts.attributes.state);
    device->needs_scan |= error != 0;
    free(found.facts.gids);
}

/* A new MTU raises no event, and nor does every error of a queue pair. */
static void check_quiet_ports(struct ud_device *device)
{
    struct ibv_port_attr now;
    struct ud_port *port;

    LL_FOREACH (device->ports, port) {
        if (!port->is_quiet)
            continue;
        port->is_quiet = false;
        port->is_suspect = true;
        device->needs_scan |= ibv_query_port(device->domain->context, port->number, &now) != 0 ||
                              now.state != port->attributes.state ||
                              now.active_mtu != port->attributes.active_mtu ||
                              now.lid != port->attributes.lid;
    }
}

static void scan_device(struct ud_inventory *inventory, struct ibv_device *hardware,
                        struct ud_scan *scan)
{
    struct ud_device *device = find_or_add_device(inventory, hardware->name);
    struct help_report *report;

    if (!device && inventory->device_count < UD_DEVICES_MAX)
        note_no_memory(scan);
    if (!device || device->lacks_datagrams)
        return;

    if (device->domain) {
        check_quiet_ports(device);
        if (!device->has_changed && !device->needs_scan)
            return;
    } else {
        int error = ud_device_open(device, hardware, &report);

        if (error) {
            note_failure(scan, error, report);
            return;
        }
    }

    if (device->was_lost) {
        inventory->common->link.counters.device_recoveries++;
        inventory->common->renumbered_ms = ud_now_ms();
    }
    device->was_lost = device->has_changed = device->needs_scan = false;
    for (unsigned number = 1; number <= device->limits.phys_port_cnt; number++)
        scan_port(inventory, device, (uint8_t)number, scan);
}

void ud_scan(struct ud_inventory *inventory, struct ibv_device **list, struct ud_scan *scan)
{
    for (; list && *list; list++) {
        enum ud_obstacle obstacle = ud_device_obstacle(*list, &inventory->common->options);

        if (obstacle == UD_USABLE)
            scan_device(inventory, *list, scan);
        else
            ud_absence_note(&scan->absence, obstacle, (*list)->name, 0, IBV_PORT_NOP);
    }
    use_findings(inventory, scan);
}
