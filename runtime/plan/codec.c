/* A plan as bytes: big-endian 32-bit numbers, and texts as their size and their bytes with the NUL.
 * oobrun and oobd are of one version, so the layout is free to change. */
#include <arpa/inet.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "runtime/plan/plan.h"
#include "runtime/util/memory.h"

struct decoder {
    const char *next;
    size_t left;
    bool valid;
};

/* ---- Encoding ---- */

static void put_number(FILE *stream, size_t number)
{
    uint32_t wire = htonl((uint32_t)number);

    fwrite(&wire, sizeof wire, 1, stream);
}

static void put_text(FILE *stream, const char *text)
{
    put_number(stream, text ? strlen(text) + 1 : 0);
    if (text)
        fwrite(text, strlen(text) + 1, 1, stream);
}

static void put_strv(FILE *stream, const struct strv *words)
{
    put_number(stream, words->count);
    for (size_t i = 0; i < words->count; i++)
        put_text(stream, words->items[i]);
}

static void put_names(FILE *stream, const struct hostnames *names)
{
    put_number(stream, names->count);
    for (uint32_t i = 0; i < names->series_count; i++) {
        put_number(stream, names->series[i].hosts);
        put_text(stream, names->series[i].first_name);
    }
}

static void put_stage(FILE *stream, const struct rank_stage *stage)
{
    put_number(stream, stage->ranks);
    put_number(stream, stage->run_count);
    for (uint32_t i = 0; i < stage->run_count; i++) {
        put_number(stream, stage->runs[i].first_host);
        put_number(stream, stage->runs[i].hosts);
        put_number(stream, stage->runs[i].each);
    }
}

static void put_binding(FILE *stream, const struct plan *plan)
{
    put_number(stream, plan->binding.map_by);
    put_number(stream, plan->binding.bind_to);
    put_number(stream, plan->binding.rank_by);
    put_number(stream, plan->binding.rank_fill);
    put_number(stream, plan->binding.ranks_per_object);
    put_number(stream, plan->binding.cpus_per_rank);
    put_number(stream, plan->binding.threads);
    put_number(stream, plan->binding.map_count);
    put_number(stream, plan->binding.bind_count);
    put_number(stream, plan->binding.listing);
    put_number(stream, plan->binding.implied);
    put_number(stream, plan->binding.report);
    put_number(stream, plan->binding.gpus_per_rank);
    put_text(stream, plan->user_list);
    put_text(stream, plan->cpu_set);
    put_strv(stream, &plan->host_bindings);
    put_strv(stream, &plan->rank_cpus);
}

void *plan_encode(const struct plan *plan, size_t *size)
{
    char *bytes;
    FILE *stream = memory_check(open_memstream(&bytes, size));
    uint32_t stage = 0;

    put_names(stream, &plan->names);
    put_number(stream, plan->app_count);
    for (uint32_t i = 0; i < plan->app_count; i++) {
        const struct app *app = &plan->apps[i];

        put_strv(stream, &app->arguments);
        put_text(stream, app->folder);
        put_number(stream, app->folder_given);
        put_text(stream, app->path);
        put_strv(stream, &app->environment);
        put_number(stream, app->forward_environment);
        put_number(stream, app->ranks);
        for (; stage < plan->map.stage_count && plan->map.stages[stage].app == i; stage++)
            put_stage(stream, &plan->map.stages[stage]);
    }

    put_strv(stream, &plan->forwarded);
    put_strv(stream, &plan->environment);
    put_number(stream, plan->universe_size);
    put_number(stream, plan->rank_variables);
    put_number(stream, plan->keeps_to_slots);
    put_binding(stream, plan);

    memory_close(stream);
    return bytes;
}

/* ---- Decoding. After the first fault, every number reads as 0 and every text as NULL. ---- */

static bool expect(struct decoder *decoder, bool condition)
{
    decoder->valid = decoder->valid && condition;
    return decoder->valid;
}

static uint32_t get_number(struct decoder *decoder, uint32_t low, uint32_t high)
{
    uint32_t wire;

    if (!expect(decoder, decoder->left >= sizeof wire))
        return 0;

    memcpy(&wire, decoder->next, sizeof wire);
    decoder->next += sizeof wire;
    decoder->left -= sizeof wire;
    return expect(decoder, ntohl(wire) >= low && ntohl(wire) <= high) ? ntohl(wire) : 0;
}

/* Points into the bytes. */
static const char *get_text(struct decoder *decoder, bool required)
{
    size_t size = get_number(decoder, required, UINT32_MAX);
    const char *text = decoder->next;

    if (size == 0 || !expect(decoder, size <= decoder->left && strnlen(text, size) == size - 1))
        return NULL;

    decoder->next += size;
    decoder->left -= size;
    return text;
}

static void get_strv(struct decoder *decoder, struct strv *words, uint32_t fewest)
{
    for (uint32_t count = get_number(decoder, fewest, UINT32_MAX); count > 0; count--) {
        const char *word = get_text(decoder, true);

        if (!word)
            return;
        strv_add(words, word);
    }
}

