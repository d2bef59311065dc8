/* How the daemons of a job are started: what every node must know, and the commands it runs. */
#ifndef RUNTIME_BOOTSTRAP_RECIPE_H
#define RUNTIME_BOOTSTRAP_RECIPE_H

#include <stdbool.h>

#include "runtime/bootstrap/node.h"
#include "runtime/overlay/transport.h"
#include "runtime/util/strv.h"

struct recipe {
    enum node_launcher launcher;
    int window;
    double start_timeout_s;
    double peer_timeout_s;
    char *daemon;      /* the path of oobd */
    struct strv shell; /* the remote shell, with its options */
};

/* Prints a report on failure. Either way, recipe_clear() frees it. */
bool recipe_make(struct recipe *recipe, const struct node_settings *settings);
void recipe_clear(struct recipe *recipe);

/* The head and the data are the caller's to free. */
struct tree_settings recipe_encode(const struct recipe *recipe);
bool recipe_decode(struct recipe *recipe, const struct tree_settings *settings);

/* The command that starts one daemon, by remote shell or else on this machine. */
struct strv recipe_command(const struct recipe *recipe, const struct tree_host *host, bool remote);

/* The srun that starts a daemon on each of the hosts. */
struct strv recipe_slurm_command(const struct recipe *recipe, const struct strv *hosts);

#endif
