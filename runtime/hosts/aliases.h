/* Gives each machine one name, however the user spells it, so that it is one host of the job. */
#ifndef RUNTIME_HOSTS_ALIASES_H
#define RUNTIME_HOSTS_ALIASES_H

#include "runtime/hosts/hostlist.h"

/* All zeros is ready for use. */
struct host_aliases {
    /* Private. */
    struct hostlist *known;
    struct hostlist short_names; /* of the known hosts; `placed` is the host's number */
    char *local_name;
};

/* Makes the names of these hosts, an allocation's or an instance's, win over other spellings.
 * `local_name` is the name that this machine has among them, or NULL to find that out. */
void host_aliases_prefer(struct host_aliases *aliases, struct hostlist *known,
                         const char *local_name);

/* The name for a host: a known host's if it differs only in case or by a domain that one of them
 * leaves out, for this machine the first name that it was given, and otherwise `name` itself. */
const char *host_aliases_resolve(struct host_aliases *aliases, const char *name,
                                 const struct host *details);

void host_aliases_clear(struct host_aliases *aliases);

#endif
