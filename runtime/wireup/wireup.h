/* What MPI libraries need of a launcher to find each other: PMI-1 and PMIx servers on one fence.
 *
 * Each daemon has a `struct wireup` for its ranks, and oobrun a `struct wireup_root`. They talk to
 * each other over the tree, in messages whose kinds start with "wireup.". */
#ifndef RUNTIME_WIREUP_WIREUP_H
#define RUNTIME_WIREUP_WIREUP_H

#include <stdbool.h>
#include <stdint.h>

#include <ev.h>

#include "help/help.h"
#include "runtime/overlay/channel.h"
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

/* ---- On a daemon ---- */

struct wireup;

/* The loop, the tree and the plan must outlive the wireup. */
struct wireup_settings {
    struct ev_loop *loop;
    struct channel *channel;
    const struct plan *plan;
    enum wireup_protocols protocols;
    bool virtual_host;                       /* other hosts of the job may share this machine */
    unsigned char rank_key[WIREUP_KEY_SIZE]; /* from node_rank_key() */

    /* Called at most once: a rank aborted, broke the protocol, or left while others need it. */
    wireup_failed *failed;

    /* Adds whole lines to a rank's standard error. False if that cannot be done now. */
    bool (*say)(void *context, uint32_t rank, const char *lines);
    void *context;
};

/* Call from the handler of the job's message, whatever the protocols. NULL with a report. */
struct wireup *wireup_new(const struct wireup_settings *settings, struct help_report **error);

/* What a rank is started with. */
struct wireup_rank {
    int descriptor;        /* close-on-exec, or -1: the rank gets it as `rank_descriptor` */
    struct strv defaults;  /* for environment_for_rank() */
    struct strv overrides; /* likewise */
};

/* Descriptors that the daemon holds for each running rank, at most: one for PMI-1, three for PMIx.
 */
#define WIREUP_DESCRIPTORS_PER_RANK 4

/* Call just before starting `rank`, its number in the job, and wireup_rank_clear() just after,
 * which closes the descriptor. False with a report. */
bool wireup_prepare_rank(struct wireup *wireup, uint32_t rank, int rank_descriptor,
                         struct wireup_rank *prepared, struct help_report **error);
void wireup_rank_clear(struct wireup_rank *prepared);

/* Call for every rank that ends or could not start, before acting on its status: an abort that it
 * sent last is reported from within this call. So is leaving early, if it `succeeded`; otherwise
 * that waits for the loop, so that the rank's own failure comes first. */
void wireup_rank_exited(struct wireup *wireup, uint32_t rank, bool succeeded);

/* After the ranks have ended and the tree has stopped; not from a callback. Accepts NULL. */
void wireup_free(struct wireup *wireup);

/* ---- On oobrun ---- */

struct wireup_root;

struct wireup_root_settings {
    struct ev_loop *loop;
    struct channel *channel;
    const struct plan *plan;

    wireup_failed *failed; /* a fence needs ranks of a lost host */

    /* To be shown while the job goes on, such as the ranks that a fence has long waited for. */
    void (*notice)(void *context, const struct help_report *report);

    void (*wired)(void *context); /* the first fence is complete */
    void *context;
};

/* Call before sending the job. */
struct wireup_root *wireup_root_new(const struct wireup_root_settings *settings);

/* Call once all daemons have joined: until then, waiting is no rank's fault. Ranks that the
 * first fence then lacks for `patience_s` are named in a `notice`. */
#define WIREUP_PATIENCE_S 15.0
void wireup_root_start_clock(struct wireup_root *root, double patience_s);

/* For --timeout, just before the ranks are told to end: if a fence is stalled, asks who is missing
 * from it. The answer is a `notice`, which arrives ahead of the ranks' statuses. */
void wireup_root_name_missing(struct wireup_root *root);

/* After the tree has stopped. Accepts NULL. */
void wireup_root_free(struct wireup_root *root);

#endif
