/* What the manager's files share. Calls go down this list: manager.c, requests.c, queue.c, job.c,
 * spawn.c, world.c, attempt.c. */
#ifndef RUNTIME_MANAGER_STATE_H
#define RUNTIME_MANAGER_STATE_H

#include "runtime/manager/ending.h"
#include "runtime/manager/failure_summary.h"
#include "runtime/manager/manager.h"
#include "runtime/manager/resources.h"
#include "runtime/util/table.h"
#include "runtime/wireup/root.h"

/* A client's forwarded variables, which all its jobs share. */
struct environment {
    unsigned references;
    json_int_t name; /* under which daemons keep it, or 0 if they do not */
    struct bytes packed;
    bool *known; /* by host: a job has ended there that brought it along */
};

struct client {
    struct client *prev, *next;
    struct manager *manager;
    struct channel *channel;
    void *connection;
    pid_t process;
    bool is_owner;
    struct environment *environment;
    struct job *jobs;  /* by number */
    json_int_t survey; /* the request that it waits for, or 0 */
};

/* A client's question to the hosts of one world. */
struct question {
    struct question *next;
    json_int_t request;
    struct client *client;
    const char *what;
    double round_ends_s;

    /* Of a round in which each host sends its own part. */
    bool *heard; /* by host; NULL before the first */
    bool host_is_working;
    char *lines;
    size_t size;
};

/* Ranks that share MPI_COMM_WORLD and a channel: an attempt at a job, or what that has spawned. */
struct world {
    struct world *prev, *next;
    struct job *job;
    struct plan *plan; /* an attempt's is the job's */
    struct allocation allocation;
    uint32_t first_rank;
    struct channel *channel;
    struct channel *relay; /* to the client; NULL once that has gone */
    struct wireup_root *wireup;
    struct wireup_spawn *spawn; /* that awaits its start */
    struct question *questions;

    uint32_t lost_hosts;
    int streams_done;
    bool spawned;
    bool discarded; /* its spawn has failed, so how its ranks end is of no account */
    bool roll_called;
    bool released;
    bool clean;
};

/* A request to spawn, until the next step. */
struct pending_spawn {
    struct pending_spawn *next;
    struct wireup_spawn *spawn;
    int parent_host;
};

struct job {
    struct job *prev, *next;           /* in the queue, or among those that run */
    struct job *busy_prev, *busy_next; /* among those that the next step looks at */
    UT_hash_handle hh;                 /* in its client's */
    struct manager *manager;
    struct client *client; /* NULL once that has gone */
    json_int_t number;
    json_int_t id;

    struct job_settings settings;
    struct job_wish wish;
    struct plan *plan;
    struct environment *environment;
    char *pmix_library;

    bool running;
    bool busy;
    bool suspended;
    bool cancelled; /* by its user, so it is not started again */
    unsigned overtaken;
    int restarts;
    struct strv warned; /* topics */

    /* Of the attempt at hand. */
    json_int_t family;
    struct world *worlds;
    struct pending_spawn *spawns;
    uint32_t next_rank;
    struct ending ending;
    struct failure_summary *failures;
    double news_at_s; /* when to name the hosts that were lost, or 0 */
    bool host_lost;
    bool start_failed;
    bool reprieved;
};

/* A plain oobrun's job has its hosts whatever becomes of them, so a loss waits for it to start. */
struct early_loss {
    struct early_loss *next;
    int daemon;
    struct loss loss; /* its texts are its own */
};

struct manager {
    struct manager_settings settings;
    struct resources resources;
    int *hosts_by_daemon;
    struct wireup_instance *wireup;
    json_int_t last_serial; /* for families, environments and questions */

    struct client *clients;
    struct client *owner;
    struct job *queue;
    struct job *running;
    struct job *busy;
    bool queue_changed;

    bool ready;
    struct failure_summary *news; /* hosts that are lost, for the owner */
    double news_at_s;
    uint32_t lost_count;
    bool told_of_room;
    bool awaits_job;
    struct early_loss *early_losses;

    bool cancelled;
    bool hurried;
    bool finished;
    double quiet_s;       /* stop once no client has been there for so long; negative: never */
    double alone_since_s; /* when the last one left */
};

static inline double manager_now(const struct manager *manager)
{
    return manager->settings.transport->now(manager->settings.context);
}

/* Of two deadlines, where 0 is none. */
static inline double manager_sooner(double one_s, double other_s)
{
    return one_s > 0 && (other_s == 0 || one_s < other_s) ? one_s : other_s;
}

static inline void manager_wake(const struct manager *manager)
{
    manager->settings.transport->wake(manager->settings.context);
}

#endif
