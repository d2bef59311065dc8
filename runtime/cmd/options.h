/* oobrun's command line, in its own, Hydra's and Open MPI's spellings. */
#ifndef RUNTIME_CMD_OPTIONS_H
#define RUNTIME_CMD_OPTIONS_H

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

#include "help/help.h"
#include "runtime/bootstrap/node.h"
#include "runtime/client/merge.h"
#include "runtime/messages/job.h"
#include "runtime/plan/request.h"
#include "runtime/util/strv.h"
#include "runtime/wireup/wireup.h"

/* Defaults are filled in. Single strings point into the arguments, and are NULL if not given. */
struct options {
    bool help;    /* --help: nothing else need be valid */
    bool version; /* --version: likewise */
    bool dry_run;
    bool timing;
    bool json;

    struct plan_request request;

    enum node_launcher launcher; /* by default Slurm in an allocation, unless --rsh is given */
    const char *rsh;             /* a command, perhaps with arguments */
    const char *daemon;          /* --daemon: the path of oobd on the other hosts */
    uint32_t fanout;
    uint32_t start_window; /* starts that one process has under way at once */
    bool start_from_root;  /* oobrun starts every daemon itself */
    double start_timeout_s;
    double peer_timeout_s;

    /* liboob's options of the same names, which checks them. */
    const char *link;
    const char *device;
    const char *iface;
    const char *ports;

    enum wireup_protocols pmi;
    struct strv preload;
    bool preload_binary;

    double timeout_s; /* 0: none */
    double grace_s;   /* from a signal to KILL */
    bool keep_going;
    enum merge_label label;
    const char *output_dir;
    int stdin_rank; /* a rank, INPUT_TO_ALL or INPUT_TO_NONE */
};

/* Takes main()'s arguments. False with a report on a usage error. Either way, options_clear() frees
 * what was gathered. */
bool options_parse(struct options *options, int count, char *const *arguments,
                   char *const *environment, struct help_report **error);

/* Checks what depends on the number of ranks, once that is known. */
bool options_check(const struct options *options, uint32_t size, struct help_report **error);

void options_print_help(FILE *stream);
void options_clear(struct options *options);

#endif
