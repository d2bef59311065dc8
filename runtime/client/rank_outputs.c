#include "runtime/client/rank_outputs.h"

#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "runtime/client/output_files.h"
#include "runtime/client/pattern.h"
#include "runtime/util/clock.h"

#define QUOTED_BYTES_MAX 1024
#define QUOTED_LINES_MAX 5
#define TIMESTAMP_SIZE 64

/* One source's way to one destination. */
struct route {
    struct destination *destination; /* NULL if there is no such way */
    struct merge_source source;
};

enum {
    ROUTE_PRINTED,
    ROUTE_FILED,
    ROUTES
};

/* A source that has written something. */
struct outlet {
    UT_hash_handle hh;
    uint64_t key;
    struct pattern_values values;
    char *host_name;
    char *label;
    struct route routes[ROUTES];
    bool folded;

    char *recent; /* the last of what was filed, if this may have to be quoted */
    size_t recent_size;
};

bool rank_outputs_print(const struct stdio_settings *settings, enum stream stream)
{
    return settings->print_too ||
           !(settings->files[stream] || settings->folder || settings->file_stem);
}

/* With -b, errors are printed at once, and would otherwise have no name on them. */
static const char *label_pattern(const struct stdio_settings *settings)
{
    if (settings->label)
        return settings->label;
    if (settings->timestamps)
        return "<%s>:";
    return settings->fold ? "%h: " : NULL;
}

/* The files of --output-dir hold the bytes as they are. The other launchers' have their labels. */
static bool is_file_labelled(const struct stdio_settings *settings, enum stream stream)
{
    return (settings->label || settings->timestamps) &&
           (settings->files[stream] || settings->print_too);
}

static struct pattern_values values_of(const struct world *world, int source,
                                       char name[HOST_NAME_SIZE])
{
    uint32_t rank = (uint32_t)source / STREAMS;
    uint32_t host = rankmap_host(&world->plan->map, rank);
    return (struct pattern_values){.rank = world->first_rank + rank,
                                   .world = world->number,
                                   .host = host,
                                   .host_name = hostnames_get(&world->plan->names, host, name),
                                   .stream = source % STREAMS};
}

/* ---- Files ---- */

static struct destination *file_of(struct rank_outputs *outputs,
                                   const struct pattern_values *values, bool *added)
{
    char *path = pattern_expand(outputs->patterns[values->stream], values);
    struct destination *file = destinations_file(outputs->destinations, path, added);
    free(path);
    return file;
}

/* Every rank has a file for its output, but one for its errors only if it writes any. */
static struct help_report *prepare_file(struct rank_outputs *outputs, const struct world *world,
                                        int source)
{
    char name[HOST_NAME_SIZE];
    struct pattern_values values = values_of(world, source, name);
    bool added;
    struct destination *file = file_of(outputs, &values, &added);

    file->merge.sole = added;
    file->merge.labelled |= is_file_labelled(outputs->settings, values.stream);
    return added ? output_files_prepare(file->path, values.stream == STREAM_OUTPUT) : NULL;
}

/* Opened by name, a file that is one of our own streams would be emptied and written over. */
static void choose_destinations(struct rank_outputs *outputs, enum stream stream)
{
    const struct stdio_settings *settings = outputs->settings;
    const char *file = settings->files[stream];
    struct destination *own = file ? destinations_standard_at(outputs->destinations, file) : NULL;

    outputs->printed[stream] = own;
    if (own)
        return;

    outputs->patterns[stream] = output_files_pattern(settings, stream, outputs->attempt);
    if (rank_outputs_print(settings, stream))
        outputs->printed[stream] = outputs->destinations->standard[stream];
}

static void begin_attempt(struct rank_outputs *outputs)
{
    const struct stdio_settings *settings = outputs->settings;
    rank_outputs_clear(outputs);
    if (outputs->start_s == 0)
        outputs->start_s = clock_now_s();
    if (++outputs->attempt == 1 && settings->folder && !outputs->is_retry)
        output_files_remove_stale(settings->folder);

    for (int stream = 0; stream < STREAMS; stream++)
        choose_destinations(outputs, stream);
}

struct help_report *rank_outputs_add_world(struct rank_outputs *outputs, const struct world *world)
{
    struct destination **standard = outputs->destinations->standard;
    bool labelled = label_pattern(outputs->settings) != NULL;
    bool alone = world->first_rank == 0 && world->plan->map.size == 1;
    if (world->first_rank == 0)
        begin_attempt(outputs);

    bool shared = standard[STREAM_OUTPUT] == standard[STREAM_ERRORS] ||
                  outputs->printed[STREAM_OUTPUT] == outputs->printed[STREAM_ERRORS];
    if (world->first_rank == 0)
        outputs->one_source = alone && shared && !labelled && !outputs->patterns[STREAM_OUTPUT] &&
                              !outputs->patterns[STREAM_ERRORS];

    for (int stream = 0; stream < STREAMS; stream++) {
        standard[stream]->merge.labelled = labelled;
        standard[stream]->merge.sole = alone && (!shared || outputs->one_source);
    }

