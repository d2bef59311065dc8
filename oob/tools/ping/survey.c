#include "oob/tools/ping/survey.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "oob/tools/command.h"

/* A pair is slow when it is this many times worse than the best quarter of the pairs. */
#define SLOW_FACTOR 5
#define SLOW_LEAST_EXCESS_US 100

/* A pair is lossy from this share of retransmitted packets; a few are timers that fired early. */
#define LOSSY_PERCENT 1
#define LOSSY_LEAST_RETRANSMITS 4

/* A rank is at fault when more than this share of its pairs is bad. */
#define BLAME_LEAST_PERCENT 50
#define BLAME_STEP_PERCENT 10

struct baseline {
    double rtt_us;
    double bytes_per_second;
};

size_t survey_partner(const struct survey *survey, size_t rank, size_t round)
{
    /* A sample spreads over all distances, so that it crosses racks and switches. */
    size_t distance = 1 + (size_t)((uint64_t)round * (survey->ranks - 1) / survey->rounds);

    return (rank + distance) % survey->ranks;
}

struct pair *survey_pair(const struct survey *survey, size_t rank, size_t round)
{
    return &survey->pairs[rank * survey->rounds + round];
}

static int compare_numbers(const void *left, const void *right)
{
    double difference = *(const double *)left - *(const double *)right;

    return (difference > 0) - (difference < 0);
}

/* Pairs within a host would make every real link look slow, so they count only if asked for.
 * False if no pair counts. */
static bool find_baseline(const struct survey *survey, bool within_hosts, struct baseline *baseline)
{
    size_t most = survey->ranks * survey->rounds;
    double *times = command_need(calloc(2 * most, sizeof *times));
    double *rates = times + most;
    size_t count = 0;

    for (size_t index = 0; index < most; index++) {
        size_t rank = index / survey->rounds;
        size_t partner = survey_partner(survey, rank, index % survey->rounds);
        bool apart = strcmp(survey->members[rank].host, survey->members[partner].host) != 0;

        if (survey->pairs[index].reached && (apart || within_hosts)) {
            times[count] = survey->pairs[index].rtt_us;
            rates[count++] = survey->pairs[index].bytes_per_second;
        }
    }

    if (count > 0) {
        qsort(times, count, sizeof *times, compare_numbers);
        qsort(rates, count, sizeof *rates, compare_numbers);
        baseline->rtt_us = times[count / 4];
        baseline->bytes_per_second = rates[count - 1 - count / 4];
    }
    free(times);
    return count > 0;
}

static enum health judge_pair(const struct pair *pair, const struct baseline *baseline)
{
    if (!pair->reached)
        return HEALTH_UNREACHABLE;
    if (pair->retransmits >= LOSSY_LEAST_RETRANSMITS &&
        pair->retransmits * 100 >= pair->packets * LOSSY_PERCENT)
        return HEALTH_LOSSY;
    if (pair->rtt_us > baseline->rtt_us * SLOW_FACTOR &&
        pair->rtt_us > baseline->rtt_us + SLOW_LEAST_EXCESS_US)
        return HEALTH_SLOW;
    return pair->bytes_per_second * SLOW_FACTOR < baseline->bytes_per_second ? HEALTH_SLOW
                                                                             : HEALTH_GOOD;
}

struct share {
    size_t bad;
    size_t counted;
};

static bool exceeds(struct share share, size_t percent)
{
    return share.bad * 100 > share.counted * percent;
}

/* Gives `health` to the ranks with more than `percent` of their pairs, one way or the other, at
 * least that bad. A pair with a rank that is already blamed says nothing of its other end. */
static void blame(const struct survey *survey, enum health health, size_t percent)
{
    struct {
        struct share from;
        struct share to;
    } *shares = command_need(calloc(MAX(survey->ranks, 1), sizeof *shares));

    for (size_t rank = 0; rank < survey->ranks; rank++) {
        for (size_t round = 0; round < survey->rounds; round++) {
            size_t partner = survey_partner(survey, rank, round);
            bool is_bad = survey_pair(survey, rank, round)->health >= health;

            if (survey->members[rank].health != HEALTH_GOOD ||
                survey->members[partner].health != HEALTH_GOOD)
                continue;
            shares[rank].from.counted++;
            shares[rank].from.bad += is_bad;
            shares[partner].to.counted++;
            shares[partner].to.bad += is_bad;
        }
    }

    for (size_t rank = 0; rank < survey->ranks; rank++)
        if (exceeds(shares[rank].from, percent) || exceeds(shares[rank].to, percent))
            survey->members[rank].health = health;
    free(shares);
}

void survey_judge(struct survey *survey)
{
    struct baseline baseline = {0};

    if (!find_baseline(survey, false, &baseline))
        find_baseline(survey, true, &baseline);
    for (size_t index = 0; index < survey->ranks * survey->rounds; index++)
        survey->pairs[index].health = judge_pair(&survey->pairs[index], &baseline);

    /* The clearest cases come first, so that they clear their partners. */
    for (enum health health = HEALTH_UNREACHABLE; health > HEALTH_GOOD; health--)
        for (size_t percent = 100 - BLAME_STEP_PERCENT; percent >= BLAME_LEAST_PERCENT;
             percent -= BLAME_STEP_PERCENT)
            blame(survey, health, percent);
}

const char *health_name(enum health health)
{
    static const char *const names[] = {"good", "slow", "lossy", "unreachable"};

    return names[health];
}
