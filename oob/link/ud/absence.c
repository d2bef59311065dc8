#include "oob/link/ud/absence.h"

void ud_absence_note(struct ud_absence *absence, enum ud_obstacle obstacle, const char *device,
                     unsigned port, enum ibv_port_state state)
{
    if (obstacle > absence->obstacle)
        *absence = (struct ud_absence){obstacle, device, port, state};
}

static struct help_report *report_partition(const char *device, const char *port,
                                            uint16_t partition)
{
    char wanted[sizeof("0xffff")] = "any";

    if (partition)
        snprintf(wanted, sizeof(wanted), "0x%04x", partition);
    return help_report("rdma-no-partition",
                       HELP_ARGS("device", device, "port", port, "wanted", wanted));
}

struct help_report *ud_absence_report(const struct ud_absence *absence,
                                      const struct link_options *options)
{
    const char *device = absence->device;
    const char *port = HELP_NUMBER(absence->port);

    switch (absence->obstacle) {
    case UD_NOT_CHOSEN:
        return help_report("rdma-device-unknown",
                           HELP_ARGS("wanted", options->devices, "device", device));
    case UD_NO_DATAGRAMS:
        return help_report("rdma-no-datagrams", HELP_ARGS("device", device));
    case UD_PORT_DOWN:
        return help_report("rdma-port-down", HELP_ARGS("device", device, "port", port, "state",
                                                       ud_port_state_name(absence->state)));
    case UD_NO_PARTITION:
        return report_partition(device, port, options->partition);
    case UD_NO_GID:
        return help_report("rdma-no-gid", HELP_ARGS("device", device, "port", port));
    case UD_OTHER_INTERFACE:
        return help_report("rdma-gid-excluded", HELP_ARGS("device", device, "port", port, "wanted",
                                                          options->interfaces));
    default:
        return help_report("rdma-no-device", NULL);
    }
}

const char *ud_port_state_name(enum ibv_port_state state)
{
    switch (state) {
    case IBV_PORT_ACTIVE:
        return "active";
    case IBV_PORT_ACTIVE_DEFER:
        return "deferred";
    case IBV_PORT_ARMED:
        return "armed";
    case IBV_PORT_INIT:
        return "initializing";
    default:
        return "down";
    }
}
