#include "oob/tools/ping/matrix.h"

#include <stdio.h>
#include <string.h>
#include <sys/param.h>

#include "oob/tools/command.h"
#include "oob/tools/document.h"

/* Beyond this the figures no longer fit a screen, and each pair gets one letter. */
#define MOST_RANKS_WITH_FIGURES 16
#define MOST_PAIRS_LISTED 20

static const char marks[] = {
    [HEALTH_GOOD] = '.', [HEALTH_SLOW] = 'S', [HEALTH_LOSSY] = 'L', [HEALTH_UNREACHABLE] = 'X'};

static int widest_host(const struct survey *survey)
{
    size_t width = 0;

    for (size_t rank = 0; rank < survey->ranks; rank++)
        width = MAX(width, strlen(survey->members[rank].host));
    return (int)width;
}

static void print_cell(const struct survey *survey, size_t from, size_t to, bool throughput)
{
    const struct pair *pair = NULL;

    for (size_t round = 0; round < survey->rounds; round++)
        if (survey_partner(survey, from, round) == to)
            pair = survey_pair(survey, from, round);

    if (!pair || !pair->reached)
        printf(" %7c ", pair ? marks[pair->health] : '-');
    else
        printf(" %7.*f%c", throughput ? 1 : 0,
               throughput ? pair->bytes_per_second / 1e6 : pair->rtt_us,
               pair->health == HEALTH_GOOD ? ' ' : marks[pair->health]);
}

static void print_figures(const struct survey *survey, bool throughput)
{
    int width = widest_host(survey);

    printf("%s, from row to column\n%4s %*s", throughput ? "MB/s" : "Median round trip in us",
           "rank", width, "");
    for (size_t to = 0; to < survey->ranks; to++)
        printf(" %7zu ", to);
    putchar('\n');

    for (size_t from = 0; from < survey->ranks; from++) {
        printf("%4zu %-*s", from, width, survey->members[from].host);
        for (size_t to = 0; to < survey->ranks; to++)
            print_cell(survey, from, to, throughput);
        putchar('\n');
    }
    putchar('\n');
}

static void print_letters(const struct survey *survey)
{
    int width = widest_host(survey);

    printf("Each rank's %zu partners, nearest in rank first\n", survey->rounds);
    for (size_t rank = 0; rank < survey->ranks; rank++) {
        printf("%6zu %-*s ", rank, width, survey->members[rank].host);
        for (size_t round = 0; round < survey->rounds; round++)
            putchar(marks[survey_pair(survey, rank, round)->health]);
        putchar('\n');
    }
    putchar('\n');
}

void matrix_print(const struct survey *survey)
{
    if (survey->ranks <= MOST_RANKS_WITH_FIGURES) {
        print_figures(survey, false);
        print_figures(survey, true);
    } else {
        print_letters(survey);
    }
}

static void print_unexplained_pairs(const struct survey *survey)
{
    size_t count = 0;

    for (size_t index = 0; index < survey->ranks * survey->rounds; index++) {
        size_t from = index / survey->rounds;
        size_t to = survey_partner(survey, from, index % survey->rounds);
        enum health health = survey->pairs[index].health;

        if (health > survey->members[from].health && health > survey->members[to].health &&
            ++count <= MOST_PAIRS_LISTED)
            printf("%s pair: %s (rank %zu) -> %s (rank %zu)\n", health_name(health),
                   survey->members[from].host, from, survey->members[to].host, to);
    }
    if (count > MOST_PAIRS_LISTED)
        printf("and %zu more such pairs; --json lists them all\n", count - MOST_PAIRS_LISTED);
}

void matrix_print_findings(const struct survey *survey)
{
    size_t pairs = survey->ranks * survey->rounds;
    size_t by_health[HEALTH_UNREACHABLE + 1] = {0};
    size_t over_ud = 0;

    for (size_t index = 0; index < pairs; index++) {
        by_health[survey->pairs[index].health]++;
        over_ud += survey->pairs[index].over_ud;
    }
    printf("%zu ranks, %zu of %zu pairs tested, %zu over UD and %zu over UDP\n", survey->ranks,
           pairs, survey->ranks * (survey->ranks - 1), over_ud,
           pairs - over_ud - by_health[HEALTH_UNREACHABLE]);
    printf("%zu good, %zu slow (S), %zu lossy (L), %zu unreachable (X)\n", by_health[HEALTH_GOOD],
           by_health[HEALTH_SLOW], by_health[HEALTH_LOSSY], by_health[HEALTH_UNREACHABLE]);

    for (size_t rank = 0; rank < survey->ranks; rank++)
        if (survey->members[rank].health != HEALTH_GOOD)
            printf("%s host: %s (rank %zu)\n", health_name(survey->members[rank].health),
                   survey->members[rank].host, rank);
    print_unexplained_pairs(survey);
}

static json_t *describe_pair(const struct survey *survey, size_t rank, size_t round)
{
    const struct pair *pair = survey_pair(survey, rank, round);
    json_t *object = json_pack("{s:I, s:I, s:s}", "from", (json_int_t)rank, "to",
                               (json_int_t)survey_partner(survey, rank, round), "health",
                               health_name(pair->health));

    if (pair->reached) {
        document_set(object, "link", json_string(pair->over_ud ? "ud" : "udp"));
        document_set(object, "rtt_us", json_pack("{s:f}", "p50", pair->rtt_us));
        document_set(object, "bytes_per_second", json_real(pair->bytes_per_second));
        document_set(object, "packets", json_integer((json_int_t)pair->packets));
        document_set(object, "retransmits", json_integer((json_int_t)pair->retransmits));
    }
    return object;
}

void matrix_print_json(const struct survey *survey)
{
    json_t *ranks = json_array();
    json_t *pairs = json_array();

    for (size_t rank = 0; rank < survey->ranks; rank++) {
        const struct member *member = &survey->members[rank];

        document_append(ranks, json_pack("{s:I, s:o, s:s}", "rank", (json_int_t)rank, "host",
                                         document_string(member->host), "health",
                                         health_name(member->health)));
        for (size_t round = 0; round < survey->rounds; round++)
            document_append(pairs, describe_pair(survey, rank, round));
    }

    json_t *document = command_need(json_pack("{s:o, s:o}", "ranks", ranks, "pairs", pairs));
    document_print(document);
    json_decref(document);
}
