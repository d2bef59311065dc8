/* Lines of many sources in one stream. */
#include "runtime/client/merge.h"

#include <stdio.h>
#include <string.h>

#include "runtime/util/memory.h"
#include "tests/support/random.h"
#include "tests/unit/plan/fixture.h"

#define SOURCES 6
#define ROUNDS 200
#define STEPS 400
#define PIECE_BYTES_MAX 40
#define MINUTE_TICKS ((int)(60 / MERGE_TICK_S))
#define MIB ((size_t)1 << 20)

/* For free(). */
static char *take_ready(struct merge *merge, size_t *size)
{
    char *text;
    FILE *stream = memory_check(open_memstream(&text, size));
    char buffer[SPOOL_READ_BYTES];
    struct spool_cursor cursor = {0};
    const char *bytes;

    for (ssize_t got; (got = spool_read(&merge->ready, &cursor, buffer, &bytes)) != 0;)
        REQUIRE(got > 0 && fwrite(bytes, 1, (size_t)got, stream) == (size_t)got);
    memory_close(stream);
    spool_clear(&merge->ready);
    return text;
}

static void expect_ready(struct merge *merge, const char *expected)
{
    size_t size;
    char *text = take_ready(merge, &size);

    expect_text(text, expected);
    free(text);
}

static void add(struct merge *merge, struct merge_source *source, const char *text)
{
    merge_add(merge, source, text, strlen(text));
}

/* `reader` is the source whose rank waits for input, or NULL. */
static void tick(struct merge *merge, int ticks, struct merge_source *reader)
{
    for (int i = 0; i < ticks && merge_needs_ticks(merge); i++) {
        if (merge_tick(merge) && reader)
            merge_prompt(merge, reader);
    }
}

TEST(a_redirected_line_is_never_cut_and_holds_nobody_up)
{
    struct merge merge = {0};
    struct merge_source slow = {.may_prompt = true};
    struct merge_source other = {0};

    add(&merge, &slow, "12345");
    tick(&merge, MINUTE_TICKS, NULL);
    add(&merge, &other, "other\n");
    expect_ready(&merge, "other\n");

    add(&merge, &slow, "678\n");
    expect_ready(&merge, "12345678\n");
    CU_ASSERT_FALSE(merge_needs_ticks(&merge));
}

TEST(a_redirected_prompt_shows_and_the_others_wait_for_its_answer)
{
    struct merge merge = {0};
    struct merge_source asker = {.may_prompt = true};
    struct merge_source other = {0};

    add(&merge, &asker, "name? ");
    add(&merge, &other, "not a prompt");
    tick(&merge, 2, &asker);
    add(&merge, &other, "\n");
    tick(&merge, MINUTE_TICKS, &asker);
    expect_ready(&merge, "name? ");

    merge_answer(&merge);
    expect_ready(&merge, "\nnot a prompt\n");
}

TEST(on_a_terminal_an_open_line_is_broken_when_others_have_waited_a_second)
{
    struct merge merge = {.terminal = true, .labelled = true};
    struct merge_source asker = {.label = "[1] "};
    struct merge_source other = {.label = "[3] "};

    add(&merge, &asker, "name? ");
    tick(&merge, 2, NULL);
    add(&merge, &other, "news\n");
    tick(&merge, (int)(0.8 / MERGE_TICK_S), NULL);
    expect_ready(&merge, "[1] name? ");

    tick(&merge, (int)(0.3 / MERGE_TICK_S), NULL);
    add(&merge, &asker, "late\n");
    expect_ready(&merge, "\n[3] news\n[1] late\n");
}

TEST(a_progress_bar_reaches_a_log_and_no_line_runs_into_it)
{
    struct merge merge = {0};
    struct merge_source bar = {0};
    struct merge_source other = {0};

    add(&merge, &bar, "\r10%");
    tick(&merge, 2, NULL);
    add(&merge, &bar, "\r20%");
    tick(&merge, 2, NULL);
    add(&merge, &other, "news\n");
    add(&merge, &bar, "\n");
    expect_ready(&merge, "\r10%\r20%\nnews\n");
}

