/* A rank's request for a child job, whichever protocol it came by, and what the child is told of
 * its origin. */
#ifndef RUNTIME_WIREUP_SPAWN_H
#define RUNTIME_WIREUP_SPAWN_H

#include "runtime/overlay/rpc.h"
#include "runtime/util/fields.h"
#include "runtime/wireup/job_name.h"

/* Texts that were not given are NULL. */
struct spawn_program {
    struct strv arguments; /* the program first */
    struct strv environment;
    uint32_t count;
    char *folder;
    char *path;
    char *hosts;     /* as -H takes them */
    char *host_file; /* on the root's host */
};

/* All zeros is the empty request. */
struct spawn_request {
    uint32_t rank;
    struct spawn_program *programs;
    uint32_t program_count;
    struct strv puts;  /* keys and values in turn, for the child's PMI-1 store */
    bool parent_waits; /* for the child to call MPI_Init */
    char *mapping;     /* as --map-by takes it, or NULL */
    char *binding;     /* likewise for --bind-to */
};

/* The result is empty, and lives until the next call. */
struct spawn_program *spawn_request_add(struct spawn_request *request);
void spawn_request_clear(struct spawn_request *request);

/* The response's data are the child's name, with its zero byte. */
void spawn_request_send(const struct spawn_request *request, struct rpc *rpc,
                        rpc_callback *callback, void *context);

/* The request needs clearing whatever the result. */
bool spawn_request_decode(struct spawn_request *request, const void *data, size_t size);

struct lineage {
    char family[JOB_NAME_SIZE]; /* the name of its first job */
    char parent[JOB_NAME_SIZE]; /* empty in that job */
    uint32_t number;            /* in the family, from 0 */
    uint32_t parent_rank;
    uint32_t first_global_rank; /* its ranks are also numbered through the whole family */
    struct strv puts;
    bool parent_waits;
};

struct fields lineage_encode(const struct lineage *lineage);

/* What is malformed is left empty. `puts` needs clearing. */
void lineage_decode(struct lineage *lineage, const void *data, size_t size);

#endif
