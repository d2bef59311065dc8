/* How the daemons of a job are started: what every node must know, and the commands it runs. */
#ifndef RUNTIME_BOOTSTRAP_LAUNCH_CONFIG_H
#define RUNTIME_BOOTSTRAP_LAUNCH_CONFIG_H

#include <stdbool.h>

#include "runtime/bootstrap/node_settings.h"
#include "runtime/overlay/transport.h"
#include "runtime/util/strv.h"

struct launch_config {
    enum node_launcher launcher;
    int window;
    double start_timeout_s;
    double peer_timeout_s;
    char *daemon;      /* the path of oobd */
    struct strv shell; /* the remote shell, with its options */
    bool never_master; /* it is ssh, and no other connection can come to depend on one of ours */
};

/* Prints a report on failure. Either way, launch_config_clear() frees it. */
bool launch_config_make(struct launch_config *config, const struct node_settings *settings);
void launch_config_clear(struct launch_config *config);

/* The head and the data are the caller's to free. */
struct tree_settings launch_config_encode(const struct launch_config *config);
bool launch_config_decode(struct launch_config *config, const struct tree_settings *settings);

/* The command that starts one daemon, by remote shell or else on this machine. */
struct strv launch_config_command(const struct launch_config *config, const struct tree_host *host,
                                  bool remote);

#endif
