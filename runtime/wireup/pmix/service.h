/* The PMIx server itself: a shell as the host of libpmix's server library. A process can start only
 * one. This is all that other files see of libpmix, so that a build can do without it. */
#ifndef RUNTIME_WIREUP_PMIX_SERVICE_H
#define RUNTIME_WIREUP_PMIX_SERVICE_H

#include "runtime/wireup/pmi_job.h"

struct pmix_service;

/* These must outlive the service. */
struct pmix_service_settings {
    struct ev_loop *loop;
    char *name;    /* of the server's own namespace */
    uint32_t rank; /* in that */
    char *host;
    char *library; /* or NULL */
};

struct pmix_service *pmix_service_new(const struct pmix_service_settings *settings);
void pmix_service_free(struct pmix_service *service);

/* Starts the library, and returns its port on 127.0.0.1. 0 with a report. */
uint16_t pmix_service_start(struct pmix_service *service, struct help_report **error);

/* A job is added before any message for it can come, and admitted before any of its ranks starts.
 * Admitting it again does nothing. */
void pmix_service_add(struct pmix_service *service, struct pmi_job *job);
void pmix_service_admit(struct pmix_service *service, struct pmi_job *job);
void pmix_service_remove(struct pmix_service *service, struct pmi_job *job);

/* Acts at once on what libpmix has passed up, such as the rank's finalize or abort. */
void pmix_service_rank_exited(struct pmix_service *service, struct pmi_job *job, uint32_t rank);

/* Tells the ranks of a WIREUP_DEAD that has come for `job`. */
void pmix_service_report_dead(struct pmix_service *service, const struct pmi_job *job,
                              const json_t *jobs, const char *name, const struct rankset *ranks);

#endif
