#include "oob/link/ud/fabric.h"

#include <unistd.h>

#include <utlist.h>

#include "oob/link/ud/hotplug.h"

#define SCAN_INTERVAL_MS 100
#define QUIET_SCAN_INTERVAL_MS 250

/* A scan that fails is repeated after doubling pauses, then only when something asks for one. */
#define RETRY_FIRST_MS 50
#define RETRY_LAST_MS 60000

static void close_lost_device(struct ud_fabric *fabric, struct ud_device *device)
{
    ud_notify(
        fabric->common, UD_NOTICE_DEVICE_LOST,
        help_report("rdma-device-lost", HELP_ARGS("device", device->name, "cause", device->loss)));
    ud_inventory_close_device(&fabric->inventory, device);
    device->was_lost = fabric->has_news = true;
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

static void scan_devices(struct ud_fabric *fabric, struct ibv_device **list, struct ud_scan *scan)
{
    fabric->last_scan_ms = ud_now_ms();
    fabric->next_scan_ms = 0;
    ud_scan(&fabric->inventory, list, scan);
}

int ud_fabric_open(struct ud_fabric *fabric, struct ud_common *common, struct ud_loans *loans,
                   struct ibv_device **list, struct help_report **report)
{
    struct ud_scan scan = {0};

    *fabric = (struct ud_fabric){.common = common,
                                 .inventory = {.common = common, .loans = loans},
                                 .hotplug_fd = -1,
                                 .retry_ms = RETRY_FIRST_MS};
    scan_devices(fabric, list, &scan);
    ud_locals_rank(&fabric->inventory.locals);

    if (fabric->inventory.locals.best_count == 0) {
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
    for (size_t i = 0; i < fabric->inventory.device_count; i++)
        if (fabric->inventory.devices[i]->domain)
            ud_inventory_close_device(&fabric->inventory, fabric->inventory.devices[i]);

    for (size_t i = 0; i < fabric->inventory.device_count; i++) {
        struct ud_port *port;
        struct ud_port *next;

        LL_FOREACH_SAFE (fabric->inventory.devices[i]->ports, port, next)
            free(port);
        free(fabric->inventory.devices[i]);
    }

    ud_locals_free(&fabric->inventory.locals);
    if (fabric->hotplug_fd >= 0) {
        fabric->common->host->unwatch(fabric->common->host, fabric->hotplug_fd);
        close(fabric->hotplug_fd);
    }
}

void ud_fabric_recheck(struct ud_fabric *fabric, const struct link_route *route)
{
    if (route->local >= fabric->inventory.locals.count)
        return;

    const struct ud_local *local = &fabric->inventory.locals.all[route->local];
    struct ud_device *device = local->port->device;

    /* A RoCE handle fixes the neighbour's MAC address and the path through the switches. */
    if (local->is_present && local->gid.kind != LINK_INFINIBAND)
        ud_handles_renew(&device->handles, route);

    local->port->is_quiet = true;
    device->needs_scan |= !local->is_present;
    plan_scan(fabric, fabric->last_scan_ms + QUIET_SCAN_INTERVAL_MS);
}

bool ud_fabric_ready(struct ud_fabric *fabric, int fd)
{
    for (size_t i = 0; i < fabric->inventory.device_count; i++)
        if (ud_device_ready(fabric->inventory.devices[i], fd))
            return true;

    if (fd != fabric->hotplug_fd)
        return false;

    if (ud_hotplug_read(fd)) {
        fabric->has_news = true;
        fabric->retry_ms = RETRY_FIRST_MS;
        plan_scan(fabric, fabric->last_scan_ms + SCAN_INTERVAL_MS);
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

    for (size_t i = 0; i < fabric->inventory.device_count; i++) {
        struct ud_device *device = fabric->inventory.devices[i];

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

static void announce_changes(struct ud_fabric *fabric)
{
    if (ud_locals_rank(&fabric->inventory.locals))
        fabric->common->host->changed(fabric->common->host);
}

static void rescan(struct ud_fabric *fabric)
{
    struct ibv_device **list = ibv_get_device_list(NULL);
    struct ud_scan scan = {0};
    bool was_any_missing = close_lost_devices(fabric, list);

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
    announce_changes(fabric);
}

static bool is_scan_due(const struct ud_fabric *fabric)
{
    for (size_t i = 0; i < fabric->inventory.device_count; i++) {
        const struct ud_device *device = fabric->inventory.devices[i];

        if (device->domain && (device->loss || device->has_changed))
            return true;
    }
    return fabric->next_scan_ms && ud_now_ms() >= fabric->next_scan_ms;
}

/* Some devices cannot reset a queue pair. The new one has another number. */
static void replace_queue_pair(struct ud_fabric *fabric, struct ud_port *port)
{
    struct help_report *report;

    ud_port_halt(port);
    ud_port_release(port);
    if (ud_port_start(port, &report) == 0) {
        ud_locals_renumber(&fabric->inventory.locals, port);
        fabric->common->renumbered_ms = ud_now_ms();
    } else {
        help_report_free(report);
        DL_DELETE2(fabric->inventory.live_ports, port, prev_live, next_live);
        ud_locals_withdraw(&fabric->inventory.locals, port);
        ud_device_lose(port->device, "a queue pair in error could not be replaced");
    }
    announce_changes(fabric);
}

void ud_fabric_attend(struct ud_fabric *fabric)
{
    struct ud_port *port;
    struct ud_port *next;

    if (is_scan_due(fabric))
        rescan(fabric);
    if (fabric->next_scan_ms)
        ud_set_alarm(fabric->common, fabric->next_scan_ms);

    DL_FOREACH_SAFE2 (fabric->inventory.live_ports, port, next, next_live) {
        if (ud_port_repair(port))
            ud_sender_grow(&port->sender);
        else
            replace_queue_pair(fabric, port);
    }

    for (size_t i = 0; i < fabric->inventory.device_count; i++)
        ud_handles_sweep(&fabric->inventory.devices[i]->handles);
}
