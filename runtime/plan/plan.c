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
    const struct hostlist *pooled; /* the shared list, once it is in the pool */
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

static void add_missing(struct hostlist *list, const struct hostlist *hosts)
{
    bool was_empty = list->count == 0;

    for (uint32_t i = 0; i < hosts->count; i++) {
        const struct host *host = &hosts->hosts[i];

        if (host->slots > 0 && (was_empty || hostlist_find(list, host->name) == HOST_NONE))
            hostlist_append(list, host);
    }
}

static uint32_t count_processors(void)
{
    struct cpus own;

    if (sched_getaffinity(0, sizeof own, own.sets) != 0)
        return 1;
    return (uint32_t)CPU_COUNT_S(sizeof own, own.sets);
}

static uint32_t count_universe(const struct planner *planner)
{
    const struct plan *plan = planner->plan;
    uint64_t slots = 0;

    for (uint32_t i = 0; i < plan->pool.count; i++)
        slots += plan->pool.hosts[i].slots;
    if (planner->hosts.is_unlisted)
        slots += count_processors() - 1;
    if (slots > RANKS_MAX)
        return RANKS_MAX;
    return slots > plan->map.size ? (uint32_t)slots : plan->map.size;
}

bool plan_read_hosts(const struct plan_request *request, char *const *environment,
                     struct hostlist *hosts, struct help_report **error)
{
    struct hostsource source = {.request = request, .environment = environment};
    const struct hostlist *read = hostsource_read(&source, &(struct app_request){0}, error);

    if (read)
        add_missing(hosts, read);
    if (read && source.is_unlisted)
        hosts->hosts[0].slots = count_processors();
    hostsource_clear(&source);
    return read != NULL;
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

    if (hosts && (hosts != planner->pooled || hostsource_names_hosts(own)))
        add_missing(&planner->plan->pool, hosts);
    if (!hostsource_names_hosts(own))
        planner->pooled = hosts;
    if (placement.ranks_per_host || placement.by_node || hostsource_names_hosts(own))
        planner->plan->movable = false;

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

    plan->movable = true;
    plan->slots_per_rank = 1;
    plan->oversubscribe = request->oversubscribe == OVERSUBSCRIBE_ASKED;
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
    plan->universe_size = count_universe(&planner);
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
    hostlist_clear(&plan->pool);
    hostnames_clear(&plan->names);
    free(plan);
}
