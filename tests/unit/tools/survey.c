#include <stdio.h>

#include "oob/tools/ping/survey.h"
#include "tests/support/unit.h"

#define MOST_RANKS 40
#define HOST_BYTES 32

static const struct pair examples[] = {
    [HEALTH_GOOD] = {.reached = true, .rtt_us = 50, .bytes_per_second = 1e9, .packets = 500},
    [HEALTH_SLOW] = {.reached = true, .rtt_us = 900, .bytes_per_second = 1e9, .packets = 500},
    [HEALTH_LOSSY] =
        {.reached = true, .rtt_us = 50, .bytes_per_second = 1e9, .packets = 500, .retransmits = 20},
    [HEALTH_UNREACHABLE] = {.reached = false},
};

/* A survey in which the pairs that involve rank 1 have the given health. */
static struct survey make_survey(size_t ranks, size_t rounds, enum health health)
{
    static char hosts[MOST_RANKS][HOST_BYTES];
    static struct member members[MOST_RANKS];
    static struct pair pairs[MOST_RANKS * MOST_RANKS];
    struct survey survey = {ranks, rounds, members, pairs};

    for (size_t rank = 0; rank < ranks; rank++) {
        snprintf(hosts[rank], sizeof hosts[rank], "node%zu", rank);
        members[rank] = (struct member){.host = hosts[rank]};
        for (size_t round = 0; round < rounds; round++) {
            bool involved = rank == 1 || survey_partner(&survey, rank, round) == 1;

            *survey_pair(&survey, rank, round) = examples[involved ? health : HEALTH_GOOD];
        }
    }
    return survey;
}

TEST(partners_are_distinct_and_never_the_rank_itself)
{
    for (size_t ranks = 2; ranks <= MOST_RANKS; ranks++) {
        for (size_t rounds = 1; rounds < ranks; rounds++) {
            const struct survey survey = {.ranks = ranks, .rounds = rounds};
            bool met[MOST_RANKS] = {[1] = true};

            for (size_t round = 0; round < rounds; round++) {
                size_t partner = survey_partner(&survey, 1, round);

                REQUIRE(partner < ranks && !met[partner]);
                met[partner] = true;
            }
        }
    }
}

TEST(one_bad_rank_is_named_and_no_other)
{
    for (enum health health = HEALTH_GOOD; health <= HEALTH_UNREACHABLE; health++) {
        for (size_t ranks = 3; ranks <= MOST_RANKS; ranks++) {
            struct survey survey = make_survey(ranks, ranks > 9 ? 8 : ranks - 1, health);

            survey_judge(&survey);
            for (size_t rank = 0; rank < ranks; rank++)
                REQUIRE(survey.members[rank].health == (rank == 1 ? health : HEALTH_GOOD));
        }
    }
}

static void spoil_rank(struct survey *survey, size_t spoiled, enum health health)
{
    for (size_t rank = 0; rank < survey->ranks; rank++)
        for (size_t round = 0; round < survey->rounds; round++)
            if (rank == spoiled || survey_partner(survey, rank, round) == spoiled)
                *survey_pair(survey, rank, round) = examples[health];
}

TEST(sound_ranks_are_not_blamed_for_their_many_bad_partners)
{
    for (enum health health = HEALTH_LOSSY; health <= HEALTH_UNREACHABLE; health++) {
        for (size_t dead = 1; dead <= 6; dead++) {
            size_t ranks = dead + 3;
            struct survey survey = make_survey(ranks, ranks - 1, health);

            for (size_t rank = 3; rank < ranks; rank++)
                spoil_rank(&survey, rank, HEALTH_UNREACHABLE);
            survey_judge(&survey);

            REQUIRE(survey.members[0].health == HEALTH_GOOD);
            REQUIRE(survey.members[1].health == health);
            REQUIRE(survey.members[2].health == HEALTH_GOOD);
            for (size_t rank = 3; rank < ranks; rank++)
                REQUIRE(survey.members[rank].health == HEALTH_UNREACHABLE);
        }
    }
}

TEST(one_bad_pair_names_no_rank)
{
    struct survey survey = make_survey(4, 3, HEALTH_GOOD);

    survey_pair(&survey, 2, 0)->bytes_per_second = 1e7;
    survey_judge(&survey);
    CU_ASSERT(survey_pair(&survey, 2, 0)->health == HEALTH_SLOW);
    for (size_t rank = 0; rank < survey.ranks; rank++)
        CU_ASSERT(survey.members[rank].health == HEALTH_GOOD);
}

TEST(fast_pairs_within_a_host_make_no_link_look_slow)
{
    struct survey survey = make_survey(4, 3, HEALTH_GOOD);

    survey.members[1].host = survey.members[0].host;
    survey.members[3].host = survey.members[2].host;
    for (size_t rank = 0; rank < survey.ranks; rank++)
        for (size_t round = 0; round < survey.rounds; round++)
            if (survey_partner(&survey, rank, round) / 2 != rank / 2)
                *survey_pair(&survey, rank, round) = examples[HEALTH_SLOW];

    survey_judge(&survey);
    for (size_t index = 0; index < survey.ranks * survey.rounds; index++)
        CU_ASSERT(survey.pairs[index].health == HEALTH_GOOD);
}
