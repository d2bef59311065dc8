#include "runtime/hosts/hostnames.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "runtime/util/memory.h"

/* Writes `first` with `amount` added to its last number, which keeps its width if it can: n09 and 1
 * give n10. False if it has no number to add to, or grows too long. */
static bool count_up(char name[HOST_NAME_SIZE], const char *first, uint32_t amount)
{
    size_t at = (size_t)snprintf(name, HOST_NAME_SIZE, "%s", first);

    while (at > 0 && !isdigit((unsigned char)name[at - 1]))
        at--;
    if (at == 0)
        return amount == 0;

    for (uint64_t carry = amount; carry > 0; carry /= 10) {
        if (at > 0 && isdigit((unsigned char)name[at - 1]))
            carry += (uint64_t)(name[--at] - '0');
        else if (strlen(name) < HOST_NAME_LENGTH_MAX)
            memmove(name + at + 1, name + at, strlen(name + at) + 1);
        else
            return false;
        name[at] = (char)('0' + carry % 10);
    }
    return true;
}

bool hostnames_add(struct hostnames *names, const char *first, uint32_t hosts)
{
    struct name_series *last = names->series ? &names->series[names->series_count - 1] : NULL;
    char name[HOST_NAME_SIZE];

    if (!host_word_is_safe(first) || !count_up(name, first, hosts - 1))
        return false;

    if (last && count_up(name, last->first_name, last->hosts) && strcmp(name, first) == 0) {
        last->hosts += hosts;
    } else {
        names->series = memory_grow(names->series, names->series_count, sizeof *names->series);
        names->series[names->series_count++] =
            (struct name_series){memory_copy(first), names->count, hosts};
    }
    names->count += hosts;
    return true;
}

static int compare_host_with_series(const void *key, const void *item)
{
    const struct name_series *series = item;
    uint32_t host = *(const uint32_t *)key;

    return host < series->first_host ? -1 : host - series->first_host >= series->hosts;
}

const char *hostnames_get(const struct hostnames *names, uint32_t host, char name[HOST_NAME_SIZE])
{
    const struct name_series *series = bsearch(&host, names->series, names->series_count,
                                               sizeof *series, compare_host_with_series);

    count_up(name, series->first_name, host - series->first_host);
    return name;
}

void hostnames_clear(struct hostnames *names)
{
    for (uint32_t i = 0; i < names->series_count; i++)
        free(names->series[i].first_name);
    free(names->series);
    *names = (struct hostnames){0};
}
