/* The measurements between the ranks of a job, and whom they show to be at fault. No I/O. */
#ifndef OOB_TOOLS_PING_SURVEY_H
#define OOB_TOOLS_PING_SURVEY_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* In rising order of gravity. */
enum health {
    HEALTH_GOOD,
    HEALTH_SLOW,
    HEALTH_LOSSY,
    HEALTH_UNREACHABLE
};

/* What one rank saw of one partner. */
struct pair {
    bool reached;
    bool over_ud;
    double rtt_us;
    double bytes_per_second;
    uint64_t packets;
    uint64_t retransmits;
    enum health health;
};

struct member {
    char *host;
    enum health health;
};

struct survey {
    size_t ranks;
    size_t rounds; /* partners of each rank */
    struct member *members;
    struct pair *pairs;
};

/* Whom `rank` measures in a round. No two ranks have the same partner in one round, and with
 * ranks - 1 rounds each meets all the others. */
size_t survey_partner(const struct survey *survey, size_t rank, size_t round);

struct pair *survey_pair(const struct survey *survey, size_t rank, size_t round);

/* Sets the health of every pair, and of every rank: a rank is at fault when most of what it sent,
 * or most of what was sent to it, went badly, leaving out the pairs that a worse rank explains. */
void survey_judge(struct survey *survey);

const char *health_name(enum health health);

#endif
