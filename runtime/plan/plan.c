#include "runtime/plan/plan.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "runtime/plan/environment.h"
#include "runtime/plan/hostsource.h"
#include "runtime/plan/placement.h"
#include "runtime/util/memory.h"

struct planner {
    struct plan *plan;
    const struct plan_request *request;
    char *const *environment;
    struct help_report **error;
    struct hostsource hosts;
};

static char *absolute_folder(const char *folder, struct help_report **error)
{
    if (folder && folder[0] == '/')
        return memory_copy(folder);

    /* This keeps the links in $PWD, which other hosts are likelier to have than their targets. */
    char *current = get_current_dir_name();

    if (!current) {
        *error = help_report("current-folder-unknown", HELP_ARGS("cause", strerror(errno)));
        return NULL;
    }
    if (!folder)
        return current;

    char *joined = memory_format("%s/%s", strcmp(current, "/") ? current : "", folder);

    free(current);
    return joined;
}

static bool describe_app(struct planner *planner, uint32_t number)
{
    const struct app_request *all = &planner->request->all;
    const struct app_request *own = &planner->request->apps[number];
    struct app *app = &planner->plan->apps[number];

    for (size_t i = 0; i < own->arguments.count; i++)
        strv_add(&app->arguments, own->arguments.items[i]);

    /* What is merely forwarded must not win over what was set for all programs. */
    environment_resolve(&app->environment, &own->listed, planner->environment);
    if (app->environment.count > 0)
        environment_resolve(&app->environment, &all->environment, planner->environment);
    environment_resolve(&app->environment, &own->environment, planner->environment);

    app->forward_environment = (own->forwarding ? own : all)->forwarding != FORWARD_LISTED;
    app->path = memory_copy(own->path);
    app->folder_given = own->folder != NULL;
    app->folder = absolute_folder(own->folder, planner->error);
    return app->folder != NULL;
}

static bool place_app(struct planner *planner, uint32_t number)
{
    const struct plan_request *request = planner->request;
    const struct app_request *own = &request->apps[number];
    struct placement placement = {
        .app = number,
        .ranks = own->ranks,
        .ranks_per_host = own->ranks_per_host ? own->ranks_per_host : request->all.ranks_per_host,
        .by_node = request->by_node,
    };
    const struct hostlist *hosts = hostsource_read(&planner->hosts, own, planner->error);

    return hosts && placement_add(planner->plan, hosts, &placement, planner->error);
}

static bool any_app_forwards(const struct plan *plan)
{
    for (uint32_t i = 0; i < plan->app_count; i++) {
        if (plan->apps[i].forward_environment)
            return true;
    }
    return false;
}

struct plan *plan_make(const struct plan_request *request, char *const *environment,
                       struct help_report **error)
{
    struct plan *plan = memory_new(1, sizeof *plan);
    struct planner planner = {
        .plan = plan,
        .request = request,
        .environment = environment,
        .error = error,
        .hosts = {.request = request, .environment = environment},
    };
    bool sound = true;

    plan->app_count = request->app_count;
    plan->apps = memory_new(plan->app_count, sizeof *plan->apps);
    for (uint32_t i = 0; sound && i < plan->app_count; i++)
        sound = describe_app(&planner, i) && place_app(&planner, i);
    hostsource_clear(&planner.hosts);

    if (!sound) {
        plan_free(plan);
        return NULL;
    }

    for (uint32_t i = 0; i < plan->hosts.count; i++)
        hostnames_add(&plan->names, plan->hosts.hosts[i].name, 1);
    if (any_app_forwards(plan))
        environment_forward(&plan->forwarded, environment);
    environment_resolve(&plan->environment, &request->all.listed, environment);
    environment_resolve(&plan->environment, &request->all.environment, environment);
    plan->rank_variables = request->rank_variables;
    plan->binding = request->binding;
    return plan;
}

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
    rankmap_clear(&plan->map);
    hostlist_clear(&plan->hosts);
    hostnames_clear(&plan->names);
    free(plan);
}
