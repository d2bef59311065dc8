/* Lines of many sources in one stream. */
#include "runtime/client/merge.h"

#include <stdio.h>
#include <string.h>

#include "runtime/util/memory.h"
#include "tests/support/random.h"
#include "tests/unit/plan/fixture.h"

#define PATIENCE_S 5.0
#define SOURCES 6
#define ROUNDS 200
#define STEPS 400
#define PIECE_BYTES_MAX 40

struct screen {
    struct merge *merge;
    FILE *stream;
    char *text;
    size_t size;
};

static void write_screen(void *context, const char *bytes, size_t size)
{
    struct screen *screen = context;

    REQUIRE(fwrite(bytes, 1, size, screen->stream) == size && fflush(screen->stream) == 0);
}

static void screen_open(struct screen *screen, enum merge_label label)
{
    screen->stream = memory_check(open_memstream(&screen->text, &screen->size));
    screen->merge = merge_new(&(struct merge_settings){.label = label,
                                                       .tidy = label != MERGE_LABEL_NONE,
                                                       .patience_s = PATIENCE_S,
                                                       .write = write_screen,
                                                       .context = screen});
    REQUIRE(fflush(screen->stream) == 0);
}

static void screen_close(struct screen *screen)
{
    merge_free(screen->merge);
    memory_close(screen->stream);
    free(screen->text);
}

static void add(struct screen *screen, int source, enum piece_ending ending, const char *text,
                double now_s)
{
    merge_add(screen->merge, &(struct piece){source, ending, text, strlen(text)}, now_s);
}

TEST(an_open_line_is_broken_only_when_others_have_waited_long)
{
    struct screen screen;

    screen_open(&screen, MERGE_LABEL_RANK);
    add(&screen, 2, PIECE_OPEN, "name? ", 10);
    CU_ASSERT(merge_deadline(screen.merge) == 0);
    add(&screen, 6, PIECE_FREE, "news\n", 11);
    merge_expire(screen.merge, 14.9);
    expect_text(screen.text, "[1] name? ");

    merge_excuse(screen.merge, 14.9);
    merge_expire(screen.merge, 19);
    expect_text(screen.text, "[1] name? ");

    merge_expire(screen.merge, merge_deadline(screen.merge));
    add(&screen, 2, PIECE_FREE, "late\n", 30);
    expect_text(screen.text, "[1] name? \n[3] news\n[1] late\n");
    screen_close(&screen);
}

TEST(a_crowd_behind_an_open_line_leaves_only_its_source_to_be_read)
{
    struct screen screen;
    size_t waiting = 0;

    screen_open(&screen, MERGE_LABEL_NONE);
    add(&screen, 4, PIECE_OPEN, "open", 1);
    for (; merge_floor(screen.merge) == SOURCE_NONE; waiting += strlen("crowd\n")) {
        REQUIRE(waiting < 8 * LINE_BYTES_MAX);
        add(&screen, 0, PIECE_FREE, "crowd\n", 1);
    }
    CU_ASSERT_EQUAL(merge_floor(screen.merge), 4);

    add(&screen, 4, PIECE_FREE, "\n", 2);
    CU_ASSERT_EQUAL(merge_floor(screen.merge), SOURCE_NONE);
    CU_ASSERT_EQUAL(screen.size, strlen("open\n") + waiting);
    screen_close(&screen);
}

TEST(a_report_starts_its_own_line_and_has_no_label)
{
    struct screen screen;

    screen_open(&screen, MERGE_LABEL_TAG);
    add(&screen, 3, PIECE_LAST, "tail", 1);
    add(&screen, SOURCE_LAUNCHER, PIECE_FREE, "report\n", 1);
    expect_text(screen.text, "[1,1]<stderr>:tail\nreport\n");
    screen_close(&screen);
}

/* Each source writes its own letter, so that the stream can be taken apart again. */
static void write_at_random(struct screen *screen, uint64_t *random, FILE *const *models)
{
    for (int step = 0; step < STEPS + SOURCES; step++) {
        bool closing = step >= STEPS;
        int source = closing ? step - STEPS : (int)random_between(random, 0, SOURCES - 1);
        bool open = !closing && random_percent(random, 40);
        size_t size = random_between(random, 1, PIECE_BYTES_MAX);
        char text[PIECE_BYTES_MAX + 2] = "";

        memset(text, 'a' + source, size);
        text[size] = open ? '\0' : '\n';
        REQUIRE(fputs(text, models[source]) >= 0);
        add(screen, source, open ? PIECE_OPEN : PIECE_FREE, text, 1);
    }
}

TEST(any_interleaving_keeps_every_line_whole_and_in_order)
{
    uint64_t random = unit_seed();

    for (int round = 0; round < ROUNDS; round++) {
        struct screen screen;
        FILE *models[SOURCES];
        char *texts[SOURCES];
        size_t sizes[SOURCES];
        size_t seen[SOURCES] = {0};

        screen_open(&screen, MERGE_LABEL_NONE);
        for (int source = 0; source < SOURCES; source++)
            models[source] = memory_check(open_memstream(&texts[source], &sizes[source]));
        write_at_random(&screen, &random, models);
        for (int source = 0; source < SOURCES; source++)
            memory_close(models[source]);

        for (const char *line = screen.text; *line;) {
            int source = *line - 'a';
            size_t size = strcspn(line, "\n") + 1;

            REQUIRE(source >= 0 && source < SOURCES);
            REQUIRE(strncmp(line, texts[source] + seen[source], size) == 0);
            seen[source] += size;
            line += size;
        }
        for (int source = 0; source < SOURCES; source++) {
            CU_ASSERT_EQUAL(seen[source], sizes[source]);
            free(texts[source]);
        }
        screen_close(&screen);
    }
}
