#include "runtime/wireup/shared_topology.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "runtime/hosts/topology.h"
#include "runtime/messages/job.h"
#include "runtime/util/memory.h"
#include "runtime/util/scratch.h"

static char *kept;

void shared_topology_adopt(const char *xml)
{
    if (!kept)
        kept = memory_copy(xml);
}

static bool names_hwloc(char *const *variables)
{
    for (; variables && *variables; variables++) {
        const char *word = strcasestr(*variables, "hwloc_");

        if (word && word < strchrnul(*variables, '='))
            return true;
    }
    return false;
}

/* With hwloc's variables, or Open MPI's parameters for it, the ranks may find another topology. */
static bool has_own_settings(const struct plan *plan)
{
    bool found = names_hwloc(environ) || names_hwloc(plan->forwarded.items) ||
                 names_hwloc(plan->environment.items);

    for (uint32_t app = 0; !found && app < plan->app_count; app++)
        found = names_hwloc(plan->apps[app].environment.items);
    return found;
}

const char *shared_topology_xml(const struct pmi_job *job)
{
    if (has_own_settings(job->settings.plan))
        return NULL;

    if (!kept && (kept = topology_export()))
        message_send(job->settings.channel, CHANNEL_PEER, MESSAGE_TOPOLOGY, NULL, kept);
    return kept;
}

char *shared_topology_write(const struct pmi_job *job)
{
    struct help_report *error = NULL;
    const char *xml = shared_topology_xml(job);
    const char *folder = xml ? scratch_folder(SCRATCH_MEMORY, &error) : NULL;

    help_report_free(error);
    if (!folder)
        return NULL;

    char *path = memory_format("%s/%s.xml", folder, job->name);
    FILE *file = fopen(path, "we");
    bool written = file && fputs(xml, file) >= 0;

    if (file && fclose(file) == 0 && written)
        return path;
    free(path);
    return NULL;
}
