/* Tells a user who asked for UD why no port is usable, by the one that came closest. */
#ifndef OOB_LINK_UD_ABSENCE_H
#define OOB_LINK_UD_ABSENCE_H

#include "oob/link/ud/discover.h"

/* Zeroed, it says that there is no device at all. */
struct ud_absence {
    enum ud_obstacle obstacle;
    const char *device;
    unsigned port;
    enum ibv_port_state state;
};

/* `device` must last until the report is made. */
void ud_absence_note(struct ud_absence *absence, enum ud_obstacle obstacle, const char *device,
                     unsigned port, enum ibv_port_state state);

struct help_report *ud_absence_report(const struct ud_absence *absence,
                                      const struct link_options *options);

/* "active", "down" and so on. */
const char *ud_port_state_name(enum ibv_port_state state);

#endif