    struct help_report *error = NULL;
    for (uint32_t source = 0; !error && source < world->plan->map.size * STREAMS; source++) {
        if (outputs->patterns[source % STREAMS])
            error = prepare_file(outputs, world, (int)source);
    }
    return error;
}

/* ---- Outlets ---- */

static struct outlet *find_outlet(const struct rank_outputs *outputs, uint32_t rank,
                                  enum stream stream)
{
    uint64_t key = (uint64_t)rank * STREAMS + stream;
    struct outlet *outlet;
    HASH_FIND(hh, outputs->outlets, &key, sizeof key, outlet);
    return outlet;
}

static void choose_routes(struct rank_outputs *outputs, struct outlet *outlet)
{
    const struct stdio_settings *settings = outputs->settings;
    const struct pattern_values *values = &outlet->values;
    bool added;
    if (outputs->patterns[values->stream])
        outlet->routes[ROUTE_FILED].destination = file_of(outputs, values, &added);
    if (!outputs->printed[values->stream])
        return;

    outlet->folded = settings->fold && values->stream == STREAM_OUTPUT;
    if (outlet->folded)
        return;

    struct destination *standard = outputs->printed[values->stream];
    bool reads = values->world == 0 && stdio_has_input(settings, values->rank);
    outlet->routes[ROUTE_PRINTED] = (struct route){
        .destination = standard,
        .source = {.may_prompt = reads && standard->shows_prompts,
                   .direct = reads && settings->pty && values->stream == STREAM_OUTPUT}};
}

static struct outlet *outlet_of(struct rank_outputs *outputs, const struct world *world, int source)
{
    struct outlet *outlet =
        find_outlet(outputs, world->first_rank + (uint32_t)source / STREAMS, source % STREAMS);
    if (outlet)
        return outlet;

    char name[HOST_NAME_SIZE];
    outlet = memory_new(1, sizeof *outlet);
    outlet->values = values_of(world, source, name);
    outlet->values.host_name = outlet->host_name = memory_copy(name);
    outlet->key = (uint64_t)outlet->values.rank * STREAMS + outlet->values.stream;
    choose_routes(outputs, outlet);
    HASH_ADD(hh, outputs->outlets, key, sizeof outlet->key, outlet);
    return outlet;
}

static void update_label(const struct rank_outputs *outputs, struct outlet *outlet)
{
    const struct stdio_settings *settings = outputs->settings;
    const char *pattern = label_pattern(settings);
    if (!pattern || (outlet->label && !settings->timestamps && !pattern_has(pattern, 't')))
        return;

    char stamp[TIMESTAMP_SIZE] = "";
    struct tm local;
    if (settings->timestamps)
        (void)strftime(stamp, sizeof stamp, "%a %b %e %T %Y",
                       localtime_r(&(time_t){time(NULL)}, &local));

    outlet->values.seconds = clock_now_s() - outputs->start_s;
    char *expanded = pattern_expand(pattern, &outlet->values);
    free(outlet->label);
    bool as_mpirun = pattern_has(pattern, 's');
    outlet->label = memory_format("%s%s%s", stamp, *stamp && !as_mpirun ? " " : "", expanded);
    free(expanded);

    if (!outlet->routes[ROUTE_PRINTED].source.direct)
        outlet->routes[ROUTE_PRINTED].source.label = outlet->label;
    if (is_file_labelled(settings, outlet->values.stream))
        outlet->routes[ROUTE_FILED].source.label = outlet->label;
}

static void remember(struct outlet *outlet, const char *bytes, size_t size)
{
    size_t added = size < QUOTED_BYTES_MAX ? size : QUOTED_BYTES_MAX;
    size_t room = QUOTED_BYTES_MAX - added;
    size_t kept = outlet->recent_size < room ? outlet->recent_size : room;
    if (!outlet->recent)
        outlet->recent = memory_new(QUOTED_BYTES_MAX, 1);

    memmove(outlet->recent, outlet->recent + outlet->recent_size - kept, kept);
    memcpy(outlet->recent + kept, bytes + size - added, added);
    outlet->recent_size = kept + added;
}

static enum stream stream_of_errors(const struct stdio_settings *settings)
{
    return settings->merge_errors ? STREAM_OUTPUT : STREAM_ERRORS;
}

static void end_outlet(struct outlet *outlet)
{
    for (struct route *route = outlet->routes; route < outlet->routes + ROUTES; route++) {
        if (route->destination) {
            merge_end(&route->destination->merge, &route->source);
            destination_write(route->destination);
        }
    }
}

static void add_output(struct rank_outputs *outputs, const struct world *world, int source,
                       const char *bytes, size_t size)
{
    /* The other stream may go on, so a source that serves both ends only with its world. */
    bool both = outputs->one_source && world->first_rank == 0;
    struct outlet *outlet = outlet_of(outputs, world, both ? STREAM_OUTPUT : source);
    if (size == 0) {
        if (!both)
            end_outlet(outlet);
        return;
    }

    update_label(outputs, outlet);
    if (outlet->folded)
        folding_add(&outputs->folding, outlet->values.rank, outlet->host_name, bytes, size);
    if (outlet->routes[ROUTE_FILED].destination &&
        outlet->values.stream == stream_of_errors(outputs->settings))
        remember(outlet, bytes, size);

    for (struct route *route = outlet->routes; route < outlet->routes + ROUTES; route++) {
        if (route->destination) {
            merge_add(&route->destination->merge, &route->source, bytes, size);
            destination_write(route->destination);
        }
    }
}

