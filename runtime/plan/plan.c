#include "runtime/plan/plan.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "runtime/plan/environment.h"
#include "runtime/plan/hostsource.h"
#include "runtime/plan/memory.h"
#include "runtime/plan/placement.h"

struct planner {
    struct plan *plan;
    const struct plan_request *request;
    char *const *environment;
    struct help_report **error;
    struct hostlist shared_hosts; /* read once, as they may come from a pipe */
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
        words_add(&app->arguments, own->arguments.items[i]);
    environment_resolve(&app->environment, &own->environment, planner->environment);
    app->forward_environment = !own->no_forwarding && !all->no_forwarding;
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

    bool shares = own->host_lists.count == 0 && own->host_files.count == 0;
    struct app_request source = shares ? request->all : *own;
    struct hostlist own_hosts = {0};
    struct hostlist *hosts = shares ? &planner->shared_hosts : &own_hosts;

    if (source.host_files.count == 0)
        source.host_files = request->all.host_files;

    bool placed = (hosts->count > 0 || hostsource_read(hosts, &source, request->no_oversubscribe,
                                                       planner->environment, planner->error)) &&
                  placement_add(planner->plan, hosts, &placement, planner->error);

    hostlist_clear(&own_hosts);
    return placed;
}

struct plan *plan_make(const struct plan_request *request, char *const *environment,
                       struct help_report **error)
{
    struct plan *plan = memory_new(1, sizeof *plan);
    struct planner planner = {
        .plan = plan, .request = request, .environment = environment, .error = error};
    bool sound = true;

    plan->app_count = request->app_count;
    plan->apps = memory_new(plan->app_count, sizeof *plan->apps);
    for (uint32_t i = 0; sound && i < plan->app_count; i++)
        sound = describe_app(&planner, i) && place_app(&planner, i);
    hostlist_clear(&planner.shared_hosts);

    if (!sound) {
        plan_free(plan);
        return NULL;
    }

    if (!request->all.no_forwarding)
        environment_forward(&plan->forwarded, environment);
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
        words_clear(&plan->apps[i].arguments);
        words_clear(&plan->apps[i].environment);
        free(plan->apps[i].folder);
        free(plan->apps[i].path);
    }
    free(plan->apps);

    words_clear(&plan->forwarded);
    words_clear(&plan->environment);
    rankmap_clear(&plan->map);
    hostlist_clear(&plan->hosts);
    free(plan);
}
