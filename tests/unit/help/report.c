#include <limits.h>
#include <string.h>
#include <unistd.h>

#include "help/help.h"
#include "tests/support/unit.h"

static bool report_has(const char *topic, const char *const *arguments, const char *part)
{
    struct help_report *report = help_report(topic, arguments);
    bool found = strstr(report->text, part) != NULL;

    help_report_free(report);
    return found;
}

TEST(a_report_is_a_headline_a_remedy_and_its_topic)
{
    struct help_report *report = help_report(
        "tool-bad-value", HELP_ARGS("expected", "less", "option", "-c", "value", HELP_NUMBER(-7)));

    CU_ASSERT_STRING_EQUAL(report->topic, "tool-bad-value");
    CU_ASSERT_STRING_EQUAL(report->text, "-c cannot be \"-7\"\n"
                                         "  Give less.\n"
                                         "  More: oob-info --explain tool-bad-value");
    help_report_free(report);
}

TEST(the_host_defaults_to_this_one)
{
    char host[HOST_NAME_MAX + 1];

    REQUIRE(gethostname(host, sizeof host) == 0);
    CU_ASSERT(report_has("out-of-memory", NULL, host));
    CU_ASSERT(report_has("out-of-memory", HELP_ARGS("host", "node17"), " on node17\n"));
}

TEST(values_stay_text)
{
    CU_ASSERT(report_has("info-unknown-topic", HELP_ARGS("topic", "{host} %n \033[2J"),
                         "\"{host} %n \\x1b[2J\""));
}

TEST(further_lines_of_a_value_are_indented)
{
    CU_ASSERT(report_has("ping-pmi-failed", HELP_ARGS("step", "s", "cause", "\na\r\n\r\nb\r\n"),
                         "\n  s: a\n    b\n  Start"));
    CU_ASSERT(report_has("ping-no-answer", HELP_ARGS("routes", "a\nb\n"), "y\n    a\n    b\n  "));
}

TEST(an_empty_or_null_value_leaves_its_line_out)
{
    CU_ASSERT(report_has("ping-no-answer", HELP_ARGS("routes", ""), "why\n  If the server"));
    CU_ASSERT(report_has("ping-no-answer", HELP_ARGS("routes", NULL), "why\n  If the server"));
}

TEST(only_explain_shows_the_background)
{
    char *text = NULL;
    size_t size;
    FILE *stream = open_memstream(&text, &size);

    REQUIRE(stream);
    CU_ASSERT_FALSE(help_explain(stream, "out-of"));
    CU_ASSERT(help_explain(stream, "out-of-memory"));
    fclose(stream);
    CU_ASSERT(strstr(text, "\n\nAn allocation failed.") != NULL);
    CU_ASSERT_FALSE(report_has("out-of-memory", NULL, "An allocation failed."));
    free(text);
}

TEST(an_unknown_topic_still_gives_a_report)
{
    CU_ASSERT(report_has("no-such-topic", NULL, "no-such-topic\n  More: "));
}
