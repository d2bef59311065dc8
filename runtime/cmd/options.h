/* The command lines of oobrun and of oob's subcommands, in our own, Hydra's and Open MPI's
 * spellings. The options themselves are rows of the table in options/. */
#ifndef RUNTIME_CMD_OPTIONS_H
#define RUNTIME_CMD_OPTIONS_H

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

#include "help/help.h"
#include "runtime/bootstrap/node.h"
#include "runtime/messages/job.h"
#include "runtime/plan/plan.h"
#include "runtime/util/strv.h"
#include "runtime/wireup/wireup.h"

/* Defaults are filled in, also for the groups that a command lacks. Single strings live as long as
 * the arguments and this struct do, and are NULL if not given. */
struct options {
    /* options/information.c */
    bool help;    /* --help: nothing else need be valid */
    bool version; /* --version: likewise */
    bool dry_run;
    bool show_map;
    bool show_hosts;
    bool verbose;
    bool timing;
    bool json;

    /* options/hosts.c, placement.c and environment.c */
    struct plan_request request;
    struct {
        bool map_by;
        bool rank_by;
        bool rank_file;
        bool ordered;
        const char *bind_to;
        const char *prefix;
        const char *rsh; /* without the arguments below */
        const char *rsh_arguments;
        bool rsh_is_standing; /* it is only for when ssh is the launcher anyway */
        bool rsh_arguments_are_standing;
        const struct option_entry *label; /* the row that set it */
        bool labels_differ;
        bool label_host;
    } said; /* what the other members were made from */

    /* options/starting.c */
    enum node_launcher launcher; /* by default Slurm in an allocation, unless --rsh is given */
    bool launcher_given;
    const char *rsh;    /* a command, perhaps with arguments */
    const char *daemon; /* --daemon: the path of oobd on the other hosts */
    uint32_t fanout;
    bool fanout_given;
    uint32_t start_window; /* starts that one process has under way at once */
    bool start_from_root;  /* oobrun starts every daemon itself */
    double start_timeout_s;
    double peer_timeout_s;
    const char *link; /* these four are liboob's options of the same names */
    const char *device;
    const char *iface;
    const char *ports;

    /* options/mpi.c */
    enum wireup_protocols pmi;
    bool fault_tolerant;
    const char *pmix_library;
    uint32_t universe_size; /* 0: the slots */

    /* options/preload.c */
    struct strv preload;
    bool preload_binary;

    /* options/job.c */
    double timeout_s; /* 0: none */
    double grace_s;   /* from a signal to KILL, or GRACE_UNSAID */
    bool keep_going;
    uint32_t max_restarts;
    bool exit_codes;

    /* options/stdio.c */
    struct stdio_settings stdio;

    struct strv kept; /* values that are not among the arguments */
};

/* What follows a command's options. */
enum operands {
    OPERANDS_PROGRAMS, /* one or more, between colons, each with options of its own */
    OPERANDS_WORDS     /* any words or none, which become request.apps[0].arguments */
};

struct command_syntax {
    const char *name;  /* as typed: "oob each" */
    const char *usage; /* the lines of --help above the options */
    const char *pages; /* the man pages that explain them: "oob-each(1) and oobrun(1)" */
    enum operands operands;
    const struct option_group *const *groups; /* in the order of --help, ended by NULL */
    const struct option_group *own; /* or NULL: shown first, and stored in the caller's struct */
};

extern const struct command_syntax oobrun_syntax;

/* Takes arguments ended by NULL, of which the first is skipped. The fields that the rows of
 * syntax->own name are in `own`. False with a report on a usage error. Either way, options_clear()
 * frees what was gathered. */
bool options_parse(const struct command_syntax *syntax, struct options *options, void *own,
                   char *const *arguments, char *const *environment, struct help_report **error);

/* Checks what depends on the number of ranks, once that is known. */
bool options_check(const struct options *options, uint32_t size, struct help_report **error);

/* Shows what --display and -v ask for, and says if the plan rests on a guess. */
void options_show_plan(const struct options *options, const struct plan *plan);

void options_print_help(const struct command_syntax *syntax, FILE *stream);
void options_clear(struct options *options);

#endif
