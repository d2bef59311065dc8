#include <string.h>
#include <unistd.h>

#include "runtime/bootstrap/bootstrap_info.h"
#include "tests/support/unit.h"

TEST(bootstrap_info_arrives_as_it_was_written)
{
    struct bootstrap_info sent = {.key = {1, 0, 255, [BOOTSTRAP_KEY_SIZE - 1] = 7},
                                  .address = "somewhere",
                                  .host = "n1",
                                  .root = "above",
                                  .number = 9,
                                  .attempt = 2,
                                  .timeout_ms = 1500,
                                  .options = json_pack("{ss}", "link", "ud")};
    struct bootstrap_info got;
    char *line = bootstrap_info_format(&sent);
    int ends[2];

    REQUIRE(pipe(ends) == 0 && write(ends[1], line, strlen(line)) > 0);
    REQUIRE(bootstrap_info_read(ends[0], &got));
    CU_ASSERT(memcmp(got.key, sent.key, sizeof got.key) == 0);
    CU_ASSERT_STRING_EQUAL(got.address, "somewhere");
    CU_ASSERT_STRING_EQUAL(got.host, "n1");
    CU_ASSERT_STRING_EQUAL(got.root, "above");
    CU_ASSERT(got.number == 9 && got.attempt == 2 && got.timeout_ms == 1500);
    CU_ASSERT(json_equal(got.options, sent.options));

    close(ends[0]);
    close(ends[1]);
    bootstrap_info_clear(&got);
    json_decref(sent.options);
    bootstrap_line_free(line);
}

TEST(a_note_is_found_behind_a_login_scripts_unfinished_line)
{
    char line[] = "Welcome! oobd-failed unreachable n7 first line\tsecond line";
    struct note note;

    REQUIRE(note_parse(line, &note));
    CU_ASSERT_EQUAL(note.reason, LOSS_UNREACHABLE);
    CU_ASSERT_STRING_EQUAL(note.host, "n7");
    CU_ASSERT_STRING_EQUAL(note.cause, "first line\nsecond line");
}

TEST(other_lines_are_not_notes)
{
    char lines[][32] = {"", "ssh: no route", "oobd-failed ", "oobd-failed version n1",
                        "oobd-failed novel n1 cause"};
    struct note note;

    for (size_t index = 0; index < sizeof lines / sizeof *lines; index++)
        CU_ASSERT_FALSE(note_parse(lines[index], &note));
}
