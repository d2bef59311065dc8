#include "runtime/hosts/aliases.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "runtime/hosts/local.h"
#include "runtime/util/memory.h"

/* The name in lower case and without its domain. */
static char *shorten(const char *name, char result[HOST_NAME_LENGTH_MAX + 1])
{
    size_t length = 0;

    for (; length < HOST_NAME_LENGTH_MAX && name[length] && name[length] != '.'; length++)
        result[length] = (char)tolower((unsigned char)name[length]);
    result[length] = '\0';
    return result;
}

void host_aliases_prefer(struct host_aliases *aliases, struct hostlist *known,
                         const char *local_name)
{
    aliases->known = known;
    if (local_name && hostlist_find(known, local_name) != HOST_NONE)
        aliases->local_name = memory_copy(local_name);

    for (uint32_t number = 0; number < known->count; number++) {
        const struct host *host = &known->hosts[number];
        char name[HOST_NAME_LENGTH_MAX + 1];
        uint32_t twin = hostlist_find(&aliases->short_names, shorten(host->name, name));

        /* A short name that two hosts share stands for neither. */
        if (twin != HOST_NONE)
            aliases->short_names.hosts[twin].placed = HOST_NONE;
        else
            hostlist_append(&aliases->short_names, &(struct host){.name = name, .placed = number});
        if (!aliases->local_name && !host_needs_login(host->name, host->user, host->port))
            aliases->local_name = memory_copy(host->name);
    }
}

static const char *find_known(struct host_aliases *aliases, const char *name)
{
    char short_name[HOST_NAME_LENGTH_MAX + 1];

    if (hostlist_find(aliases->known, name) != HOST_NONE)
        return name;

    uint32_t entry = hostlist_find(&aliases->short_names, shorten(name, short_name));

    if (entry == HOST_NONE || aliases->short_names.hosts[entry].placed == HOST_NONE)
        return NULL;

    const char *known = aliases->known->hosts[aliases->short_names.hosts[entry].placed].name;
    bool other_domain = strchr(name, '.') && strchr(known, '.') && strcasecmp(name, known) != 0;

    return other_domain ? NULL : known;
}

const char *host_aliases_resolve(struct host_aliases *aliases, const char *name,
                                 const struct host *details)
{
    const char *known = aliases->known ? find_known(aliases, name) : NULL;

    if (known)
        return known;
    if (host_needs_login(name, details->user, details->port))
        return name;
    if (!aliases->local_name)
        aliases->local_name = memory_copy(name);
    return aliases->local_name;
}

void host_aliases_clear(struct host_aliases *aliases)
{
    hostlist_clear(&aliases->short_names);
    free(aliases->local_name);
    *aliases = (struct host_aliases){0};
}