static void get_names(struct decoder *decoder, struct hostnames *names)
{
    uint32_t total = get_number(decoder, 1, HOSTS_MAX);

    while (decoder->valid && names->count < total) {
        uint32_t hosts = get_number(decoder, 1, total - names->count);
        const char *first = get_text(decoder, true);

        expect(decoder, first && hostnames_add(names, first, hosts));
    }
}

static bool runs_overlap(const struct rank_stage *stage)
{
    for (uint32_t i = 1; i < stage->run_count; i++) {
        const struct rank_run *before = &stage->runs[stage->by_host[i - 1]];
        const struct rank_run *run = &stage->runs[stage->by_host[i]];

        if (before->first_host + before->hosts > run->first_host &&
            (before->hosts > 1 || run->hosts > 1))
            return true;
    }
    return false;
}

static void get_stage(struct decoder *decoder, struct plan *plan, uint32_t app, uint32_t ranks_left)
{
    uint32_t hosts = plan->names.count;
    uint32_t ranks = get_number(decoder, 1, ranks_left);
    uint32_t run_count = get_number(decoder, 1, (uint32_t)MIN(ranks, decoder->left));
    struct rank_run *runs = memory_new(run_count, sizeof *runs);
    uint64_t round = 0;

    for (uint32_t i = 0; decoder->valid && i < run_count; i++) {
        runs[i].first_host = get_number(decoder, 0, hosts - 1);
        runs[i].hosts = get_number(decoder, 1, hosts - runs[i].first_host);
        runs[i].each = get_number(decoder, 1, RANKS_MAX);
        round += (uint64_t)runs[i].hosts * runs[i].each;
        expect(decoder, round <= ranks);
    }

    if (decoder->valid) {
        rankmap_add(&plan->map, app, ranks, runs, run_count);
        expect(decoder, !runs_overlap(&plan->map.stages[plan->map.stage_count - 1]));
    }
    free(runs);
}

static void get_app(struct decoder *decoder, struct plan *plan)
{
    plan->apps = memory_grow(plan->apps, plan->app_count, sizeof *plan->apps);

    uint32_t number = plan->app_count++;
    struct app *app = &plan->apps[number];

    *app = (struct app){.first_rank = plan->map.size};
    get_strv(decoder, &app->arguments, 1);
    app->folder = memory_copy(get_text(decoder, true));
    app->folder_given = get_number(decoder, 0, 1);
    app->path = memory_copy(get_text(decoder, false));
    get_strv(decoder, &app->environment, 0);
    app->forward_environment = get_number(decoder, 0, 1);
    app->ranks = get_number(decoder, 1, RANKS_MAX - plan->map.size);

    while (decoder->valid && plan->map.size < app->first_rank + app->ranks)
        get_stage(decoder, plan, number, app->first_rank + app->ranks - plan->map.size);
}

static void get_binding(struct decoder *decoder, struct plan *plan)
{
    plan->binding.map_by = get_number(decoder, 0, LEVEL_PACKAGE);
    plan->binding.bind_to = get_number(decoder, 0, LEVEL_PACKAGE);
    plan->binding.rank_by = get_number(decoder, 0, LEVEL_PACKAGE);
    plan->binding.rank_fill = get_number(decoder, 0, 1);
    plan->binding.ranks_per_object = get_number(decoder, 0, RANKS_MAX);
    plan->binding.cpus_per_rank = get_number(decoder, 0, RANKS_MAX);
    plan->binding.threads = get_number(decoder, 0, 1);
    plan->binding.map_count = get_number(decoder, 0, CPUS_MAX);
    plan->binding.bind_count = get_number(decoder, 0, CPUS_MAX);
    plan->binding.listing = get_number(decoder, 0, LISTING_ORDERED);
    plan->binding.implied = get_number(decoder, 0, 1);
    plan->binding.report = get_number(decoder, 0, 1);
    plan->binding.gpus_per_rank = get_number(decoder, 0, RANKS_MAX);
    plan->user_list = memory_copy(get_text(decoder, false));
    plan->cpu_set = memory_copy(get_text(decoder, false));
    get_strv(decoder, &plan->host_bindings, 0);
    get_strv(decoder, &plan->rank_cpus, 0);
}

struct plan *plan_decode(const void *bytes, size_t size)
{
    struct decoder decoder = {bytes, size, true};
    struct plan *plan = memory_new(1, sizeof *plan);

    get_names(&decoder, &plan->names);
    for (uint32_t apps = get_number(&decoder, 1, RANKS_MAX); decoder.valid && apps > 0; apps--)
        get_app(&decoder, plan);

    get_strv(&decoder, &plan->forwarded, 0);
    get_strv(&decoder, &plan->environment, 0);
    plan->universe_size = get_number(&decoder, 0, RANKS_MAX);
    plan->rank_variables = get_number(&decoder, 0, 1);
    plan->keeps_to_slots = get_number(&decoder, 0, 1);
    get_binding(&decoder, plan);

    if (expect(&decoder, decoder.left == 0))
        return plan;
    plan_free(plan);
    return NULL;
}
