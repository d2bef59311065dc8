/* The root's half of wireup.h. Each job has a `struct wireup_root`, which completes its fences. One
 * `struct wireup_instance` sees them all, and serves what passes between jobs: published names,
 * fences over several jobs, remote gets, events and queries.
 *
 * A job and all that it spawns are a family. No callback may free any of these objects. */
#ifndef RUNTIME_WIREUP_ROOT_H
#define RUNTIME_WIREUP_ROOT_H

#include "runtime/wireup/wireup.h"

struct wireup_instance;
struct wireup_root;

/* `standing` says that jobs of other families may come, as under `oob start`. */
struct wireup_instance *wireup_instance_new(struct ev_loop *loop, bool standing);

/* After its jobs. Accepts NULL. */
void wireup_instance_free(struct wireup_instance *instance);

/* ---- Spawning ---- */

/* A rank's request for a child job. */
struct wireup_spawn {
    uint32_t rank; /* of the parent */

    /* The parent's plan with the child's programs, each with its count in `ranks`, and with no
     * hosts, names or map. The manager may take it, and leave NULL here. */
    struct plan *plan;

    /* For each program, the hosts that it asks for, as -H takes them; empty for any. */
    struct strv hosts;
    uint32_t turn; /* the ranks that a host gets before the next; 0 for all its free slots */

    /* For the `struct wireup_settings` of the child. */
    void *lineage;
    size_t lineage_size;
};

/* Every request gets one of these two answers, which frees it, even when its parent has gone. */

/* Once the child's ranks have been started on every host. */
void wireup_spawn_started(struct wireup_spawn *spawn, const struct wireup_root *child);

/* The rank gets an error and the job goes on. The report, unless NULL, becomes a `notice`. */
void wireup_spawn_failed(struct wireup_spawn *spawn, const struct help_report *report);

/* ---- One job ---- */

/* The instance, the channel and the plan must outlive the root. */
struct wireup_root_settings {
    struct wireup_instance *instance;
    struct channel *channel;
    const struct plan *plan;
    unsigned char rank_key[WIREUP_KEY_SIZE]; /* as on its hosts */
    bool fault_tolerant;                     /* likewise */
    const struct wireup_spawn *spawned_by;   /* not yet answered, or NULL */

    /* A fence cannot complete, or a job that this one is connected to has failed. */
    wireup_failed *failed;

    /* To be shown while the job goes on, such as the ranks that a fence has long waited for. */
    void (*notice)(void *context, const struct help_report *report);

    void (*wired)(void *context); /* the first fence is complete */
    void (*spawn)(void *context, struct wireup_spawn *spawn);
    void *context;
};

/* Call before sending the job. */
struct wireup_root *wireup_root_new(const struct wireup_root_settings *settings);

/* Call once every host can start its ranks, with its daemon up and its files preloaded: until then,
 * waiting is no rank's fault. Ranks that the first fence then lacks for `stall_s` are named in a
 * `notice`. */
#define WIREUP_STALL_S 15.0
void wireup_root_start_clock(struct wireup_root *root, double stall_s);

/* For --timeout, just before the ranks are told to end: if a fence is stalled, asks who is missing
 * from it. The answer is a `notice`, which arrives ahead of the ranks' statuses. */
void wireup_root_name_missing(struct wireup_root *root);

/* One of the job's hosts is lost, and the job goes on. Of single ranks that die, the shells tell.
 */
void wireup_root_host_lost(struct wireup_root *root, uint32_t host);

/* The job is being ended, for a failure or a signal. Other families that are connected to its
 * family would wait for ever, so they fail too. */
void wireup_root_job_failed(struct wireup_root *root);

/* When the job has ended, and before its channel is closed. Accepts NULL. */
void wireup_root_free(struct wireup_root *root);

#endif
