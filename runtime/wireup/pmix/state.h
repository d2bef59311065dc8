/* What the files of service.h share. All of it belongs to the loop's thread. */
#ifndef RUNTIME_WIREUP_PMIX_STATE_H
#define RUNTIME_WIREUP_PMIX_STATE_H

#include "runtime/util/table.h"
#include "runtime/wireup/pmix/info.h"
#include "runtime/wireup/pmix/upcall.h"

/* A job that libpmix knows or is about to: one of this shell's, or one that they deal with. */
struct nspace {
    char name[JOB_NAME_SIZE];
    struct pmix_service *service;
    const struct plan *plan;
    uint32_t first_global_rank;

    struct pmi_job *job;      /* NULL if it has no ranks in this shell */
    struct plan *outline;     /* the plan of such a job */
    uint32_t first_node_rank; /* the ranks of a shell's jobs are also numbered together */
    bool admitted;
    bool registered;
    UT_hash_handle hh;
};

struct pmix_service {
    const struct pmix_service_settings *settings;
    const char *folder;
    bool running;
    struct nspace *nspaces;   /* by name */
    struct node_id *node_ids; /* job_info.c's */

    struct fetch *fetches; /* modex.c's */
    struct supply *supplies;
    uintptr_t last_supply;

    struct fields early_events; /* events.c's */

    /* A later libpmix has the same file name, and copies a longer table without asking. */
    pmix_server_module_t upcalls;
    pmix_server_module_t later_upcalls;
};

/* ---- nspaces.c ---- */

struct nspace *nspaces_find(const struct pmix_service *service, const char *name);
struct nspace *nspaces_add(struct pmix_service *service, const char *name);
void nspace_free(struct nspace *nspace);

/* Tells libpmix of the job, and of its ranks in this shell. False with a report. */
bool nspace_register(struct nspace *nspace, struct help_report **error);

/* The job of one of this shell's ranks; NULL for any other process. */
struct pmi_job *nspaces_job_of(const struct pmix_service *service, const pmix_proc_t *process);

/* A job through which to ask the root about others, or NULL if none is left. */
struct pmi_job *nspaces_any_job(const struct pmix_service *service);

/* For news that the root sends to each of `jobs`: whether this shell should heed `job`'s copy. */
bool nspaces_is_first(const struct pmix_service *service, const struct pmi_job *job,
                      const json_t *jobs);

/* Has the job described by the root and registered, unless it is known. The callback may come at
 * once. Its namespace is NULL if the instance has no such job. */
typedef void nspace_resolved(void *context, struct nspace *nspace);
void nspaces_resolve(struct pmix_service *service, const char *name, nspace_resolved *resolved,
                     void *context);

/* ---- job_info.c ---- */

/* All that PMIx_server_register_nspace() is told. */
struct info_list job_info_make(const struct nspace *nspace);
void job_info_forget_hosts(struct pmix_service *service);

/* ---- locality.c ---- */

/* Adds where each of a job's ranks on this host is bound to its list, by local rank. */
void locality_describe(const struct pmi_job *job, struct info_list *ranks);

/* ---- modex.c and events.c, whose handlers take the namespace as their context ---- */

message_handler modex_on_get, events_on_notify;

/* The rank has connected or ended, so other hosts' gets of its data can go on. */
void modex_review(struct pmix_service *service, const struct pmi_job *job, uint32_t rank);
void modex_note_dead(struct pmix_service *service, const char *name, const struct rankset *ranks);
void modex_forget_job(struct pmix_service *service, const struct pmi_job *job);

/* Hands libpmix the events that came before it was started. */
void events_deliver_early(struct pmix_service *service);
void events_report_dead(const struct pmix_service *service, const char *name,
                        const struct rankset *ranks);

/* ---- Each fills in its upcalls ---- */

void lifecycle_add_upcalls(pmix_server_module_t *upcalls);
void collectives_add_upcalls(pmix_server_module_t *upcalls);
void events_add_upcalls(pmix_server_module_t *upcalls);
void log_add_upcalls(pmix_server_module_t *upcalls);
void modex_add_upcalls(pmix_server_module_t *upcalls);
void publish_add_upcalls(pmix_server_module_t *upcalls);
void query_add_upcalls(pmix_server_module_t *upcalls);
void spawn_add_upcalls(pmix_server_module_t *upcalls);

#endif
