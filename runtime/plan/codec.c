/* A plan as bytes: big-endian 32-bit numbers, and texts as their size and their bytes with the NUL.
 * Hosts whose names count upwards travel as one group. oobrun and oobd are of one version, so the
 * layout is free to change. */
#include <arpa/inet.h>
#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "runtime/plan/memory.h"
#include "runtime/plan/plan.h"

#define NAME_SIZE (HOST_NAME_LENGTH_MAX + 2) /* with room for a carry */

struct decoder {
    const char *next;
    size_t left;
    bool sound;
};

/* Adds one to the last number of a safe name: n09 becomes n10, and n99 becomes n100. */
static bool count_up(char name[NAME_SIZE])
{
    size_t at = strlen(name);

    while (at > 0 && !isdigit((unsigned char)name[at - 1]))
        at--;
    if (at == 0)
        return false;

    while (at > 0 && name[at - 1] == '9')
        name[--at] = '0';
    if (at > 0 && isdigit((unsigned char)name[at - 1])) {
        name[at - 1]++;
    } else {
        memmove(name + at + 1, name + at, strlen(name + at) + 1);
        name[at] = '1';
    }
    return strlen(name) <= HOST_NAME_LENGTH_MAX;
}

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

static void put_words(FILE *stream, const struct words *words)
{
    put_number(stream, words->count);
    for (size_t i = 0; i < words->count; i++)
        put_text(stream, words->items[i]);
}

static bool same_login(const struct host *a, const struct host *b)
{
    return a->port == b->port && strcmp(a->user ? a->user : "", b->user ? b->user : "") == 0;
}

static void put_hosts(FILE *stream, const struct hostlist *list)
{
    put_number(stream, list->count);
    for (uint32_t first = 0, end = 1; first < list->count; first = end++) {
        const struct host *host = &list->hosts[first];
        char name[NAME_SIZE];

        snprintf(name, sizeof name, "%s", host->name);
        while (end < list->count && same_login(host, &list->hosts[end]) && count_up(name) &&
               strcmp(name, list->hosts[end].name) == 0)
            end++;

        put_number(stream, end - first);
        put_text(stream, host->name);
        put_text(stream, host->user);
        put_number(stream, host->port);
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

void *plan_encode(const struct plan *plan, size_t *size)
{
    char *bytes;
    FILE *stream = memory_check(open_memstream(&bytes, size));
    uint32_t stage = 0;

    put_hosts(stream, &plan->hosts);
    put_number(stream, plan->app_count);
    for (uint32_t i = 0; i < plan->app_count; i++) {
        const struct app *app = &plan->apps[i];

        put_words(stream, &app->arguments);
        put_text(stream, app->folder);
        put_number(stream, app->folder_given);
        put_text(stream, app->path);
        put_words(stream, &app->environment);
        put_number(stream, app->forward_environment);
        put_number(stream, app->ranks);
        for (; stage < plan->map.stage_count && plan->map.stages[stage].app == i; stage++)
            put_stage(stream, &plan->map.stages[stage]);
    }

    put_words(stream, &plan->forwarded);
    put_words(stream, &plan->environment);
    put_number(stream, plan->rank_variables);
    put_number(stream, plan->binding.map_by);
    put_number(stream, plan->binding.bind_to);
    put_number(stream, plan->binding.cpus_per_rank);
    put_number(stream, plan->binding.report);

    memory_close(stream);
    return bytes;
}

/* ---- Decoding. After the first fault, every number reads as 0 and every text as NULL. ---- */

static bool expect(struct decoder *decoder, bool condition)
{
    decoder->sound = decoder->sound && condition;
    return decoder->sound;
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

static void get_words(struct decoder *decoder, struct words *words, uint32_t fewest)
{
    for (uint32_t count = get_number(decoder, fewest, UINT32_MAX); count > 0; count--) {
        const char *word = get_text(decoder, true);

        if (!word)
            return;
        words_add(words, word);
    }
}

static void get_hosts(struct decoder *decoder, struct hostlist *list)
{
    uint32_t total = get_number(decoder, 1, HOSTS_MAX);

    while (decoder->sound && list->count < total) {
        uint32_t count = get_number(decoder, 1, total - list->count);
        const char *first = get_text(decoder, true);
        const char *user = get_text(decoder, false);
        uint16_t port = (uint16_t)get_number(decoder, 0, UINT16_MAX);
        char name[NAME_SIZE];

        if (!first ||
            !expect(decoder, host_word_is_safe(first) && (!user || host_word_is_safe(user))))
            return;

        snprintf(name, sizeof name, "%s", first);
        for (uint32_t i = 0; i < count && expect(decoder, i == 0 || count_up(name)); i++)
            hostlist_append(list, &(struct host){.name = name, .user = (char *)user, .port = port});
    }
}

static bool runs_overlap(const struct rank_stage *stage)
{
    for (uint32_t i = 1; i < stage->run_count; i++) {
        const struct rank_run *before = &stage->runs[stage->by_host[i - 1]];

        if (before->first_host + before->hosts > stage->runs[stage->by_host[i]].first_host)
            return true;
    }
    return false;
}

static void get_stage(struct decoder *decoder, struct plan *plan, uint32_t app, uint32_t ranks_left)
{
    uint32_t hosts = plan->hosts.count;
    uint32_t ranks = get_number(decoder, 1, ranks_left);
    uint32_t run_count = get_number(decoder, 1, hosts);
    struct rank_run *runs = memory_new(run_count, sizeof *runs);
    uint64_t round = 0;

    for (uint32_t i = 0; decoder->sound && i < run_count; i++) {
        runs[i].first_host = get_number(decoder, 0, hosts - 1);
        runs[i].hosts = get_number(decoder, 1, hosts - runs[i].first_host);
        runs[i].each = get_number(decoder, 1, RANKS_MAX);
        round += (uint64_t)runs[i].hosts * runs[i].each;
        expect(decoder, round <= ranks);
    }

    if (decoder->sound) {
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
    get_words(decoder, &app->arguments, 1);
    app->folder = memory_copy(get_text(decoder, true));
    app->folder_given = get_number(decoder, 0, 1);
    app->path = memory_copy(get_text(decoder, false));
    get_words(decoder, &app->environment, 0);
    app->forward_environment = get_number(decoder, 0, 1);
    app->ranks = get_number(decoder, 1, RANKS_MAX - plan->map.size);

    while (decoder->sound && plan->map.size < app->first_rank + app->ranks)
        get_stage(decoder, plan, number, app->first_rank + app->ranks - plan->map.size);
}

struct plan *plan_decode(const void *bytes, size_t size)
{
    struct decoder decoder = {bytes, size, true};
    struct plan *plan = memory_new(1, sizeof *plan);

    get_hosts(&decoder, &plan->hosts);
    for (uint32_t apps = get_number(&decoder, 1, RANKS_MAX); decoder.sound && apps > 0; apps--)
        get_app(&decoder, plan);

    get_words(&decoder, &plan->forwarded, 0);
    get_words(&decoder, &plan->environment, 0);
    plan->rank_variables = get_number(&decoder, 0, 1);
    plan->binding.map_by = get_number(&decoder, LEVEL_NONE, LEVEL_PACKAGE);
    plan->binding.bind_to = get_number(&decoder, LEVEL_NONE, LEVEL_PACKAGE);
    plan->binding.cpus_per_rank = get_number(&decoder, 0, UINT32_MAX);
    plan->binding.report = get_number(&decoder, 0, 1);

    if (expect(&decoder, decoder.left == 0))
        return plan;
    plan_free(plan);
    return NULL;
}
