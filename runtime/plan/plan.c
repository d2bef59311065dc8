#include "runtime/plan/plan.h"

#include <stdlib.h>

void plan_free(struct plan *plan)
{
    if (!plan)
        return;

    for (uint32_t i = 0; i < plan->app_count; i++) {
        strv_clear(&plan->apps[i].arguments);
        strv_clear(&plan->apps[i].environment);
        free(plan->apps[i].folder);
        free(plan->apps[i].path);
    }
    free(plan->apps);

    strv_clear(&plan->forwarded);
    strv_clear(&plan->environment);
    free(plan->user_list);
    free(plan->cpu_set);
    strv_clear(&plan->host_bindings);
    strv_clear(&plan->rank_cpus);
    rankmap_clear(&plan->map);
    hostlist_clear(&plan->hosts);
    hostlist_clear(&plan->pool);
    hostnames_clear(&plan->names);
    free(plan);
}
