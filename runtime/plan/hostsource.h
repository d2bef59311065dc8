/* Where a program's hosts come from: -H and -f, else the instance, a default host file or the batch
 * system, else this host alone. */
#ifndef RUNTIME_PLAN_HOSTSOURCE_H
#define RUNTIME_PLAN_HOSTSOURCE_H

#include "help/help.h"
#include "runtime/hosts/aliases.h"
#include "runtime/hosts/hostlist.h"
#include "runtime/plan/request.h"

/* Zero it, then set `request` and `environment`. */
struct hostsource {
    const struct plan_request *request;
    char *const *environment;

    /* Private. What all programs share is read once, as it may come from a pipe. */
    struct hostlist in_shared_files;
    struct hostlist shared;
    struct hostlist **own;
    uint32_t own_count;
    struct hostlist excluded;
    struct hostlist allocation; /* Slurm's, once the user has named hosts too */
    struct host_aliases aliases;
};

/* One program's hosts, with at least one slot. Given both, -H picks among the hosts of -f. A host
 * that is excluded has no slots. The list has turns only if they are to be followed, and lives
 * until hostsource_clear(). NULL with a report. */
struct hostlist *hostsource_read(struct hostsource *source, const struct app_request *app,
                                 struct help_report **error);

bool hostsource_names_hosts(const struct app_request *app);

/* Whether --exclude or --nolocal leaves it out. Only after hostsource_read(). */
bool hostsource_excludes(struct hostsource *source, const struct host *host);

void hostsource_clear(struct hostsource *source);

#endif
