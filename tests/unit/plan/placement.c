/* Placement and the rank map, by example and against a model that deals one rank at a time. */
#include <string.h>

#include "runtime/plan/placement.h"
#include "runtime/util/memory.h"
#include "tests/support/random.h"
#include "tests/unit/plan/fixture.h"

#define MODEL_HOSTS 6
#define MODEL_APPS 12
#define MODEL_APP_RANKS 40

TEST(ranks_fill_slots_then_wrap)
{
    expect_hosts("-H a:2,b x", NULL, "a a b");
    expect_hosts("-H a:2,b -n 7 x", NULL, "a a b a a b a");
    expect_hosts("-H a:0,b -n 2 x", NULL, "b b");
    expect_hosts("-H a -H b x", NULL, "a b");
}

TEST(ranks_a_host_replace_slots)
{
    expect_hosts("-H a:4,b -N 2 x", NULL, "a a b b");
    expect_hosts("-hosts a,b -ppn 2 -n 5 x", NULL, "a a b b a");
    expect_hosts("-H a,b --map-by ppr:2:node x", NULL, "a a b b");
    expect_hosts("-H a:4,b:4 --pernode x", NULL, "a b");
}

TEST(by_node_deals_one_at_a_time)
{
    expect_hosts("-H a:3,b,c:2 --map-by node x", NULL, "a b c a c a");
    expect_hosts("-H a,b --map-by node -N 2 -n 5 x", NULL, "a b a b a");
    expect_hosts("-H a:2,b:2 --map-by node --byslot x", NULL, "a a b b");
}

TEST(programs_go_on_where_the_last_stopped)
{
    expect_hosts("-H a:2,b:2 -n 1 x : -n 4 y", NULL, "a a b b a");
    expect_hosts("-H a:4,b:4 --map-by node -n 1 x : -n 2 y", NULL, "a b a");
    expect_hosts("-H b -n 1 x : -H a,b:2 -n 2 y : -n 1 z", NULL, "b a b b");
}

TEST(limits_are_kept)
{
    expect_hosts("-H a:2,b --nooversubscribe -n 3 x", NULL, "a a b");
    expect_hosts("-H a --nooversubscribe --oversubscribe -n 2 x", NULL, "a a");
    expect_refusal("-H a:2,b --nooversubscribe -n 4 x", NULL, "too-few-slots", "room for 3");
    expect_refusal("-H a:2 --map-by :NOOVERSUBSCRIBE -n 2 x : -n 1 y", NULL, "too-few-slots",
                   "y needs 1");
    expect_refusal("-H a:0 x", NULL, "host-list-empty", "--host");
}

TEST(the_largest_job_is_a_small_message)
{
    struct launch launch = launch_make("-H n[000001-262144]:64 x", NULL);
    size_t size;

    REQUIRE(launch.plan);
    free(plan_encode(launch.plan, &size));
    CU_ASSERT(size < 200 + strlen(launch.plan->apps[0].folder));

    const struct rankmap *map = &launch.plan->map;

    CU_ASSERT_EQUAL(map->size, RANKS_MAX);
    CU_ASSERT_EQUAL(rankmap_host(map, RANKS_MAX - 1), HOSTS_MAX - 1);
    CU_ASSERT_EQUAL(rankmap_local_rank(map, RANKS_MAX - 1), 63);
    launch_clear(&launch);
}

TEST(wrapping_round_unequal_hosts_adds_no_runs)
{
    struct launch launch = launch_make("-H a:1,b:2,c:3 -n 16777216 x", NULL);

    REQUIRE(launch.plan);
    CU_ASSERT_EQUAL(launch.plan->map.stage_count, 1);
    CU_ASSERT_EQUAL(launch.plan->map.stages[0].run_count, 3);
    CU_ASSERT_EQUAL(rankmap_local_size(&launch.plan->map, 1), 2 * (RANKS_MAX / 6) + 2);
    launch_clear(&launch);
}

TEST(thousands_of_programs_each_take_the_next_slot)
{
    enum {
        PROGRAMS = 2000
    };
    char *line;
    size_t size;
    FILE *stream = memory_check(open_memstream(&line, &size));

    fprintf(stream, "-H n[1-%d]", PROGRAMS);
    for (int i = 0; i < PROGRAMS; i++)
        fputs(i ? " : -n 1 x" : " -n 1 x", stream);
    memory_close(stream);

    struct launch launch = launch_make(line, NULL);

    REQUIRE(launch.plan && launch.plan->map.size == PROGRAMS);
    for (uint32_t rank = 0; rank < PROGRAMS; rank++)
        REQUIRE(rankmap_host(&launch.plan->map, rank) == rank);
    launch_clear(&launch);
    free(line);
}

struct model {
    bool by_node;
    uint32_t placed[MODEL_HOSTS];
    uint32_t size;
    struct {
        char host;
        uint32_t app;
        uint32_t local_rank;
    } ranks[MODEL_APPS * MODEL_APP_RANKS];
};

