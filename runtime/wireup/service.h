/* What the PMI-1 and PMIx servers of a daemon share: the way to the other hosts, how far each rank
 * has come, and the verdict when one aborts or leaves too early. No I/O and no clock. */
#ifndef RUNTIME_WIREUP_SERVICE_H
#define RUNTIME_WIREUP_SERVICE_H

#include <stdbool.h>
#include <stdint.h>

#include "runtime/wireup/calls.h"
#include "runtime/wireup/fence.h"
#include "runtime/wireup/wireup.h"

/* To oobrun, from a daemon whose rank, the head's "rank", asked to spawn processes. */
#define SERVICE_SPAWN_REFUSED "wireup.spawn-refused"

#define SERVICE_NAME_SIZE 32

enum rank_progress {
    RANK_UNHEARD,
    RANK_INITIALIZED,
    RANK_CONNECTED, /* others know of it, and may wait for it where no fence shows that */
    RANK_FINALIZED
};

struct service {
    struct wireup_settings settings;
    char name[SERVICE_NAME_SIZE]; /* of the job: PMI-1's key-value space and PMIx's namespace */
    struct fences *fences;
    struct calls *calls;

    uint32_t *ranks; /* this host's, by local rank */
    uint32_t rank_count;

    /* Private. */
    enum rank_progress *progress;
    void (*waiting)(void *context);
    void *waiting_context;
    bool failed;
    bool spawn_refused;
};

/* `waiting` is as in struct fences_events. The settings' loop is not used here. */
struct service *service_new(const struct wireup_settings *settings, void (*waiting)(void *context),
                            void *context);
void service_free(struct service *service);

/* Ends the job, unless an earlier failure has. Frees the report. */
void service_fail(struct service *service, int status, struct help_report *report);

const char *service_host(const struct service *service);
const char *service_program(const struct service *service, uint32_t rank);

void service_rank_reached(struct service *service, uint32_t rank, enum rank_progress progress);

/* The rank is in MPI_Init, which cannot return until every other has called it. */
void service_rank_needs_all(struct service *service, uint32_t rank);

void service_rank_left(struct service *service, uint32_t rank);

void service_abort(struct service *service, uint32_t rank, long code);

/* Has oobrun say why. The caller gives the rank its error. */
void service_refuse_spawn(struct service *service, uint32_t rank);

#endif
