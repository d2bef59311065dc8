#include "tests/unit/plan/fixture.h"

#include <string.h>

#include "runtime/plan/planner.h"
#include "runtime/util/memory.h"

struct launch launch_parse(const char *line, char *const *environment)
{
    struct launch launch = {0};
    char *copy = memory_copy(line);
    char *rest;

    strv_add(&launch.arguments, "oobrun");
    for (char *word = strtok_r(copy, " ", &rest); word; word = strtok_r(NULL, " ", &rest))
        strv_add(&launch.arguments, word);
    free(copy);

    options_parse(&oobrun_syntax, &launch.options, NULL, launch.arguments.items, environment,
                  &launch.error);
    return launch;
}

struct launch launch_make(const char *line, char *const *environment)
{
    struct launch launch = launch_parse(line, environment);

    if (!launch.error)
        launch.plan = plan_make(&launch.options.request, environment, &launch.error);
    return launch;
}

void launch_clear(struct launch *launch)
{
    if (launch->error)
        help_report_free(launch->error);
    plan_free(launch->plan);
    options_clear(&launch->options);
    strv_clear(&launch->arguments);
}

void expect_refusal(const char *line, char *const *environment, const char *topic,
                    const char *words)
{
    struct launch launch = launch_make(line, environment);

    expect_text(launch.error ? launch.error->topic : line, topic);
    if (launch.error && !strstr(launch.error->text, words))
        expect_text(launch.error->text, words);
    CU_ASSERT_PTR_NULL(launch.plan);
    launch_clear(&launch);
}

char *launch_hosts(const struct launch *launch)
{
    const struct plan *plan = launch->plan;
    char *text;
    size_t size;
    FILE *stream = memory_check(open_memstream(&text, &size));

    for (uint32_t rank = 0; plan && rank < plan->map.size; rank++)
        fprintf(stream, "%s%s", rank ? " " : "",
                plan->hosts.hosts[rankmap_host(&plan->map, rank)].name);
    fputs(launch->error ? launch->error->text : "", stream);
    memory_close(stream);
    return text;
}

void expect_hosts(const char *line, char *const *environment, const char *hosts)
{
    struct launch launch = launch_make(line, environment);

    expect_new_text(launch_hosts(&launch), hosts);
    launch_clear(&launch);
}

void expect_text(const char *actual, const char *expected)
{
    bool equal = actual && expected ? strcmp(actual, expected) == 0 : actual == expected;

    if (!equal)
        fprintf(stderr, "# got:      %s\n# expected: %s\n", actual ? actual : "NULL",
                expected ? expected : "NULL");
    CU_ASSERT(equal);
}

void expect_new_text(char *actual, const char *expected)
{
    expect_text(actual, expected);
    free(actual);
}
