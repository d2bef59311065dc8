/* PMI_process_mapping, against a reader that follows Flux RFC 13. */
#include <string.h>

#include "runtime/wireup/pmi1/mapping.h"
#include "tests/support/random.h"
#include "tests/support/unit.h"

static void expect_true_to(const struct rankmap *map, const char *text)
{
    const char *first_run = text + strlen("(vector");
    char *at = (char *)first_run;

    for (uint32_t rank = 0; rank < map->size;) {
        REQUIRE(strncmp(at, ",(", 2) == 0);
        unsigned long first_host = strtoul(at + 2, &at, 10);
        unsigned long hosts = strtoul(at + 1, &at, 10);
        unsigned long each = strtoul(at + 1, &at, 10);
        REQUIRE(*at++ == ')' && hosts > 0 && each > 0);

        for (unsigned long i = 0; i < hosts * each && rank < map->size; i++)
            REQUIRE(rankmap_host(map, rank++) == first_host + i / each);
        if (strcmp(at, ")") == 0)
            at = (char *)first_run;
    }
}

TEST(a_mapping_puts_every_rank_on_its_host)
{
    uint64_t random = unit_seed();
    for (int round = 0; round < 2000; round++) {
        struct rankmap map = {0};
        for (uint64_t apps = random_between(&random, 1, 2); apps > 0; apps--) {
            struct rank_run runs[2] = {{0}};
            for (int i = 0; i < 2; i++)
                runs[i] = (struct rank_run){runs[0].hosts, (uint32_t)random_between(&random, 1, 4),
                                            (uint32_t)random_between(&random, 1, 3)};
            rankmap_add(&map, map.stage_count, (uint32_t)random_between(&random, 1, 40), runs, 2);
        }

        char text[MAPPING_SIZE];
        REQUIRE(mapping_describe(&map, text));
        expect_true_to(&map, text);
        rankmap_clear(&map);
    }
}

TEST(many_rounds_are_written_as_one)
{
    struct rankmap map = {0};
    char text[MAPPING_SIZE];
    rankmap_add(&map, 0, 128000 + 7, &(struct rank_run){0, 1000, 1}, 1);

    REQUIRE(mapping_describe(&map, text));
    CU_ASSERT_STRING_EQUAL(text, "(vector,(0,1000,1))");
    expect_true_to(&map, text);
    rankmap_clear(&map);
}

TEST(a_map_that_does_not_fit_is_not_cut_short)
{
    struct rankmap map = {0};
    for (uint32_t host = 0; host < 200; host++)
        rankmap_add(&map, 0, 1 + host % 2, &(struct rank_run){host, 1, 2}, 1);

    CU_ASSERT_FALSE(mapping_describe(&map, (char[MAPPING_SIZE]){0}));
    rankmap_clear(&map);
}
