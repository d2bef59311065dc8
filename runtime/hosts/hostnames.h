/* The names of a job's hosts by their numbers, in space that grows with the pattern and not with
 * the hosts: names that count upwards, as n08, n09 and n10 do, make one series. */
#ifndef RUNTIME_HOSTS_HOSTNAMES_H
#define RUNTIME_HOSTS_HOSTNAMES_H

#include "runtime/hosts/hostlist.h"

#define HOST_NAME_SIZE (HOST_NAME_LENGTH_MAX + 1)

struct name_series {
    char *first_name;
    uint32_t first_host;
    uint32_t hosts;
};

/* All zeros is the empty list. */
struct hostnames {
    uint32_t count; /* of hosts */
    uint32_t series_count;
    struct name_series *series;
};

/* Appends `hosts` names, at least one, that count up from `first`. False, with nothing appended,
 * unless all of them are host names. */
bool hostnames_add(struct hostnames *names, const char *first, uint32_t hosts);

/* Writes the name of a host below names->count, and returns `name`. */
const char *hostnames_get(const struct hostnames *names, uint32_t host, char name[HOST_NAME_SIZE]);

void hostnames_clear(struct hostnames *names);

#endif
