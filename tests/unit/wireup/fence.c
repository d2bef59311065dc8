/* The fences, on simulated clusters of random shape. */
#include <string.h>
#include <sys/mman.h>

#include "tests/support/random.h"
#include "tests/support/unit.h"
#include "tests/unit/wireup/world.h"

#define JOBS 60
#define FENCES 3
#define ROUNDS 3

/* One fence of a job, as the test follows it. */
struct record {
    struct rankset ranks;
    uint32_t hosts; /* as bits */
    int arrivals[ROUNDS];
    int passed[WORLD_HOSTS_MAX];
    int entered[WORLD_RANKS_MAX];
    uint32_t serials[ROUNDS];
    unsigned char results[ROUNDS][WORLD_HOSTS_MAX];

    struct seat {
        struct record *record;
        int host;
    } seats[WORLD_HOSTS_MAX];
};

static struct world *random_world(uint64_t *random)
{
    char layout[WORLD_RANKS_MAX + 1] = "";
    uint64_t hosts = 0;
    uint64_t ranks = random_between(random, 2, WORLD_HOSTS_MAX);
    for (uint64_t rank = 0; rank < ranks; rank++) {
        bool is_new = hosts == 0 || random_percent(random, 60);
        layout[rank] = (char)('a' + (is_new ? hosts++ : random_between(random, 0, hosts - 1)));
    }
    return world_new(layout, (int)random_between(random, 1, 4), random_next(random));
}

static uint32_t random_rank(const struct world *world, uint64_t *random)
{
    return (uint32_t)random_between(random, 0, world->plan.map.size - 1);
}

/* Each host gives one byte: its number. */
static void on_released(void *context, const struct fence_result *result)
{
    const struct seat *seat = context;
    struct record *record = seat->record;
    REQUIRE(result && result->size == (size_t)__builtin_popcount(record->hosts));

    int round = record->passed[seat->host]++;
    CU_ASSERT_EQUAL(record->arrivals[round], (int)rankset_size(&record->ranks));
    if (record->serials[round] == 0) {
        record->serials[round] = result->serial;
        memcpy(record->results[round], result->data, result->size);
    }
    CU_ASSERT_EQUAL(result->serial, record->serials[round]);
    CU_ASSERT(memcmp(result->data, record->results[round], result->size) == 0);

    uint32_t givers = 0;
    for (size_t i = 0; i < result->size; i++)
        givers |= 1U << record->results[round][i];
    CU_ASSERT_EQUAL(givers, record->hosts);
}

/* False if the rank is no member, still waits, or has been through all rounds. */
static bool try_arriving(struct world *world, struct record *record, char name, uint32_t rank)
{
    int host = (int)rankmap_host(&world->plan.map, rank);
    int round = record->entered[rank];
    if (!rankset_holds(&record->ranks, rank) || round > record->passed[host] || round == ROUNDS)
        return false;

    record->entered[rank]++;
    record->arrivals[round]++;
    record->seats[host] = (struct seat){record, host};
    struct fence *fence =
        fences_find(world->jobs[host]->fences, (char[]){name, '\0'}, &record->ranks);
    if (fence_arrive(fence, rank))
        fence_contribute(fence, &(unsigned char){host}, 1, on_released, &record->seats[host]);
    return true;
}

static void choose_members(const struct world *world, struct record *record, uint64_t *random)
{
    unsigned percent = (unsigned)random_between(random, 0, 2) * 50;
    uint32_t certain = random_rank(world, random);
    for (uint32_t rank = 0; rank < world->plan.map.size; rank++) {
        if (rank == certain || random_percent(random, percent)) {
            rankset_add(&record->ranks, rank, 1);
            record->hosts |= 1U << rankmap_host(&world->plan.map, rank);
        }
    }
}

static void run_fences(struct world *world, struct record *records, uint64_t *random)
{
    uint32_t arrivals = 0;
    for (int i = 0; i < FENCES; i++) {
        choose_members(world, &records[i], random);
        arrivals += ROUNDS * rankset_size(&records[i].ranks);
    }

    for (int step = 0; arrivals > 0; step++) {
        REQUIRE(step < 1000000);
        uint64_t which = random_between(random, 0, FENCES - 1);
        arrivals -=
            try_arriving(world, &records[which], (char)('x' + which), random_rank(world, random));
        if (random_percent(random, 50))
            cluster_step(world->cluster);
        if (random_percent(random, 5))
            fences_announce(world_job(world, random_rank(world, random))->fences);
    }
    world_settle(world);
}

