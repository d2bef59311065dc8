/* oobrun's command line, in its own, Hydra's and Open MPI's spellings. */
#ifndef RUNTIME_CMD_OPTIONS_H
#define RUNTIME_CMD_OPTIONS_H

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

#include "help/help.h"
#include "runtime/plan/request.h"
#include "runtime/plan/words.h"

enum options_launcher {
    OPTIONS_LAUNCHER_SSH,
    OPTIONS_LAUNCHER_SLURM,
    OPTIONS_LAUNCHER_FORK
};

/* A set of bits. */
enum options_pmi {
    OPTIONS_PMI_NONE = 0,
    OPTIONS_PMI_1 = 1,
    OPTIONS_PMI_X = 2,
    OPTIONS_PMI_ALL = 3
};

enum options_label {
    OPTIONS_LABEL_NONE,
    OPTIONS_LABEL_RANK, /* -l, as Hydra: "[3] " */
    OPTIONS_LABEL_TAG   /* --tag-output, as Open MPI: "[1,3]<stdout>:" */
};

#define OPTIONS_STDIN_ALL UINT32_MAX
#define OPTIONS_STDIN_NONE (UINT32_MAX - 1)

/* Defaults are filled in. Single strings point into the arguments, and are NULL if not given. */
struct options {
    bool help;    /* --help: nothing else need be valid */
    bool version; /* --version: likewise */
    bool dry_run;
    bool timing;
    bool json;

    struct plan_request request;

    enum options_launcher launcher; /* by default Slurm in an allocation, unless --rsh is given */
    const char *rsh;                /* a command, perhaps with arguments */
    const char *daemon;             /* --daemon: the path of oobd on the other hosts */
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

    enum options_pmi pmi;
    struct words preload;
    bool preload_binary;

    double timeout_s; /* 0: none */
    double grace_s;   /* from a signal to KILL */
    bool keep_going;
    enum options_label label;
    const char *output_dir;
    uint32_t stdin_rank; /* a rank, OPTIONS_STDIN_ALL or OPTIONS_STDIN_NONE */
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
