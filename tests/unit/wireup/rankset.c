/* Sets of ranks, against a word of bits. */
#include "runtime/wireup/rankset.h"
#include "tests/support/random.h"
#include "tests/support/unit.h"

#define RANKS 60

static void expect_same(const struct rankset *set, uint64_t bits)
{
    for (uint32_t rank = 0; rank < RANKS; rank++)
        CU_ASSERT_EQUAL(rankset_holds(set, rank), bits >> rank & 1);
    CU_ASSERT_EQUAL(rankset_size(set), (uint32_t)__builtin_popcountll(bits));

    /* No two spans touch, so equal sets have one form. */
    CU_ASSERT_EQUAL(set->count, (size_t)__builtin_popcountll(bits & ~(bits << 1)));
}

TEST(a_set_holds_what_was_added_and_survives_json)
{
    uint64_t random = unit_seed();
    struct rankmap map = {0};
    rankmap_add(&map, 0, RANKS, &(struct rank_run){0, 7, 2}, 1);

    for (int round = 0; round < 2000; round++) {
        struct rankset set = {0};
        uint64_t bits = 0;
        uint64_t host_bits = 0;
        for (uint64_t left = random_between(&random, 1, 12); left > 0; left--) {
            uint32_t count = (uint32_t)random_between(&random, 1, 6);
            uint32_t first = (uint32_t)random_between(&random, 0, RANKS - count);
            rankset_add(&set, first, count);
            for (uint32_t rank = first; rank < first + count; rank++) {
                bits |= 1ULL << rank;
                host_bits |= 1ULL << (rank / 2 % 7);
            }
        }
        rankset_sort(&set);
        expect_same(&set, bits);

        struct rankset hosts = rankset_hosts(&set, &map, 7);
        expect_same(&hosts, host_bits);
        rankset_clear(&hosts);

        json_t *json = rankset_to_json(&set);
        rankset_clear(&set);
        REQUIRE(rankset_from_json(&set, json, RANKS));
        expect_same(&set, bits);
        json_decref(json);
        rankset_clear(&set);
    }
    rankmap_clear(&map);
}

static struct rankset set_of(uint64_t bits)
{
    struct rankset set = {0};
    for (uint32_t rank = 0; rank < RANKS; rank++)
        if (bits >> rank & 1)
            rankset_add(&set, rank, 1);
    return set;
}

TEST(sets_are_joined_and_taken_from_each_other)
{
    uint64_t random = unit_seed();
    for (int round = 0; round < 2000; round++) {
        uint64_t bits[2];
        for (int i = 0; i < 2; i++) {
            uint64_t some = random_next(&random);
            uint64_t more = random_next(&random);
            bits[i] = (round >> i & 1 ? some | more : some & more) >> (64 - RANKS);
        }

        struct rankset one = set_of(bits[0]);
        struct rankset other = set_of(bits[1]);
        struct rankset rest = rankset_without(&one, &other);
        expect_same(&rest, bits[0] & ~bits[1]);
        rankset_join(&one, &other);
        expect_same(&one, bits[0] | bits[1]);
        rankset_clear(&one);
        rankset_clear(&other);
        rankset_clear(&rest);
    }
}

TEST(json_that_is_not_a_sorted_set_of_the_job_is_refused)
{
    static const char *const texts[] = {
        "[]",       "{}",        "[1]",           "[[0,0]]",       "[[-1,2]]",
        "[[59,2]]", "[[0,1,2]]", "[[0,2],[2,1]]", "[[5,1],[0,1]]", "[[9223372036854775807,1]]",
    };

    for (size_t i = 0; i < sizeof texts / sizeof *texts; i++) {
        json_t *json = json_loads(texts[i], 0, NULL);
        REQUIRE(json);
        CU_ASSERT_FALSE(rankset_from_json(&(struct rankset){0}, json, RANKS));
        json_decref(json);
    }
}
