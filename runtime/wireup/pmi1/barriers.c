#include "runtime/wireup/pmi1/barriers.h"

#include <stdlib.h>

#include <utlist.h>

#include "runtime/util/memory.h"

/* One use of a barrier. */
struct round {
    struct barriers *barriers;
    struct fence *fence;
    bool whole_job;
    bool contributed;
    bool tagged;
    long tag;
    uint32_t *ranks; /* those of this host that wait in it */
    size_t count;
    struct round *prev, *next;
};

struct barriers {
    struct pmi_job *job;
    struct store *store;
    barrier_passed *passed;
    void *context;
    struct round *rounds;
};

static void free_round(struct round *round)
{
    DL_DELETE(round->barriers->rounds, round);
    free(round->ranks);
    free(round);
}

static void on_released(void *context, const struct fence_result *result)
{
    if (!result)
        return; /* barriers_free() has taken the round */

    struct round *round = context;
    const struct barriers *barriers = round->barriers;
    store_merge(barriers->store, result->data, result->size);
    for (size_t i = 0; i < round->count; i++)
        barriers->passed(barriers->context, round->ranks[i], round->tagged ? &round->tag : NULL);
    free_round(round);
}

static struct round *open_round(struct barriers *barriers, struct fence *fence, const long *tag)
{
    struct round *round;
    DL_FOREACH (barriers->rounds, round) {
        if (round->fence == fence && !round->contributed)
            return round;
    }

    round = memory_new(1, sizeof *round);
    *round = (struct round){
        .barriers = barriers, .fence = fence, .tagged = tag != NULL, .tag = tag ? *tag : 0};
    DL_APPEND(barriers->rounds, round);
    return round;
}

static void contribute(struct round *round)
{
    const struct barriers *barriers = round->barriers;
    size_t size;
    const void *news = store_news(barriers->store, &size);
    round->contributed = true;
    fence_contribute(round->fence, news, size, on_released, round);

    /* What went to some hosts only is still news to the rest. */
    if (round->whole_job)
        store_forget_news(barriers->store);
}

bool barriers_enter(struct barriers *barriers, uint32_t rank, const struct rankset *members,
                    const long *tag)
{
    char *name = tag ? memory_format("pmi1 %ld", *tag) : memory_copy("pmi1");
    struct fence *fence = fences_find(barriers->job->fences, name, members);
    free(name);
    if (!fence_awaits(fence, rank))
        return false;

    struct round *round = open_round(barriers, fence, tag);
    round->whole_job = rankset_size(members) == barriers->job->settings.plan->map.size;
    round->ranks = memory_grow(round->ranks, round->count, sizeof *round->ranks);
    round->ranks[round->count++] = rank;

    pmi_job_rank_reached(barriers->job, rank, RANK_CONNECTED);
    if (fence_arrive(fence, rank))
        contribute(round);
    return true;
}

void barriers_review(struct barriers *barriers)
{
    struct round *round;
    DL_FOREACH (barriers->rounds, round) {
        if (!round->contributed && fence_is_full(round->fence))
            contribute(round);
    }
}

struct barriers *barriers_new(struct pmi_job *job, struct store *store, barrier_passed *passed,
                              void *context)
{
    struct barriers *barriers = memory_new(1, sizeof *barriers);
    *barriers = (struct barriers){.job = job, .store = store, .passed = passed, .context = context};
    return barriers;
}

void barriers_free(struct barriers *barriers)
{
    struct round *round;
    struct round *next;
    DL_FOREACH_SAFE (barriers->rounds, round, next)
        free_round(round);
    free(barriers);
}
