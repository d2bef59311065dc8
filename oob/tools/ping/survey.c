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

/* Gives `health` to the ranks with most of their pairs, one way or the other, at least that bad. */
static void blame(const struct survey *survey, enum health health)
{
    struct {
        size_t from;
        size_t to;
    } *bad = command_need(calloc(MAX(survey->ranks, 1), sizeof *bad));

    for (size_t rank = 0; rank < survey->ranks; rank++) {
        for (size_t round = 0; round < survey->rounds; round++) {
            if (survey_pair(survey, rank, round)->health >= health) {
                bad[rank].from++;
                bad[survey_partner(survey, rank, round)].to++;
            }
        }
    }

    for (size_t rank = 0; rank < survey->ranks; rank++)
        if (2 * bad[rank].from > survey->rounds || 2 * bad[rank].to > survey->rounds)
            survey->members[rank].health = health;
    free(bad);
}

void survey_judge(struct survey *survey)
{
    struct baseline baseline = {0};

    if (!find_baseline(survey, false, &baseline))
        find_baseline(survey, true, &baseline);
    for (size_t index = 0; index < survey->ranks * survey->rounds; index++)
        survey->pairs[index].health = judge_pair(&survey->pairs[index], &baseline);

    blame(survey, HEALTH_SLOW);
    blame(survey, HEALTH_LOSSY);
    blame(survey, HEALTH_UNREACHABLE);
}

const char *health_name(enum health health)
{
    static const char *const names[] = {"good", "slow", "lossy", "unreachable"};

    return names[health];
}
