/* mpirun's rank file, which gives each rank a host and processors:
 *
 *     rank 0=node1 slot=1:0-2
 *     rank 1=+n0 slot=4,6
 *
 * +nN is a host by its place in the job's list. */
#ifndef RUNTIME_PLAN_RANKFILE_H
#define RUNTIME_PLAN_RANKFILE_H

#include <stdbool.h>

#include "help/help.h"
#include "runtime/hosts/hostlist.h"
#include "runtime/plan/hostsource.h"
#include "runtime/util/strv.h"

/* Makes `hosts`, which is empty, a list whose turns are the ranks in order, and `cpus` each rank's
 * processors as cpulist_logical() reads them. Unless `known` is NULL, the hosts must be among its.
 */
bool rankfile_read(const char *path, struct hostlist *known, struct hostsource *source,
                   struct hostlist *hosts, struct strv *cpus, struct help_report **error);

#endif
