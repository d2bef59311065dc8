#include "oob/link/ud/fabric.h"

#include <unistd.h>

#include <utlist.h>

#include "oob/link/ud/absence.h"
#include "oob/link/ud/hotplug.h"

#define SCAN_INTERVAL_MS 100

/* A scan that fails is repeated after doubling pauses, then only when something asks for one. */
#define RETRY_FIRST_MS 50
#define RETRY_LAST_MS 60000

/* A RoCE handle holds the neighbour's MAC address, which can change without an event. */
#define HANDLE_TRUST_MS 30000

/* What a scan found wanting. */
struct scan {
    int error; /* the first, with its report */
    struct help_report *report;
    struct ud_absence absence;
};

static void note_failure(struct scan *scan, int error, struct help_report *report)
{
    if (scan->error) {
        help_report_free(report);
        return;
    }
    scan->error = error;
    scan->report = report;
}

static void note_no_memory(struct scan *scan)
{
    note_failure(scan, ENOMEM, help_report("out-of-memory", NULL));
}

static void close_device(struct ud_fabric *fabric, struct ud_device *device)
{
    struct ud_port *port;

    LL_FOREACH (device->ports, port) {
        if (port->qp)
            DL_DELETE2(fabric->live_ports, port, prev_live, next_live);
        ud_port_halt(port);
        ud_locals_withdraw(&fabric->locals, port);
    }
    ud_loans_leave(fabric->loans, device);
    ud_device_close(device);
}

static void close_lost_device(struct ud_fabric *fabric, struct ud_device *device)
{
    ud_notify(
        fabric->common, UD_NOTICE_DEVICE_LOST,
        help_report("rdma-device-lost", HELP_ARGS("device", device->name, "cause", device->loss)));
    close_device(fabric, device);
    device->was_lost = fabric->has_news = true;
}

/* NULL without memory, or past the limit. */
static struct ud_device *find_or_add_device(struct ud_fabric *fabric, const char *name)
{
    for (size_t i = 0; i < fabric->device_count; i++)
        if (strcmp(fabric->devices[i]->name, name) == 0)
            return fabric->devices[i];

    struct ud_device *device =
        fabric->device_count < UD_DEVICES_MAX ? calloc(1, sizeof(*device)) : NULL;
    if (device) {
        device->common = fabric->common;
        device->index = fabric->device_count++;
        memcpy(device->name, name, sizeof(device->name));
        fabric->devices[device->index] = device;
    }
    return device;
}

static void use_port(struct ud_fabric *fabric, struct ud_port *port,
                     const struct ud_port_facts *facts, struct scan *scan)
{
    bool have_moved = false;

    /* Only a reset can give a UD queue pair another P_Key index. */
    port->needs_reset |= port->partition_index != facts->partition_index;
    port->partition_index = facts->partition_index;
    port->needs_grh = facts->attributes.link_layer != IBV_LINK_LAYER_INFINIBAND ||
                      facts->attributes.flags & IBV_QPF_GRH_REQUIRED;

    if (!port->qp) {
        struct help_report *report;
        int error = ud_port_start(port, &report);

        if (error) {
            note_failure(scan, error, report);
            return;
        }
        DL_APPEND2(fabric->live_ports, port, prev_live, next_live);
    }

    if (ud_locals_update(&fabric->locals, port, facts, &have_moved) != 0)
        note_no_memory(scan);
    if (have_moved)
        ud_handles_expire(&port->device->handles, UINT64_MAX);
}

static void scan_port(struct ud_fabric *fabric, struct ud_device *device, uint8_t number,
                      struct scan *scan)
{
    struct ud_port_facts facts;
    struct ud_port *port;
    int error = ud_inspect_port(device->domain->context, number, &fabric->common->options, &facts);

    if (error) {
        note_failure(scan, error, ud_device_report(device, (struct ud_failure){"a query", error}));
    } else if (facts.obstacle != UD_USABLE) {
        ud_absence_note(&scan->absence, facts.obstacle, device->name, number,
                        facts.attributes.state);
        LL_SEARCH_SCALAR(device->ports, port, number, number);
        ud_locals_withdraw(&fabric->locals, port);
    } else {
        port = ud_device_port(device, number);
        if (port)
            use_port(fabric, port, &facts, scan);
        else
            note_no_memory(scan);
    }
    free(facts.gids);
}

static void scan_device(struct ud_fabric *fabric, struct ibv_device *hardware, struct scan *scan)
{
    struct ud_device *device = find_or_add_device(fabric, hardware->name);
    struct help_report *report;

    if (!device) {
        if (fabric->device_count < UD_DEVICES_MAX)
            note_no_memory(scan);
        return;
    }

    int error = device->domain ? 0 : ud_device_open(device, hardware, &report);
    if (error) {
        note_failure(scan, error, report);
        return;
    }

    fabric->common->link.counters.device_recoveries += device->was_lost;
    device->was_lost = device->has_changed = false;
    for (unsigned number = 1; number <= device->limits.phys_port_cnt; number++)
        scan_port(fabric, device, (uint8_t)number, scan);

    if (fabric->last_scan_ms > HANDLE_TRUST_MS)
        ud_handles_expire(&device->handles, fabric->last_scan_ms - HANDLE_TRUST_MS);
}

static void plan_scan(struct ud_fabric *fabric, uint64_t when_ms)
{
    if (!fabric->next_scan_ms || when_ms < fabric->next_scan_ms)
        fabric->next_scan_ms = when_ms;
    ud_set_alarm(fabric->common, fabric->next_scan_ms);
}

