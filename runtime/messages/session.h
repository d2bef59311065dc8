/* What a client and the root say to each other, as CHANNEL_PEER. Each kind is shown with its head.
 * {job} is the number that the client gave the job when it submitted it. */
#ifndef RUNTIME_MESSAGES_SESSION_H
#define RUNTIME_MESSAGES_SESSION_H

#include "runtime/hosts/hostlist.h"
#include "runtime/messages/job.h"

/* From any client. */
#define MESSAGE_HELLO "session.hello" /* asks for MESSAGE_WELCOME */
#define MESSAGE_ENVIRONMENT \
    "session.share"                     /* {many}; the data is the environment of all its jobs */
#define MESSAGE_SUBMIT "session.submit" /* a job_start with {job} and a job_wish */
#define MESSAGE_ORDER "session.order"   /* {job, order, number}; the data is a report, or none */
#define MESSAGE_LIST "session.list"     /* asks for MESSAGE_JOBS */
#define MESSAGE_ASK "session.ask"       /* {id or job, what}: asks for MESSAGE_FINDINGS */

/* From the client that started the instance. */
#define MESSAGE_BEGIN "session.begin" /* any first message has the root start the daemons */
#define MESSAGE_STOP                                                             \
    "session.stop" /* {quiet}: once no client has been there for so many seconds \
                    */
#define MESSAGE_CANCEL "session.cancel" /* {number}: end every job with that signal */

/* From the root. */
#define MESSAGE_WELCOME \
    "session.welcome"                   /* {version, hosts, options}; the data is its environment */
#define MESSAGE_REPORT "session.report" /* {job, ranks, last}; the data is its text */
#define MESSAGE_PHASE "session.phase"   /* {job, phase} */
#define MESSAGE_ENDING "session.ending" /* {job, grace, cancelled}: KILL comes after `grace` */
#define MESSAGE_ENDED "session.ended"   /* {job, status, host_lost, hosts} */
#define MESSAGE_JOBS "session.jobs"     /* {jobs}, as `oob jobs --json` has them */
#define MESSAGE_FINDINGS "session.findings" /* {more}; the data is that of a world's gather */

/* From the root, to the client that started the instance. */
#define MESSAGE_NEWS "session.news"     /* the data is a report that concerns no one job */
#define MESSAGE_GROWTH "session.growth" /* {joined, hosts} */
#define MESSAGE_READY "session.ready"   /* {lost}: every daemon has joined or is lost */
#define MESSAGE_STOPPED \
    "session.stopped" /* {counters, or none if it never began}: every daemon has exited */

/* From the root, on the channel of one world: a job's attempt, or one that it has spawned. */
#define MESSAGE_WORLD "session.world" /* {job, first_rank}; the data is its plan, as placed */
#define MESSAGE_HOST_LOST "session.host-lost" /* {host} */

enum job_order {
    ORDER_SIGNAL,    /* pass signal `number` on */
    ORDER_INTERRUPT, /* Ctrl-C on a terminal, which ends the job only if it ends a rank */
    ORDER_TERMINATE, /* the client got signal `number`, or KILL stands for a second one */
    ORDER_TIME_OUT,  /* with a report */
    ORDER_FAIL,      /* end with status `number`, and perhaps a report */
    ORDER_GIVE_UP,   /* wait no longer for the hosts or their output */
    ORDERS
};

/* Each is reached when it holds on every host. They overlap, as the start is pipelined. */
enum job_phase {
    PHASE_PLAN,     /* options read, ranks placed */
    PHASE_DAEMONS,  /* every daemon has joined */
    PHASE_SPAWN,    /* every rank is started, after any preloading */
    PHASE_WIREUP,   /* the first fence is complete */
    PHASE_RUN,      /* every rank has ended */
    PHASE_SHUTDOWN, /* every daemon has exited */
    PHASES
};

/* How far the manager may depart from the hosts of a plan. */
enum job_freedom {
    FREEDOM_NONE,  /* those very hosts */
    FREEDOM_HOSTS, /* any with room, so long as the same ranks share a host */
    FREEDOM_SLOTS, /* any free slots */
    FREEDOMS
};

/* Hosts, by their numbers in the instance's list. All zeros is the empty set. */
struct host_set {
    struct span *spans;
    size_t count;
};

void host_set_add(struct host_set *set, int host);
bool host_set_holds(const struct host_set *set, int host);
void host_set_clear(struct host_set *set);
json_t *host_set_pack(const struct host_set *set);

/* False unless all are below `limit`, and they are no more than that. */
bool host_set_unpack(struct host_set *set, json_t *packed, uint32_t limit);

/* Where a job would like to run. */
struct job_wish {
    struct host_set candidates; /* in order of preference */
    struct host_set spares;     /* only to take a lost host's place */
    struct host_set avoided;    /* only if it could not run without them */
    enum job_freedom freedom;
    int slots_per_rank; /* may be 0 with FREEDOM_NONE */
    bool oversubscribe;
};

/* A new object, for job_start_send(); and back, for job_wish_clear() whatever the result. */
json_t *job_wish_pack(const struct job_wish *wish);
bool job_wish_unpack(struct job_wish *wish, json_t *head, uint32_t host_count);
void job_wish_clear(struct job_wish *wish);

/* One of an instance's hosts, for the array in MESSAGE_WELCOME; and that whole array back. */
json_t *host_pack(const struct host *host);
bool hostlist_unpack(struct hostlist *list, json_t *packed);

#endif
