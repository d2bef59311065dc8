#include "runtime/plan/describe.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include <jansson.h>

#include "runtime/hosts/fold.h"
#include "runtime/util/memory.h"

static char *escape(const char *text)
{
    return memory_check(help_escape(text, strlen(text)));
}

static void write_app_line(FILE *stream, const struct app *app, uint32_t number)
{
    fprintf(stream, "program %" PRIu32 ", %s %" PRIu32, number, app->ranks > 1 ? "ranks" : "rank",
            app->first_rank);
    if (app->ranks > 1)
        fprintf(stream, "-%" PRIu32, app->first_rank + app->ranks - 1);
    fputc(':', stream);

    for (size_t i = 0; i < app->arguments.count; i++) {
        char *word = escape(app->arguments.items[i]);
        const char *quote = !*word || strchr(word, ' ') ? "'" : "";

        fprintf(stream, " %s%s%s", quote, word, quote);
        free(word);
    }
    fputc('\n', stream);
}

static size_t name_width(const struct hostlist *hosts)
{
    size_t width = strlen("HOST");

    for (uint32_t i = 0; i < hosts->count; i++) {
        if (strlen(hosts->hosts[i].name) > width)
            width = strlen(hosts->hosts[i].name);
    }
    return width;
}

bool describe_hosts(FILE *stream, const struct hostlist *hosts)
{
    int width = (int)name_width(hosts);

    fprintf(stream, "%-*s  SLOTS  MAX_SLOTS\n", width, "HOST");
    for (const struct host *host = hosts->hosts; host < hosts->hosts + hosts->count; host++)
        fprintf(stream, "%-*s  %5" PRIu32 "  %9s\n", width, host->name, host->slots,
                host->max_slots ? HELP_NUMBER(host->max_slots) : "-");
    return fflush(stream) == 0 && !ferror(stream);
}

static void write_table(FILE *stream, const struct plan *plan)
{
    size_t width = name_width(&plan->hosts);

    for (uint32_t i = 0; i < plan->app_count; i++)
        write_app_line(stream, &plan->apps[i], i);

    fprintf(stream, "%-*s  COUNT  RANKS\n", (int)width, "HOST");
    for (uint32_t i = 0; i < plan->hosts.count && !ferror(stream); i++) {
        uint32_t count;
        uint32_t *ranks = rankmap_ranks(&plan->map, i, &count);
        char *folded = fold_numbers(ranks, count);

        fprintf(stream, "%-*s  %5" PRIu32 "  %s\n", (int)width, plan->hosts.hosts[i].name, count,
                folded);
        free(folded);
        free(ranks);
    }
}

/* JSON cannot hold bytes that are not UTF-8; a text with any is escaped as in a report. */
static json_t *text_to_json(const char *text)
{
    json_t *string = json_string(text);

    if (!string) {
        char *escaped = escape(text);

        string = json_string(escaped);
        free(escaped);
    }
    return memory_check(string);
}

static void write_app_json(FILE *stream, const struct app *app)
{
    json_t *arguments = memory_check(json_array());

    for (size_t i = 0; i < app->arguments.count; i++) {
        if (json_array_append_new(arguments, text_to_json(app->arguments.items[i])) != 0)
            memory_exhausted();
    }

    json_t *object = memory_check(json_pack("{so so si si}", "arguments", arguments, "wdir",
                                            text_to_json(app->folder), "first_rank",
                                            (int)app->first_rank, "size", (int)app->ranks));

    json_dumpf(object, stream, 0);
    json_decref(object);
}

/* Written piece by piece, as there may be millions of ranks. Names and users need no escapes. */
static void write_host_json(FILE *stream, const struct plan *plan, uint32_t number)
{
    const struct host *host = &plan->hosts.hosts[number];
    uint32_t count;
    uint32_t *ranks = rankmap_ranks(&plan->map, number, &count);

    fprintf(stream, "{\"name\": \"%s\"", host->name);
    if (host->user)
        fprintf(stream, ", \"user\": \"%s\"", host->user);
    if (host->port)
        fprintf(stream, ", \"port\": %u", host->port);

    fputs(", \"ranks\": [", stream);
    for (uint32_t i = 0; i < count; i++)
        fprintf(stream, "%s%" PRIu32, i ? ", " : "", ranks[i]);
    fputs("]}", stream);
    free(ranks);
}

static void write_json(FILE *stream, const struct plan *plan)
{
    fprintf(stream, "{\"size\": %" PRIu32 ", \"programs\": [", plan->map.size);
    for (uint32_t i = 0; i < plan->app_count; i++) {
        fputs(i ? ", " : "", stream);
        write_app_json(stream, &plan->apps[i]);
    }

    fputs("], \"hosts\": [", stream);
    for (uint32_t i = 0; i < plan->hosts.count && !ferror(stream); i++) {
        fputs(i ? ", " : "", stream);
        write_host_json(stream, plan, i);
    }
    fputs("]}\n", stream);
}

bool describe_plan(FILE *stream, const struct plan *plan, bool json)
{
    if (json)
        write_json(stream, plan);
    else
        write_table(stream, plan);
    return fflush(stream) == 0 && !ferror(stream);
}