static void add_said(struct rank_outputs *outputs, const struct world *world, int source,
                     const char *lines, size_t size)
{
    struct outlet *outlet = outlet_of(outputs, world, source);
    update_label(outputs, outlet);
    for (struct route *route = outlet->routes; route < outlet->routes + ROUTES; route++) {
        if (route->destination) {
            merge_add_lines(&route->destination->merge, route->source.label, lines, size);
            destination_write(route->destination);
        }
    }
}

bool rank_outputs_take(struct rank_outputs *outputs, const struct world *world,
                       const struct message *message)
{
    int source;
    if (json_unpack(message->head, "{si}", "source", &source) < 0 || source < 0 ||
        (uint32_t)source / STREAMS >= world->plan->map.size)
        return false;

    if (strcmp(message->kind, MESSAGE_SAID) == 0)
        add_said(outputs, world, source, message->data, message->size);
    else
        add_output(outputs, world, source, message->data, message->size);
    return true;
}

void rank_outputs_prompt(struct rank_outputs *outputs, uint32_t rank)
{
    for (int stream = 0; stream < STREAMS; stream++) {
        struct outlet *outlet = find_outlet(outputs, rank, stream);
        struct route *route = outlet ? &outlet->routes[ROUTE_PRINTED] : NULL;
        if (route && route->destination) {
            merge_prompt(&route->destination->merge, &route->source);
            destination_write(route->destination);
        }
    }
}

/* ---- Ending ---- */

void rank_outputs_end_world(struct rank_outputs *outputs, const struct world *world)
{
    for (uint32_t source = 0; outputs->outlets && source < world->plan->map.size * STREAMS;
         source++) {
        struct outlet *outlet =
            find_outlet(outputs, world->first_rank + source / STREAMS, source % STREAMS);
        if (outlet)
            end_outlet(outlet);
    }
}

void rank_outputs_flush(struct rank_outputs *outputs)
{
    struct destination *output = outputs->destinations->standard[STREAM_OUTPUT];
    struct spool folded = {0};
    folding_finish(&outputs->folding, &folded);

    for (struct destination *next = NULL;
         (next = destinations_next(outputs->destinations, next));) {
        merge_flush(&next->merge);
        if (next == output)
            merge_add_spool(&next->merge, &folded);
        destination_write(next);
    }
}

static char *quote_errors(const struct rank_outputs *outputs, uint32_t rank)
{
    const struct outlet *outlet = find_outlet(outputs, rank, stream_of_errors(outputs->settings));
    if (!outlet || !outlet->recent)
        return NULL;

    const char *end = outlet->recent + outlet->recent_size;
    while (end > outlet->recent && end[-1] == '\n')
        end--;
    const char *start = end;
    for (int lines = 0; start > outlet->recent; start--) {
        if (start[-1] == '\n' && ++lines == QUOTED_LINES_MAX)
            break;
    }

    char *text;
    size_t size;
    FILE *stream = memory_check(open_memstream(&text, &size));
    const char *path = outlet->routes[ROUTE_FILED].destination->path;
    char *escaped = memory_check(help_escape(path, strlen(path)));
    fprintf(stream, "  The errors of rank %u are in %s, and end with:\n", rank, escaped);
    free(escaped);

    for (const char *line = start, *newline; line < end; line = newline + 1) {
        newline = memchr(line, '\n', (size_t)(end - line));
        if (!newline)
            newline = end;
        escaped = memory_check(help_escape(line, (size_t)(newline - line)));
        fprintf(stream, "    %s\n", escaped);
        free(escaped);
    }
    memory_close(stream);
    return text;
}

/* The quotation goes above the report's last line, "More: ...". */
char *rank_outputs_explain(const struct rank_outputs *outputs, const char *text,
                           const uint32_t *ranks, size_t count)
{
    const char *last = strrchr(text, '\n');
    char *quotation = NULL;
    for (size_t i = 0; last && !quotation && i < count; i++)
        quotation = quote_errors(outputs, ranks[i]);
    if (!quotation)
        return memory_copy(text);

    char *whole = memory_format("%.*s%s%s", (int)(last + 1 - text), text, quotation, last + 1);
    free(quotation);
    return whole;
}

static void free_outlet(struct outlet *outlet)
{
    free(outlet->host_name);
    free(outlet->label);
    free(outlet->recent);
    free(outlet);
}

void rank_outputs_clear(struct rank_outputs *outputs)
{
    TABLE_CLEAR(outputs->outlets, free_outlet);
    destinations_close_files(outputs->destinations);
    for (int stream = 0; stream < STREAMS; stream++) {
        free(outputs->patterns[stream]);
        outputs->patterns[stream] = NULL;
    }
}
