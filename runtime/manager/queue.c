#include "runtime/manager/queue.h"

#include <utlist.h>

#include "runtime/manager/job.h"

/* So that a pass costs little, however long the queue. */
#define WAITING_SEEN_MAX 64

static void reserve_if_starving(struct job *job)
{
    if (job->overtaken >= OVERTAKES_MAX)
        resources_reserve(&job->manager->resources, &job->wish.candidates);
}

void queue_step(struct manager *manager)
{
    struct job *waiting[WAITING_SEEN_MAX];
    size_t waiting_count = 0;
    struct job *job;
    struct job *next;

    manager->queue_changed = false;
    DL_FOREACH_SAFE (manager->queue, job, next) {
        if ((manager->resources.free == 0 && job->wish.slots_per_rank > 0) ||
            waiting_count == WAITING_SEEN_MAX)
            break;
        if (job->suspended || job->ending.state != ENDING_RUNNING)
            continue;

        if (!job_try_start(job)) {
            waiting[waiting_count++] = job;
            reserve_if_starving(job);
            continue;
        }
        for (size_t i = 0; i < waiting_count; i++) {
            waiting[i]->overtaken++;
            reserve_if_starving(waiting[i]);
        }
    }
    resources_end_reservations(&manager->resources);
}
