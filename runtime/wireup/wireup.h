/* What MPI libraries need of a launcher to find each other: PMI-1 and PMIx servers on one fence.
 *
 * This is a shell's half. It has a `struct wireup` for each of its jobs, and one `struct
 * wireup_host` that they share. Each talks to its job's half in root.h, in the messages of
 * messages.h. */
#ifndef RUNTIME_WIREUP_WIREUP_H
#define RUNTIME_WIREUP_WIREUP_H

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include <ev.h>

#include "help/help.h"
#include "runtime/overlay/channel.h"
#include "runtime/plan/binding.h"
#include "runtime/plan/plan.h"

#define WIREUP_KEY_SIZE 32

/* The values of --pmi. */
enum wireup_protocols {
    WIREUP_NONE = 0,
    WIREUP_PMI1 = 1,
    WIREUP_PMIX = 2,
    WIREUP_ALL = WIREUP_PMI1 | WIREUP_PMIX
};

/* The job cannot go on, with --keep-going or without, and should end with `status`. The report is
 * whole and lives until the call returns. */
typedef void wireup_failed(void *context, int status, const struct help_report *report);

/* ---- What a job and those that it spawns share on a host ---- */

struct wireup_host;

/* A process has one at a time. It costs nothing until a job is added. */
struct wireup_host *wireup_host_new(struct ev_loop *loop);

/* Whether it has loaded libpmix, which cannot be started twice: the process can then have no other.
 */
bool wireup_host_is_spent(const struct wireup_host *host);

/* After its jobs, and before the scratch folders are removed. Accepts NULL. */
void wireup_host_free(struct wireup_host *host);

/* ---- One job ---- */

struct wireup;

/* The host, the channel and the plan must outlive the wireup. The rest is copied. */
struct wireup_settings {
    struct wireup_host *host;
    struct channel *channel;
    const struct plan *plan;
    enum wireup_protocols protocols;
    bool virtual_host; /* other hosts of the job may share this machine */

    /* No two families or attempts have the same, since their names are made from it. */
    unsigned char rank_key[WIREUP_KEY_SIZE];

    uint32_t restarts;        /* earlier attempts at this job */
    bool fault_tolerant;      /* ranks hear of a dead one, and go on without it */
    const char *pmix_library; /* a file to load, or NULL for the one that the ranks use */

    /* Of a spawned job: the bytes of its `struct wireup_spawn`. */
    const void *lineage;
    size_t lineage_size;

    /* Called at most once: a rank aborted, broke the protocol, or left while others need it. */
    wireup_failed *failed;

    /* Adds whole lines to a rank's standard error. False if that cannot be done now. */
    bool (*say)(void *context, uint32_t rank, const char *lines);
    void *context;
};

/* Call from the handler of the job's message, whatever the protocols. NULL with a report. */
struct wireup *wireup_new(const struct wireup_settings *settings, struct help_report **error);

/* Says where the ranks will be bound, before the first is prepared. The binding may be NULL, and
 * must outlive the wireup. */
void wireup_bind(struct wireup *wireup, const struct binding *binding);

/* What a rank is started with. */
struct wireup_rank {
    int descriptor;        /* close-on-exec, or -1: the rank gets it as `rank_descriptor` */
    struct strv defaults;  /* for environment_for_rank() */
    struct strv overrides; /* likewise */
};

/* Descriptors that the shell holds for each running rank, at most: one for PMI-1, three for PMIx.
 */
#define WIREUP_DESCRIPTORS_PER_RANK 4

/* Call just before starting `rank`, its number in the job, and wireup_rank_clear() just after,
 * which closes the descriptor. False with a report. */
bool wireup_prepare_rank(struct wireup *wireup, uint32_t rank, int rank_descriptor,
                         struct wireup_rank *prepared, struct help_report **error);
void wireup_rank_clear(struct wireup_rank *prepared);

void wireup_rank_started(struct wireup *wireup, uint32_t rank, pid_t process);

/* Call for every rank that ends or could not start, before acting on its status: an abort that it
 * sent last is reported from within this call. So is leaving early, if it `succeeded`; otherwise
 * that waits for the loop, so that the rank's own failure comes first. */
void wireup_rank_exited(struct wireup *wireup, uint32_t rank, bool succeeded);

/* After that call: whether the rank sent an abort, which makes its own status no news. */
bool wireup_rank_aborted(const struct wireup *wireup, uint32_t rank);

/* Once the job has ended on every host, since others may ask for its ranks' data until then. Not
 * from one of its callbacks, and before its channel is closed. Accepts NULL. */
void wireup_free(struct wireup *wireup);

#endif