/* The first host of those that have had the fewest whole rounds, free slots first if by node. */
static const struct host *model_choose(const struct model *model, const struct hostlist *list,
                                       const struct placement *placement)
{
    const struct host *best = NULL;
    uint32_t best_cost = UINT32_MAX;

    for (uint32_t i = 0; i < list->count; i++) {
        const struct host *host = &list->hosts[i];
        uint32_t placed = model->placed[host->name[0] - 'a'];
        uint32_t slots = placement->ranks_per_host ? placement->ranks_per_host : host->slots;

        if (host->slots == 0 || (host->max_slots && placed >= host->max_slots))
            continue;

        uint32_t cost = model->by_node ? placed + (placed >= slots ? 1000 : 0) : placed / slots;

        if (cost < best_cost) {
            best = host;
            best_cost = cost;
        }
    }
    return best;
}

static bool model_add(struct model *model, const struct hostlist *list,
                      const struct placement *placement)
{
    for (uint32_t i = 0; i < placement->ranks; i++) {
        const struct host *host = model_choose(model, list, placement);

        if (!host)
            return false;
        model->ranks[model->size].host = host->name[0];
        model->ranks[model->size].app = placement->app;
        model->ranks[model->size++].local_rank = model->placed[host->name[0] - 'a']++;
    }
    return true;
}

static void expect_model(const struct plan *plan, const struct model *model)
{
    uint32_t hosts_seen = 0;

    REQUIRE(plan->map.size == model->size);
    for (uint32_t rank = 0; rank < model->size; rank++) {
        uint32_t host = rankmap_host(&plan->map, rank);
        uint32_t count;
        uint32_t *ranks = rankmap_ranks(&plan->map, host, &count);

        REQUIRE(host <= hosts_seen && plan->hosts.hosts[host].name[0] == model->ranks[rank].host);
        REQUIRE(count == model->placed[model->ranks[rank].host - 'a']);
        REQUIRE(count == rankmap_local_size(&plan->map, host));
        REQUIRE(count == plan->hosts.hosts[host].placed);
        REQUIRE(ranks[model->ranks[rank].local_rank] == rank);
        REQUIRE(rankmap_local_rank(&plan->map, rank) == model->ranks[rank].local_rank);
        REQUIRE(rankmap_app(&plan->map, rank) == model->ranks[rank].app);
        hosts_seen += host == hosts_seen;
        free(ranks);
    }
    REQUIRE(hosts_seen == plan->hosts.count);
}

static struct hostlist random_hosts(uint64_t *random)
{
    struct hostlist list = {0};

    for (uint64_t i = random_between(random, 1, MODEL_HOSTS); i > 0; i--) {
        char name[2] = {(char)('a' + random_between(random, 0, MODEL_HOSTS - 1))};
        struct host host = {.name = name, .slots = (uint32_t)random_between(random, 0, 4)};

        if (random_percent(random, 40))
            host.max_slots = host.slots + (uint32_t)random_between(random, 0, 9);
        if (hostlist_find(&list, name) == HOST_NONE)
            hostlist_append(&list, &host);
    }
    return list;
}

static void try_random_job(uint64_t *random)
{
    struct plan *plan = memory_new(1, sizeof *plan);
    struct model model = {.by_node = random_percent(random, 50)};
    enum spread spread = model.by_node ? SPREAD_BY_NODE : SPREAD_BY_SLOT;
    struct placer placer = {
        .plan = plan,
        .request = &(struct plan_request){.map_spread = spread, .rank_spread = spread}};
    struct hostlist lists[] = {random_hosts(random), random_hosts(random), random_hosts(random)};
    bool fits = true;

    plan->apps = memory_new(MODEL_APPS, sizeof *plan->apps);
    while (fits && plan->app_count < MODEL_APPS) {
        struct hostlist *list = &lists[random_between(random, 0, 2)];
        struct help_report *error = NULL;
        struct placement placement = {.app = plan->app_count++};

        placement.ranks =
            (uint32_t)random_between(random, 1, random_percent(random, 30) ? MODEL_APP_RANKS : 5);
        if (random_percent(random, 20))
            placement.ranks_per_host = (uint32_t)random_between(random, 1, 5);
        strv_add(&plan->apps[placement.app].arguments, "x");

        fits = model_add(&model, list, &placement);
        REQUIRE(placer_add(&placer, list, &placement, &error) == fits);
        if (fits)
            expect_model(plan, &model);
        else
            help_report_free(error);
    }
    placer_clear(&placer);
    for (size_t i = 0; i < sizeof lists / sizeof *lists; i++)
        hostlist_clear(&lists[i]);
    plan_free(plan);
}

TEST(the_map_agrees_with_dealing_one_rank_at_a_time)
{
    uint64_t random = unit_seed();

    for (int trial = 0; trial < 2000; trial++)
        try_random_job(&random);
}
