#include "runtime/cmd/inspect.h"

#include "runtime/client/lookup.h"
#include "runtime/cmd/command.h"
#include "runtime/cmd/instance.h"
#include "runtime/cmd/options/values.h"
#include "runtime/util/loop.h"
#include "runtime/util/memory.h"
#include "runtime/util/status.h"

#define SIGNIFICANT_DIGITS 10

static const struct option_entry entries[] = {
    {"--json", NULL, take_flag, 0, "print one JSON object", NULL},
    {0},
};

const struct option_group inspect_options = {.title = "Output", .entries = entries};

int inspect_run(const struct command_syntax *syntax, char *const *arguments,
                int (*obey)(struct options *options, void *as_json))
{
    struct strv sorted = {0};

    strv_add(&sorted, arguments[0]);
    for (int dashed = 1; dashed >= 0; dashed--) {
        for (char *const *word = arguments + 1; *word; word++) {
            if ((**word == '-') == dashed)
                strv_add(&sorted, *word);
        }
    }

    int status = command_run(syntax, sorted.items, &(bool){false}, obey);

    strv_clear(&sorted);
    return status;
}

/* Inside an instance, "the one job" is that instance's. */
json_t *inspect_job(const struct options *options, const char *what, int *status)
{
    const struct strv *operands = &options->request.apps[0].arguments;

    if (operands->count > 1) {
        *status = command_refuse(
            help_report("operand-extra", HELP_ARGS("word", operands->items[1])), STATUS_USAGE);
        return NULL;
    }

    const char *id = operands->count ? operands->items[0] : NULL;
    struct ev_loop *loop = loop_open();
    struct help_report *error = NULL;
    json_t *jobs = lookup_jobs(loop, id ? NULL : instance_named());
    json_t *job = lookup_choose(jobs, id, &error);
    json_t *rows = job ? lookup_ask(loop, job, what, &error) : NULL;

    if (!rows)
        *status = command_refuse(error, STATUS_FAILED);
    else if (json_array_size(rows) == 0)
        help_show("job-has-no-ranks",
                  HELP_ARGS("id", HELP_NUMBER(json_integer_value(json_object_get(job, "id")))));
    json_decref(jobs);
    return rows;
}

void inspect_print_json(const char *name, json_t *array)
{
    json_t *whole = memory_check(json_pack("{so}", name, array));

    json_dumpf(whole, stdout, JSON_REAL_PRECISION(SIGNIFICANT_DIGITS));
    (void)putchar('\n');
    json_decref(whole);
}
