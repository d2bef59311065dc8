/* oob ps: the processes of a job's ranks. */
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "runtime/cmd/command.h"
#include "runtime/cmd/inspect.h"
#include "runtime/cmd/options/table.h"
#include "runtime/cmd/subcommands.h"
#include "runtime/messages/job.h"
#include "runtime/util/memory.h"

#define BYTES_PER_MIB (1024.0 * 1024.0)

const struct command_syntax ps_syntax = {
    .name = "oob ps",
    .usage = "Usage: oob ps [ID] [--json]\n"
             "Show each rank's host, process, state, processor time and memory. ID is as in\n"
             "`oob jobs`, and may be left out when there is one job.\n",
    .pages = "oob(1)",
    .operands = OPERANDS_WORDS,
    .groups = (const struct option_group *const[]){&help_options, NULL},
    .own = &inspect_options,
};

static int compare_ranks(const void *one, const void *other)
{
    json_int_t left = json_integer_value(json_object_get(*(json_t *const *)one, "rank"));
    json_int_t right = json_integer_value(json_object_get(*(json_t *const *)other, "rank"));

    return (left > right) - (left < right);
}

/* Takes the array's reference. */
static json_t *sort_by_rank(json_t *rows)
{
    size_t count = json_array_size(rows);
    json_t **items = memory_new(count + 1, sizeof *items);
    json_t *sorted = memory_check(json_array());

    for (size_t i = 0; i < count; i++)
        items[i] = json_array_get(rows, i);
    qsort(items, count, sizeof *items, compare_ranks);
    for (size_t i = 0; i < count; i++) {
        if (json_array_append(sorted, items[i]))
            memory_exhausted();
    }
    free(items);
    json_decref(rows);
    return sorted;
}

static void print_table(json_t *rows)
{
    int width = (int)strlen("HOST");
    size_t index;
    json_t *row;

    json_array_foreach (rows, index, row)
        width = MAX(width, (int)json_string_length(json_object_get(row, "host")));

    printf("%6s  %-*s %8s  %-8s %10s %12s\n", "RANK", width, "HOST", "PID", "STATE", "CPU",
           "MEMORY");
    json_array_foreach (rows, index, row) {
        json_int_t rank;
        const char *host;
        json_t *process;
        const char *state;
        double processor_s;
        double bytes;

        if (json_unpack(row, "{sI ss so ss sF sF}", "rank", &rank, "host", &host, "pid", &process,
                        "state", &state, "cpu_s", &processor_s, "memory_bytes", &bytes) == 0)
            printf("%6lld  %-*s %8s  %-8s %8.2f s %8.1f MiB\n", rank, width, host,
                   json_is_null(process) ? "-" : HELP_NUMBER(json_integer_value(process)), state,
                   processor_s, bytes / BYTES_PER_MIB);
    }
    json_decref(rows);
}

static int obey(struct options *options, void *as_json)
{
    int status;
    json_t *rows = inspect_job(options, MESSAGE_PROCESSES, &status);

    if (!rows)
        return status;

    if (*(bool *)as_json)
        inspect_print_json("ranks", sort_by_rank(rows));
    else
        print_table(sort_by_rank(rows));
    return command_check_printed();
}

int ps_main(char *const *arguments)
{
    return inspect_run(&ps_syntax, arguments, obey);
}