static void plan_retry(struct ud_fabric *fabric)
{
    if (fabric->retry_ms > RETRY_LAST_MS)
        return;

    plan_scan(fabric, ud_now_ms() + fabric->retry_ms);
    fabric->retry_ms *= 2;
}

static void scan_devices(struct ud_fabric *fabric, struct ibv_device **list, struct scan *scan)
{
    fabric->last_scan_ms = ud_now_ms();
    fabric->next_scan_ms = 0;

    for (; list && *list; list++) {
        enum ud_obstacle obstacle = ud_device_obstacle(*list, &fabric->common->options);

        if (obstacle == UD_USABLE)
            scan_device(fabric, *list, scan);
        else
            ud_absence_note(&scan->absence, obstacle, (*list)->name, 0, IBV_PORT_NOP);
    }
}

int ud_fabric_open(struct ud_fabric *fabric, struct ud_common *common, struct ud_loans *loans,
                   struct ibv_device **list, struct help_report **report)
{
    struct scan scan = {0};

    *fabric = (struct ud_fabric){
        .common = common, .loans = loans, .hotplug_fd = -1, .retry_ms = RETRY_FIRST_MS};
    scan_devices(fabric, list, &scan);
    ud_locals_rank(&fabric->locals);

    if (fabric->locals.best_count == 0) {
        *report = scan.error ? scan.report : ud_absence_report(&scan.absence, &common->options);
        return scan.error ? scan.error : ENODEV;
    }

    if (scan.error) {
        ud_notify(common, UD_NOTICE_START_FAILED, scan.report);
        fabric->next_scan_ms = ud_now_ms() + RETRY_FIRST_MS;
    }
    fabric->hotplug_fd = ud_hotplug_open(common);
    return 0;
}

void ud_fabric_close(struct ud_fabric *fabric)
{
    for (size_t i = 0; i < fabric->device_count; i++)
        if (fabric->devices[i]->domain)
            close_device(fabric, fabric->devices[i]);

    for (size_t i = 0; i < fabric->device_count; i++) {
        struct ud_port *port;
        struct ud_port *next;

        LL_FOREACH_SAFE (fabric->devices[i]->ports, port, next)
            free(port);
        free(fabric->devices[i]);
    }

    ud_locals_free(&fabric->locals);
    if (fabric->hotplug_fd >= 0) {
        fabric->common->host->unwatch(fabric->common->host, fabric->hotplug_fd);
        close(fabric->hotplug_fd);
    }
}

void ud_fabric_recheck(struct ud_fabric *fabric)
{
    plan_scan(fabric, fabric->last_scan_ms + SCAN_INTERVAL_MS);
}

bool ud_fabric_ready(struct ud_fabric *fabric, int fd)
{
    for (size_t i = 0; i < fabric->device_count; i++)
        if (ud_device_ready(fabric->devices[i], fd))
            return true;

    if (fd != fabric->hotplug_fd)
        return false;

    if (ud_hotplug_read(fd)) {
        fabric->has_news = true;
        fabric->retry_ms = RETRY_FIRST_MS;
        ud_fabric_recheck(fabric);
    }
    return true;
}

static bool is_listed(struct ibv_device **list, const struct ud_device *device)
{
    while (*list && *list != device->domain->context->device)
        list++;
    return *list;
}

/* Removing a device may raise no event, and waits until everyone has closed it. Returns whether
 * any device is now missing. */
static bool close_lost_devices(struct ud_fabric *fabric, struct ibv_device **list)
{
    bool is_any_missing = false;

    for (size_t i = 0; i < fabric->device_count; i++) {
        struct ud_device *device = fabric->devices[i];

        if (device->domain && !device->loss && list && !is_listed(list, device))
            device->loss = "it was removed from the system";
        if (device->loss) {
            close_lost_device(fabric, device);
            fabric->retry_ms = RETRY_FIRST_MS;
        }
        is_any_missing |= device->was_lost;
    }
    return is_any_missing;
}

static void rescan(struct ud_fabric *fabric)
{
    struct link_host *host = fabric->common->host;
    struct ibv_device **list = ibv_get_device_list(NULL);
    struct scan scan = {0};
    struct ud_port *port;

    bool was_any_missing = close_lost_devices(fabric, list);
    DL_FOREACH2 (fabric->live_ports, port, next_live)
        port->is_suspect = true;

    scan_devices(fabric, list, &scan);

    /* That a lost device does not open at once is no news. */
    if (scan.error && !was_any_missing)
        ud_notify(fabric->common, UD_NOTICE_START_FAILED, scan.report);
    else
        help_report_free(scan.report);

    if (scan.error || was_any_missing || !list)
        plan_retry(fabric);
    else
        fabric->retry_ms = RETRY_FIRST_MS;

    if (list)
        ibv_free_device_list(list);
    if (ud_locals_rank(&fabric->locals))
        host->changed(host);
}

static bool is_scan_due(const struct ud_fabric *fabric)
{
    for (size_t i = 0; i < fabric->device_count; i++) {
        const struct ud_device *device = fabric->devices[i];

        if (device->domain && (device->loss || device->has_changed))
            return true;
    }
    return fabric->next_scan_ms && ud_now_ms() >= fabric->next_scan_ms;
}

void ud_fabric_attend(struct ud_fabric *fabric)
{
    struct ud_failure failure;
    struct ud_port *port;

    if (is_scan_due(fabric))
        rescan(fabric);
    if (fabric->next_scan_ms)
        ud_set_alarm(fabric->common, fabric->next_scan_ms);

    DL_FOREACH2 (fabric->live_ports, port, next_live)
        if (!ud_port_repair(port, &failure))
            ud_device_lose(port->device, "a queue pair in error could not be reset");
}
