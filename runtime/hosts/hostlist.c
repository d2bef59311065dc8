#include "runtime/hosts/hostlist.h"

#include <stdlib.h>
#include <string.h>

#include "runtime/util/memory.h"
#include "runtime/util/table.h"

struct host_entry {
    uint32_t number;
    UT_hash_handle hh;
};

uint32_t hostlist_append(struct hostlist *list, const struct host *host)
{
    list->hosts = memory_grow(list->hosts, list->count, sizeof *list->hosts);

    struct host *copy = &list->hosts[list->count];

    *copy = *host;
    copy->name = memory_copy(host->name);
    copy->user = memory_copy(host->user);
    copy->binding = memory_copy(host->binding);
    return list->count++;
}

uint32_t hostlist_find(struct hostlist *list, const char *name)
{
    struct host_entry *entry;

    for (uint32_t number = HASH_COUNT(list->index); number < list->count; number++) {
        const char *key = list->hosts[number].name;

        entry = memory_new(1, sizeof *entry);
        entry->number = number;
        HASH_ADD_KEYPTR(hh, list->index, key, strlen(key), entry);
    }

    HASH_FIND_STR(list->index, name, entry);
    return entry ? entry->number : HOST_NONE;
}

bool hostlist_has_slot(const struct hostlist *list)
{
    for (uint32_t i = 0; i < list->count; i++) {
        if (list->hosts[i].slots > 0)
            return true;
    }
    return false;
}

void hostlist_add_turn(struct hostlist *list, uint32_t host, uint32_t slots)
{
    if (list->turn_count == 0 || list->turns[list->turn_count - 1].host != host) {
        list->turns = memory_grow(list->turns, list->turn_count, sizeof *list->turns);
        list->turns[list->turn_count++] = (struct host_turn){.host = host};
    }
    list->turns[list->turn_count - 1].slots += slots;
    list->turns[list->turn_count - 1].mentions++;
}

void hostlist_clear(struct hostlist *list)
{
    TABLE_CLEAR(list->index, free);
    for (uint32_t i = 0; i < list->count; i++) {
        free(list->hosts[i].name);
        free(list->hosts[i].user);
        free(list->hosts[i].binding);
    }
    free(list->hosts);
    free(list->turns);
    *list = (struct hostlist){0};
}

bool host_word_is_safe(const char *word)
{
    size_t length = strspn(word, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
                                 "0123456789._-:%");

    /* Names also end up in paths, so "." and ".." must not be names. */
    return length > 0 && length <= HOST_NAME_LENGTH_MAX && !word[length] && !strchr("-.%", word[0]);
}
