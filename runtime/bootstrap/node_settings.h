/* What the user has chosen about starting the daemons, and about the routes between them. */
#ifndef RUNTIME_BOOTSTRAP_NODE_SETTINGS_H
#define RUNTIME_BOOTSTRAP_NODE_SETTINGS_H

#include <stdbool.h>

#include "runtime/hosts/hostlist.h"

enum node_launcher {
    NODE_SSH,
    NODE_SLURM,
    NODE_FORK
};

/* Only `hosts` must outlive node_start_root(). */
struct node_settings {
    const struct hostlist *hosts;
    enum node_launcher launcher;
    const char *rsh;         /* NULL, or a command in place of ssh, split as a shell would */
    const char *daemon_path; /* NULL for the oobd in the folder of this program */
    int fanout;              /* children a node */
    bool root_starts_all;    /* for hosts that cannot ssh to each other; the tree is the same */
    bool tolerant;           /* work goes on after a host is lost */
    int start_window;        /* starts under way at once, a node */
    double start_timeout_s;  /* for each daemon, from its launch */
    double peer_timeout_s;

    /* liboob's options of the same names, or NULL. */
    const char *link;
    const char *device;
    const char *iface;
    const char *ports;
};

#endif
