/* One line of a host list, in any dialect: entries between commas, each a name and its details.
 *
 *     [USER@]NAME[:SLOTS] [SLOTS] [slots=N] [max_slots=N] [user=USER] [port=N] [binding=TEXT]
 *
 * NAME may hold ranges, or be an IPv6 address, bare or in brackets. */
#ifndef RUNTIME_HOSTS_HOSTLINE_H
#define RUNTIME_HOSTS_HOSTLINE_H

#include <stdbool.h>
#include <stdint.h>

#include "help/help.h"
#include "runtime/hosts/aliases.h"
#include "runtime/hosts/hostlist.h"

/* Gathers one list from any number of lines. Zero it, then set `list`, `error` and `source`. */
struct host_reader {
    struct hostlist *list;
    struct help_report **error;
    struct host_aliases *aliases; /* or NULL, to take names as they are written */
    const char *source;           /* for reports: a file, an option or a variable */
    uint64_t line;                /* in a file; otherwise 0 */
    uint64_t slots;               /* so far, with an entry of no slots counted as one */
    bool keeps_turns;             /* the list is to have the order of the mentions */
    bool saw_open_mpi;            /* set by slots= and max_slots=, which only mpirun reads */

    /* Returns what is wrong with the text after binding=, or NULL. May itself be NULL. */
    const char *(*check_binding)(const char *text);
};

/* Adds the line's hosts to the list; a host that is already there gains their slots. */
bool hostline_read(struct host_reader *reader, const char *line);

/* Looks for mistakes and counts the slots, but expands no range and adds no host. Use it on a copy
 * of the reader that is then to read the same lines. */
bool hostline_check(struct host_reader *reader, const char *line);

/* Reports a mistake at the reader's position, and returns false. */
bool hostline_refuse(struct host_reader *reader, const char *word, const char *problem);

#endif
