/* An instance's hosts, which of their slots are free, and the choice of slots for a job. */
#ifndef RUNTIME_MANAGER_RESOURCES_H
#define RUNTIME_MANAGER_RESOURCES_H

#include "runtime/messages/session.h"
#include "runtime/plan/plan.h"

#define DAEMON_NONE (-1)

/* The ranks that a daemon is taken to have descriptors for, until it has said. */
#define RANKS_ASSUMED 16

struct resource {
    int daemon; /* its number on the overlay, or DAEMON_NONE until one is started */
    bool lost;
    bool starting; /* and so takes no job yet */
    uint32_t free;
    uint32_t ranks;      /* that hold slots here */
    uint32_t ranks_max;  /* that its daemon has descriptors for */
    bool *taken;         /* by slot; NULL until one is */
    uint64_t gpus_taken; /* a bit for each */
    uint64_t reserved; /* equal to `reservation` while it is kept for a job that has waited long */
    uint32_t position; /* while a job is placed: its place in that allocation, from 1; else 0 */
};

struct resources {
    struct hostlist list;
    struct resource *hosts; /* in the same order */
    uint64_t free;          /* slots, on hosts that are not lost */
    uint64_t reservation;
    bool shares_gpus; /* false for a lone job, whose hosts deal out all that they have */
};

struct allotment {
    int host;
    uint32_t ranks;
    uint32_t slot_count;
    uint32_t *slots; /* once they are taken */
    uint64_t gpus;   /* likewise, a bit for each */
};

/* By the job's own host numbers. All zeros is none. */
struct allocation {
    struct allotment *hosts;
    uint32_t count;
    bool dealt; /* the plan's map does not hold for it yet */
};

void resources_init(struct resources *resources, const struct hostlist *list);
void resources_clear(struct resources *resources);
void resources_lose(struct resources *resources, int host);

enum occupancy {
    AS_IT_IS,
    AS_IF_IDLE /* to learn whether a job can ever run */
};

/* Chooses hosts for the plan, without taking their slots. False, with none, if it does not fit. */
bool resources_fit(struct resources *resources, struct plan *plan, const struct job_wish *wish,
                   enum occupancy occupancy, struct allocation *allocation);

/* Takes the slots, and rewrites the plan's names and map to say where its ranks now are. */
void resources_take(struct resources *resources, struct plan *plan, struct allocation *allocation);

/* Where one program of a spawned job goes. Its ranks go round the hosts in their order. */
struct spawn_hosts {
    struct host_set set;
    uint32_t *counts; /* what each gets in its turn, free or not; NULL to use free slots first */
    uint32_t turn;    /* unless 0, the most that a host gets in its turn */
};

/* Places a spawned job at once, and takes its slots. `hosts` has an entry for each of the plan's
 * programs, and the plan has no map yet. False if some program has no host that can take it. */
bool resources_take_now(struct resources *resources, struct plan *plan,
                        const struct spawn_hosts *hosts, struct allocation *allocation);

/* Frees the allocation, and the slots that it has taken. */
void resources_release(struct resources *resources, struct allocation *allocation);

/* Until the next resources_end_reservations(), no job fits on these hosts. */
void resources_reserve(struct resources *resources, const struct host_set *hosts);
void resources_end_reservations(struct resources *resources);

/* The slots of those among the hosts that are not lost. */
uint64_t resources_capacity(const struct resources *resources, const struct host_set *hosts);

#endif
