/* What the PMI-1 and PMIx servers share of one job on one host: the way to the other hosts, how far
 * each rank has come, and what follows when one aborts, dies or leaves too early. No I/O and no
 * clock. */
#ifndef RUNTIME_WIREUP_PMI_JOB_H
#define RUNTIME_WIREUP_PMI_JOB_H

#include <stdbool.h>
#include <stdint.h>

#include "runtime/plan/binding.h"
#include "runtime/wireup/fence.h"
#include "runtime/wireup/messages.h"
#include "runtime/wireup/spawn.h"

enum rank_progress {
    RANK_UNHEARD,
    RANK_INITIALIZED,
    RANK_CONNECTED, /* others know of it, and may wait for it where no fence shows that */
    RANK_FINALIZED
};

struct pmi_rank {
    enum rank_progress progress;
    enum process_state state;
    pid_t process;
    bool aborted; /* or it has failed, and is missed */
};

/* Either may be NULL. */
struct pmi_job_events {
    void *context;
    void (*waiting)(void *context); /* as in struct fences_events */

    /* Ranks of this job or another have died. `jobs` are as in WIREUP_DEAD. */
    void (*dead)(void *context, const json_t *jobs, const char *job, const struct rankset *ranks);
};

struct pmi_job {
    struct wireup_settings settings; /* less the library and the lineage */
    char name[JOB_NAME_SIZE];
    struct lineage lineage;
    struct fences *fences;
    struct rpc *rpc;
    const struct binding *binding;

    uint32_t *ranks; /* this host's, by local rank */
    struct pmi_rank *states;
    uint32_t rank_count;

    struct rankset dead; /* on any host */
    bool has_relatives;  /* it has a parent or a child, or has connected to another job */

    /* Private. */
    struct pmi_job_events events;
    bool failed;
};

/* The settings' host is not used here. */
struct pmi_job *pmi_job_new(const struct wireup_settings *settings,
                            const struct pmi_job_events *events);
void pmi_job_free(struct pmi_job *job);

/* Ends the job, unless an earlier failure has. Frees the report. */
void pmi_job_fail(struct pmi_job *job, int status, struct help_report *report);

const char *pmi_job_host(const struct pmi_job *job);
const struct app *pmi_job_app(const struct pmi_job *job, uint32_t rank);

/* Whether any number is a rank of this host. The calls below take only such ranks. */
bool pmi_job_is_local(const struct pmi_job *job, uint32_t rank);
struct pmi_rank *pmi_job_rank(const struct pmi_job *job, uint32_t rank);

void pmi_job_rank_reached(struct pmi_job *job, uint32_t rank, enum rank_progress progress);

/* The rank is in MPI_Init, which cannot return until every other has called it. */
void pmi_job_rank_needs_all(struct pmi_job *job, uint32_t rank);

/* Call both for a rank that has ended. The first tells the root if others must hear of its death.
 * The second fails the job if others need the rank. */
void pmi_job_rank_ended(const struct pmi_job *job, uint32_t rank);
void pmi_job_rank_left(struct pmi_job *job, uint32_t rank);

void pmi_job_abort(struct pmi_job *job, uint32_t rank, long code);

#endif
