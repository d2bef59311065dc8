/* A manager among simulated hosts and clients, in virtual time.
 *
 * Each host's part of a job runs for a seeded time and then succeeds or fails. It answers signals,
 * roll calls and the release as a daemon and a shell do, over links with seeded delays. */
#ifndef TESTS_SIM_MANAGER_RIG_H
#define TESTS_SIM_MANAGER_RIG_H

#include "runtime/manager/manager.h"
#include "runtime/overlay/channel_backend.h"
#include "runtime/plan/plan.h"

#define RIG_HOSTS_MAX 8
#define RIG_JOBS_MAX 64

struct rig;

/* A client with one job. */
struct rig_job {
    struct channel channel; /* the manager's end */
    struct rig *rig;
    struct client *client; /* NULL once it is killed */

    /* What its ranks do. */
    double run_s;
    unsigned failure_percent; /* for each host and attempt */
    bool ignores_signals;

    /* What happened. */
    int attempts;
    double started_at_s;   /* of the first attempt */
    bool attempt_is_whole; /* all of the last one's hosts have finished by themselves, with 0 */
    bool disturbed;        /* by a failure, a lost host or an order */
    bool cancelled;
    int endings;
    int status;
};

struct rig_host {
    uint32_t slots;
    bool dead;
    bool frozen; /* it answers nothing, but has not been given up */
};

struct rig {
    uint64_t random;
    double now_s;
    struct manager *manager;
    struct hostlist list;
    struct rig_host hosts[RIG_HOSTS_MAX];
    struct rig_job jobs[RIG_JOBS_MAX];
    int job_count;
    struct rig_job owner;

    const char *violation; /* the first promise that was broken, or NULL */
    bool finished;

    /* Private. */
    struct rig_world *worlds;
    struct rig_event *events;
    struct channel daemons;
    bool awake;
    double deadline_s;
};

/* Hosts are called h0, h1 and so on. */
struct rig *rig_new(uint64_t seed, const uint32_t *slots, int host_count);
void rig_free(struct rig *rig);

/* Submits `ranks` ranks for any free slots, from a client of its own. */
struct rig_job *rig_submit(struct rig *rig, uint32_t ranks, const struct job_settings *settings);

void rig_order(struct rig_job *job, enum job_order order, int number);
void rig_kill_client(struct rig_job *job);
void rig_kill_host(struct rig *rig, int host);

/* As `oob start` does when its command has ended. */
void rig_stop(struct rig *rig);

void rig_run(struct rig *rig, double seconds);

#endif