TEST(last_lines_come_last_and_only_text_is_kept_apart)
{
    struct merge merge = {0};
    struct merge_source source = {0};
    size_t size;

    for (int i = 0; i < 2; i++) {
        add(&merge, &source, "tail");
        merge_end(&merge, &source);
    }
    add(&merge, &source, "whole\n");
    for (int i = 0; i < 2; i++) {
        merge_add(&merge, &source, "\0b", 2);
        merge_end(&merge, &source);
    }
    merge_flush(&merge);
    merge_add_lines(&merge, NULL, "report\n", strlen("report\n"));

    const char expected[] = "whole\ntail\ntail\n\0b\0b\nreport\n";
    char *text = take_ready(&merge, &size);
    CU_ASSERT(size == sizeof expected - 1 && memcmp(text, expected, size) == 0);
    free(text);
}

TEST(lines_longer_than_the_spools_memory_stay_whole)
{
    const size_t mebibytes = 12;
    struct merge merge = {0};
    struct merge_source sources[2] = {0};
    char *block = memory_new(MIB, 1);

    for (size_t i = 0; i < 2 * mebibytes; i++)
        merge_add(&merge, &sources[i % 2], memset(block, 'a' + (int)(i % 2), MIB), MIB);
    add(&merge, &sources[1], "\n");
    add(&merge, &sources[0], "\n");

    size_t size;
    char *text = take_ready(&merge, &size);
    REQUIRE(size == 2 * (mebibytes * MIB + 1));
    CU_ASSERT_EQUAL(strspn(text, "b"), mebibytes * MIB);
    CU_ASSERT_EQUAL(strspn(text + size / 2, "a"), mebibytes * MIB);
    free(text);
    free(block);
}

/* Each source writes its own letter, so that the stream can be taken apart again. */
static void write_at_random(struct merge *merge, uint64_t *random, FILE *const *models)
{
    struct merge_source sources[SOURCES] = {{.may_prompt = true}, {.may_prompt = true}};

    for (int step = 0; step < STEPS + SOURCES; step++) {
        bool closing = step >= STEPS;
        int source = closing ? step - STEPS : (int)random_between(random, 0, SOURCES - 1);
        size_t size = random_between(random, 1, PIECE_BYTES_MAX);
        char text[PIECE_BYTES_MAX + 2] = "";

        memset(text, 'a' + source, size);
        if (closing)
            text[size] = '\n';
        else if (size > 1 && random_percent(random, 60))
            text[random_between(random, 1, size - 1)] = '\n';

        REQUIRE(fputs(text, models[source]) >= 0);
        add(merge, &sources[source], text);
        tick(merge, (int)random_between(random, 0, 3),
             &sources[random_between(random, 0, SOURCES - 1)]);
    }
}

TEST(any_interleaving_keeps_every_line_whole_and_in_order)
{
    uint64_t random = unit_seed();

    for (int round = 0; round < ROUNDS; round++) {
        struct merge merge = {0};
        FILE *models[SOURCES];
        char *texts[SOURCES];
        size_t sizes[SOURCES];
        size_t seen[SOURCES] = {0};

        for (int source = 0; source < SOURCES; source++)
            models[source] = memory_check(open_memstream(&texts[source], &sizes[source]));
        write_at_random(&merge, &random, models);
        for (int source = 0; source < SOURCES; source++)
            memory_close(models[source]);

        size_t size;
        char *text = take_ready(&merge, &size);
        for (const char *line = text; *line; line += size) {
            int source = *line - 'a';

            size = strcspn(line, "\n") + 1;
            REQUIRE(source >= 0 && source < SOURCES);
            REQUIRE(strncmp(line, texts[source] + seen[source], size) == 0);
            seen[source] += size;
        }
        for (int source = 0; source < SOURCES; source++) {
            CU_ASSERT_EQUAL(seen[source], sizes[source]);
            free(texts[source]);
        }
        free(text);
    }
}