TEST(overlapping_fences_release_each_member_once_with_the_same_data)
{
    uint64_t random = unit_seed();
    for (int job = 0; job < JOBS; job++) {
        struct world *world = random_world(&random);
        struct record records[FENCES] = {0};
        run_fences(world, records, &random);

        uint64_t serials = 0;
        for (struct record *record = records; record < records + FENCES; record++) {
            for (uint32_t host = 0; host < world->plan.names.count; host++)
                CU_ASSERT_EQUAL(record->passed[host], (record->hosts >> host & 1) * ROUNDS);
            for (int round = 0; round < ROUNDS; round++)
                serials |= 1ULL << record->serials[round];
            rankset_clear(&record->ranks);
        }
        CU_ASSERT_EQUAL(__builtin_popcountll(serials), FENCES * ROUNDS);
        CU_ASSERT_EQUAL(world->times_wired, 1);

        /* Nothing is left stalled, and nobody is missed. */
        wireup_root_name_missing(world->root);
        for (uint32_t rank = 0; rank < world->plan.map.size; rank++)
            world_exit(world, rank);
        world_settle(world);
        CU_ASSERT(world->notices == 0 && world->status == 0);
        world_free(world);
    }
}

static void arrive_with(struct world *world, uint32_t rank, const void *data, size_t size)
{
    struct fence *fence = fences_find(world_job(world, rank)->fences, "all", NULL);
    if (fence_arrive(fence, rank))
        fence_contribute(fence, data, size, NULL, NULL);
}

static void arrive(struct world *world, uint32_t rank)
{
    arrive_with(world, rank, NULL, 0);
}

TEST(one_waiting_rank_anywhere_misses_one_that_has_left_anywhere)
{
    uint64_t random = unit_seed();
    for (int job = 0; job < JOBS; job++) {
        struct world *world = random_world(&random);
        uint32_t size = world->plan.map.size;
        uint32_t waiter = random_rank(world, &random);
        uint32_t leaver = (waiter + (uint32_t)random_between(&random, 1, size - 1)) % size;

        for (int turn = job % 2; turn < job % 2 + 2; turn++) {
            CU_ASSERT_EQUAL(world->status, 0);
            if (turn % 2)
                arrive(world, waiter);
            else
                world_exit(world, leaver);
            world_settle(world);
        }

        REQUIRE(world->status == 1 && strstr(world->failure, "ended before MPI_Init"));
        CU_ASSERT_EQUAL(strtoul(world->failure + strlen("rank "), NULL, 10), leaver);
        world_free(world);
    }
}

TEST(a_census_names_just_the_missing_ranks)
{
    struct world *world = world_new("aabbccd", 2, unit_seed());
    for (uint32_t rank = 0; rank < 7; rank++)
        arrive(world, rank);
    world_settle(world);

    for (uint32_t rank = 0; rank < 7; rank++)
        if (rank != 1 && rank != 4 && rank != 5)
            arrive(world, rank);
    world_settle(world);
    wireup_root_name_missing(world->root);
    world_settle(world);

    REQUIRE(world->notices == 1);
    CU_ASSERT(strstr(world->notice, "for ranks 1,4-5 on a,c\n") != NULL);
    CU_ASSERT_EQUAL(world->status, 0);
    world_free(world);
}

TEST(a_fence_that_lost_a_host_fails_the_job_and_releases_nobody)
{
    struct world *world = world_new("abcd", 4, unit_seed());
    cluster_kill(world->cluster, 3);
    for (uint32_t rank = 0; rank < 3; rank++)
        arrive(world, rank);
    world_settle(world);

    REQUIRE(world->status == 125);
    CU_ASSERT(strstr(world->failure, "1 of its hosts") != NULL);
    CU_ASSERT_EQUAL(world->times_wired, 0);
    world_free(world);
}

TEST(a_fence_past_the_limit_fails_the_job_with_its_size_and_is_not_copied)
{
    void *unreadable = mmap(NULL, MESSAGE_DATA_MAX, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    struct world *world = world_new("abc", 1, unit_seed());
    REQUIRE(unreadable != MAP_FAILED);

    /* The hosts form a chain, and the one in the middle passes the limit by a byte. */
    arrive_with(world, 2, "c", 1);
    world_settle(world);
    arrive_with(world, 1, unreadable, MESSAGE_DATA_MAX);
    arrive_with(world, 0, "aa", 2);
    world_settle(world);

    REQUIRE(world->status == 125);
    CU_ASSERT(strstr(world->failure, "put 1073741827 bytes into one fence of 3 hosts") != NULL);
    CU_ASSERT_EQUAL(world->times_wired, 0);
    world_free(world);
    munmap(unreadable, MESSAGE_DATA_MAX);
}
