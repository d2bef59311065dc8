#include <string.h>

#include "tests/support/random.h"
#include "tests/unit/plan/fixture.h"

static struct launch varied_launch(void)
{
    struct launch launch =
        launch_make("-H n[8-11]:2,m[098-100],u@m101,r9-ib,r10-ib,a --bind-to core:2 --rank-env "
                    "-genv G \377 -wdir /w -path /p -n 20 x one : -envnone -env E 1 -H a,n9 y",
                    VARIABLES("KEPT=a b"));

    REQUIRE(launch.plan);
    return launch;
}

TEST(a_plan_survives_the_trip)
{
    struct launch launch = varied_launch();
    size_t size;
    void *bytes = plan_encode(launch.plan, &size);
    struct plan *copy = plan_decode(bytes, size);
    char name[HOST_NAME_SIZE];

    REQUIRE(copy && copy->names.count == 11 && copy->map.size == 22 && copy->app_count == 2);
    for (uint32_t i = 0; i < copy->names.count; i++)
        expect_text(hostnames_get(&copy->names, i, name), launch.plan->hosts.hosts[i].name);
    for (uint32_t rank = 0; rank < copy->map.size; rank++)
        CU_ASSERT_EQUAL(rankmap_host(&copy->map, rank), rankmap_host(&launch.plan->map, rank));

    expect_text(copy->apps[0].arguments.items[1], "one");
    expect_text(copy->apps[0].folder, "/w");
    expect_text(copy->apps[0].path, "/p");
    expect_text(copy->apps[1].path, NULL);
    expect_text(copy->apps[1].environment.items[0], "E=1");
    expect_text(copy->environment.items[0], "G=\377");
    expect_text(copy->forwarded.items[0], "KEPT=a b");
    CU_ASSERT(copy->apps[0].folder_given && !copy->apps[1].folder_given);
    CU_ASSERT(copy->apps[0].forward_environment && !copy->apps[1].forward_environment);
    CU_ASSERT(copy->apps[1].first_rank == 20 && copy->apps[1].ranks == 2);
    CU_ASSERT(copy->binding.bind_to == LEVEL_CORE && copy->binding.bind_count == 2);
    CU_ASSERT(copy->rank_variables);

    plan_free(copy);
    free(bytes);
    launch_clear(&launch);
}

TEST(damaged_bytes_give_no_plan_or_a_valid_one)
{
    struct launch launch = varied_launch();
    uint64_t random = unit_seed();
    size_t size;
    unsigned char *bytes = plan_encode(launch.plan, &size);

    REQUIRE(size > 0);
    for (size_t cut = 0; cut < size; cut++)
        CU_ASSERT_PTR_NULL(plan_decode(bytes, cut));

    for (int trial = 0; trial < 5000; trial++) {
        size_t at = random_between(&random, 0, size - 1);
        unsigned char flip = (unsigned char)(1U << random_between(&random, 0, 7));

        bytes[at] ^= flip;

        struct plan *plan = plan_decode(bytes, size);
        char name[HOST_NAME_SIZE];
        uint32_t ranks = 0;

        for (uint32_t host = 0; plan && host < plan->names.count; host++) {
            REQUIRE(host_word_is_safe(hostnames_get(&plan->names, host, name)));
            ranks += rankmap_local_size(&plan->map, host);
        }
        REQUIRE(!plan || ranks == plan->map.size);
        plan_free(plan);
        bytes[at] ^= flip;
    }

    free(bytes);
    launch_clear(&launch);
}
