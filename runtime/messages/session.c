#include "runtime/messages/session.h"

#include <stdlib.h>

#include "runtime/util/memory.h"

static void append(json_t *array, json_t *item)
{
    if (json_array_append_new(array, item))
        memory_exhausted();
}

/* ---- Sets of hosts ---- */

static void add_span(struct host_set *set, struct span span)
{
    set->spans = memory_grow(set->spans, set->count, sizeof *set->spans);
    set->spans[set->count++] = span;
}

void host_set_add(struct host_set *set, int host)
{
    struct span *last = set->count ? &set->spans[set->count - 1] : NULL;

    if (last && last->first + last->count == host)
        last->count++;
    else
        add_span(set, (struct span){host, 1});
}

bool host_set_holds(const struct host_set *set, int host)
{
    for (size_t i = 0; i < set->count; i++) {
        if (span_holds(set->spans[i], host))
            return true;
    }
    return false;
}

void host_set_clear(struct host_set *set)
{
    free(set->spans);
    *set = (struct host_set){0};
}

json_t *host_set_pack(const struct host_set *set)
{
    json_t *pairs = memory_check(json_array());

    for (size_t i = 0; i < set->count; i++)
        append(pairs, json_pack("[ii]", set->spans[i].first, set->spans[i].count));
    return pairs;
}

bool host_set_unpack(struct host_set *set, json_t *packed, uint32_t limit)
{
    uint64_t total = 0;
    size_t index;
    json_t *pair;

    json_array_foreach (packed, index, pair) {
        struct span span;

        if (json_unpack(pair, "[ii]", &span.first, &span.count) < 0 || span.first < 0 ||
            span.count < 1 || span.count > (int)limit - span.first ||
            (total += (uint64_t)span.count) > limit)
            return false;
        add_span(set, span);
    }
    return true;
}

/* ---- Wishes ---- */

json_t *job_wish_pack(const struct job_wish *wish)
{
    return memory_check(json_pack("{s[o o o i i b]}", "wish", host_set_pack(&wish->candidates),
                                  host_set_pack(&wish->spares), host_set_pack(&wish->avoided),
                                  wish->freedom, wish->slots_per_rank, wish->oversubscribe));
}

bool job_wish_unpack(struct job_wish *wish, json_t *head, uint32_t host_count)
{
    json_t *sets[3];
    int freedom;
    int oversubscribe;

    *wish = (struct job_wish){0};
    if (json_unpack(head, "{s[o o o i i b]}", "wish", &sets[0], &sets[1], &sets[2], &freedom,
                    &wish->slots_per_rank, &oversubscribe) < 0 ||
        freedom < 0 || freedom >= FREEDOMS ||
        wish->slots_per_rank < (freedom == FREEDOM_NONE ? 0 : 1))
        return false;

    wish->freedom = freedom;
    wish->oversubscribe = oversubscribe;
    return host_set_unpack(&wish->candidates, sets[0], host_count) &&
           host_set_unpack(&wish->spares, sets[1], host_count) &&
           host_set_unpack(&wish->avoided, sets[2], host_count);
}

void job_wish_clear(struct job_wish *wish)
{
    host_set_clear(&wish->candidates);
    host_set_clear(&wish->spares);
    host_set_clear(&wish->avoided);
}

/* ---- An instance's hosts ---- */

json_t *host_pack(const struct host *host)
{
    return memory_check(json_pack("[s I I b s?]", host->name, (json_int_t)host->slots,
                                  (json_int_t)host->max_slots, host->slots_given, host->binding));
}

bool hostlist_unpack(struct hostlist *list, json_t *packed)
{
    size_t index;
    json_t *entry;

    json_array_foreach (packed, index, entry) {
        const char *name;
        json_int_t slots;
        json_int_t max_slots;
        int given;
        json_t *binding;

        if (json_unpack(entry, "[s I I b o]", &name, &slots, &max_slots, &given, &binding) < 0 ||
            !host_word_is_safe(name) || hostlist_find(list, name) != HOST_NONE)
            return false;
        hostlist_append(list, &(struct host){.name = (char *)name,
                                             .slots = (uint32_t)slots,
                                             .max_slots = (uint32_t)max_slots,
                                             .slots_given = given,
                                             .binding = (char *)json_string_value(binding)});
    }
    return list->count > 0;
}
