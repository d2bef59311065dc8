/* A shell's side of the name service, which is behind MPI_Publish_name and Open MPI's ports. The
 * root keeps one directory for the whole instance, and a name lasts as long as its family. */
#ifndef RUNTIME_WIREUP_NAMES_H
#define RUNTIME_WIREUP_NAMES_H

#include "runtime/overlay/rpc.h"
#include "runtime/util/fields.h"

/* PMIx's values are not text, so the protocols keep their names apart. */
#define NAMES_OF_PMI1 "pmi1 "
#define NAMES_OF_PMIX "pmix "

enum names_action {
    NAMES_PUBLISH,   /* all names, or none if one is taken */
    NAMES_UNPUBLISH, /* with no names, all that the rank has published */
    NAMES_LOOKUP     /* the response holds the values that were found, as byte strings */
};

struct names_request {
    enum names_action action;
    uint32_t rank;
    struct fields names; /* each with its value, which is empty unless it is to be published */

    bool once;         /* publishing: the first lookup removes the names */
    bool own_job_only; /* publishing: other jobs do not see them */
    uint32_t awaited;  /* a lookup waits until this many are there */
};

/* `prefix` is one of the two above. */
void names_add(struct names_request *request, const char *prefix, const char *name,
               const void *value, size_t size);

/* Frees the request's names, and returns the number of the call. A lookup is refused if it finds
 * nothing, or is given up. */
json_int_t names_ask(struct rpc *rpc, struct names_request *request, rpc_callback *callback,
                     void *context);

/* Has the root refuse a lookup that still waits. */
void names_give_up(struct channel *channel, json_int_t call);

#endif
