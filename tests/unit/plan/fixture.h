/* From a command line to a plan, and comparisons that show both sides. */
#ifndef TESTS_UNIT_PLAN_FIXTURE_H
#define TESTS_UNIT_PLAN_FIXTURE_H

#include "runtime/cmd/options.h"
#include "runtime/plan/plan.h"
#include "tests/support/unit.h"

#define VARIABLES(...) ((char *const[]){__VA_ARGS__, NULL})

struct launch {
    struct strv arguments;
    struct options options;
    struct plan *plan;         /* NULL after an error */
    struct help_report *error; /* or NULL */
};

/* `line` is oobrun's arguments, with a space between them. */
struct launch launch_make(const char *line, char *const *environment);
struct launch launch_parse(const char *line, char *const *environment); /* makes no plan */
void launch_clear(struct launch *launch);

/* The host of each rank, as "a a b", or else the report. For free(). */
char *launch_hosts(const struct launch *launch);

/* The line must be refused with that topic, and with `words` in the report. */
void expect_refusal(const char *line, char *const *environment, const char *topic,
                    const char *words);

/* The line must give these hosts to its ranks, as "a a b". */
void expect_hosts(const char *line, char *const *environment, const char *hosts);

/* Both may be NULL. */
void expect_text(const char *actual, const char *expected);

/* As expect_text(), and frees `actual`. */
void expect_new_text(char *actual, const char *expected);

#endif
