#include "runtime/plan/planner.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "runtime/plan/environment.h"
#include "runtime/plan/hostsource.h"
#include "runtime/plan/placement.h"
#include "runtime/plan/rankfile.h"
#include "runtime/plan/survey.h"
#include "runtime/util/memory.h"

struct planner {
    struct plan *plan;
    const struct plan_request *request;
    char *const *environment;
    struct help_report **error;
    struct hostsource hosts;
    struct hostlist **lists;   /* by program */
    struct hostlist rank_file; /* its hosts, with a turn for each run of ranks */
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
    app->folder_given = own->folder || all->folder;
    app->folder = absolute_folder(own->folder ? own->folder : all->folder, planner->error);
    return app->folder != NULL;
}

/* ---- Hosts ---- */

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

static uint32_t count_universe(const struct plan *plan)
{
    uint64_t slots = 0;

    for (uint32_t i = 0; i < plan->pool.count - plan->spare_count; i++)
        slots += plan->pool.hosts[i].slots;
    if (plan->pool.hosts[0].stands_in)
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
    if (read && read->hosts[0].stands_in)
        hosts->hosts[0].slots = count_processors();
    hostsource_clear(&source);
    return read != NULL;
}

/* With a rank file, the other lists only say which hosts there are. */
static bool read_rank_file(struct planner *planner)
{
    struct plan *plan = planner->plan;
    struct hostlist *listed = plan->app_count == 1 ? planner->lists[0] : &plan->pool;
    bool unlisted = listed->hosts[0].stands_in;

    if (!rankfile_read(planner->request->rank_file, unlisted ? NULL : listed, &planner->hosts,
                       &planner->rank_file, &plan->rank_cpus, planner->error))
        return false;

    if (unlisted)
        hostlist_clear(&plan->pool);
    add_missing(&plan->pool, &planner->rank_file);
    for (uint32_t i = 0; i < plan->app_count; i++)
        planner->lists[i] = &planner->rank_file;
    return true;
}

static bool read_lists(struct planner *planner)
{
    const struct plan_request *request = planner->request;
    bool shared_is_pooled = false;

    for (uint32_t i = 0; i < request->app_count; i++) {
        bool is_shared = !hostsource_names_hosts(&request->apps[i]);

        planner->lists[i] = hostsource_read(&planner->hosts, &request->apps[i], planner->error);
        if (!planner->lists[i])
            return false;
        if (!is_shared || !shared_is_pooled)
            add_missing(&planner->plan->pool, planner->lists[i]);
        shared_is_pooled |= is_shared;
    }
    return !request->rank_file || read_rank_file(planner);
}

/* Returns whether the list can do without them. */
static bool take_out_spares(const struct planner *planner, struct hostlist *list)
{
    const struct plan *plan = planner->plan;

    for (uint32_t i = plan->pool.count - plan->spare_count; i < plan->pool.count; i++) {
        uint32_t number = hostlist_find(list, plan->pool.hosts[i].name);

        if (number != HOST_NONE && list == &planner->rank_file)
            return false;
        if (number != HOST_NONE)
            list->hosts[number].slots = 0;
    }
    return hostlist_has_slot(list);
}

static bool set_spares_aside(struct planner *planner)
{
    struct plan *plan = planner->plan;
    bool possible = planner->request->spares < plan->pool.count;

    plan->spare_count = planner->request->spares;
    for (uint32_t i = 0; possible && plan->spare_count > 0 && i < plan->app_count; i++)
        possible = take_out_spares(planner, planner->lists[i]);

    if (!possible)
        *planner->error =
            help_report("too-many-spares", HELP_ARGS("spares", HELP_NUMBER(plan->spare_count),
                                                     "hosts", HELP_NUMBER(plan->pool.count)));
    return possible;
}

/* ---- Ranks ---- */

static struct placement placement_of(const struct planner *planner, uint32_t number)
{
    const struct plan_request *request = planner->request;
    const struct app_request *own = &request->apps[number];
    const struct app_request *counting = own->ranks_per_host ? own : &request->all;
    bool by_slot = request->map_spread == SPREAD_BY_SLOT && !request->binding.ranks_per_object;
    struct placement placement = {
        .app = number,
        .ranks = own->ranks,
        .ranks_per_host = counting->ranks_per_host,
        .in_turns = request->sequential || request->rank_file ||
                    (by_slot && (!counting->ranks_per_host || counting->per_turn)),
    };
    uint32_t placed = planner->plan->map.size;
    uint32_t listed = (uint32_t)planner->plan->rank_cpus.count;

    if (!own->ranks && placed < listed)
        placement.ranks = listed - placed;
    return placement;
}

static bool shapes_differ(const struct hostlist *pool)
{
    for (uint32_t i = 1; i < pool->count; i++)
        if (memcmp(pool->hosts[i].shape.objects, pool->hosts[0].shape.objects,
                   sizeof pool->hosts[0].shape.objects) != 0)
            return true;
    return false;
}

static bool place_apps(struct planner *planner)
{
    struct plan *plan = planner->plan;
    const struct plan_request *request = planner->request;
    struct placer placer = {.plan = plan, .request = request};
    bool by_shape = request->binding.ranks_per_object || request->map_spread == SPREAD_BY_OBJECT;
    bool valid = true;

    plan->movable = !request->map_spread && !request->rank_spread && !by_shape;
    plan->tied =
        request->sequential || request->rank_file || (by_shape && shapes_differ(&plan->pool));
    for (uint32_t i = 0; valid && i < plan->app_count; i++) {
        struct placement placement = placement_of(planner, i);

        plan->movable &= !placement.ranks_per_host;
        plan->tied |=
            planner->lists[i]->turn_count > 0 || hostsource_names_hosts(&request->apps[i]);
        valid = placer_add(&placer, planner->lists[i], &placement, planner->error);
    }
    placer_clear(&placer);
    return valid;
}

static void describe_binding(struct plan *plan, const struct plan_request *request)
{
    bool hosts_have_own = false;

    plan->binding = request->binding;
    plan->user_list = memory_copy(request->user_list);
    plan->cpu_set = memory_copy(request->cpu_set);

    for (uint32_t i = 0; i < plan->pool.count; i++)
        hosts_have_own |= plan->pool.hosts[i].binding != NULL;
    for (uint32_t i = 0; hosts_have_own && i < plan->hosts.count; i++) {
        const char *own = plan->hosts.hosts[i].binding;

        strv_add(&plan->host_bindings, own ? own : "");
    }
    plan->tied |= hosts_have_own;
    plan->movable &= !plan->tied;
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
    bool valid = true;

    plan->app_count = request->app_count;
    plan->apps = memory_new(plan->app_count, sizeof *plan->apps);
    planner.lists = memory_new(plan->app_count, sizeof(struct hostlist *));
    for (uint32_t i = 0; valid && i < plan->app_count; i++)
        valid = describe_app(&planner, i);
    if (any_app_forwards(plan))
        environment_forward(&plan->forwarded, environment, &request->withheld);
    environment_resolve(&plan->environment, &request->all.listed, environment);
    environment_resolve(&plan->environment, &request->all.environment, environment);

    valid = valid && read_lists(&planner) && set_spares_aside(&planner) &&
            survey_hosts(plan, request, planner.lists, environment, error) && place_apps(&planner);

    hostsource_clear(&planner.hosts);
    hostlist_clear(&planner.rank_file);
    free(planner.lists);
    if (valid)
        describe_binding(plan, request);
    if (!valid || !survey_check_gpus(plan, request, error)) {
        plan_free(plan);
        return NULL;
    }

    for (uint32_t i = 0; i < plan->hosts.count; i++)
        hostnames_add(&plan->names, plan->hosts.hosts[i].name, 1);
    plan->rank_variables = request->rank_variables;
    plan->keeps_to_slots =
        request->oversubscribe == OVERSUBSCRIBE_REFUSED && !plan->pool.hosts[0].stands_in;
    plan->universe_size = count_universe(plan);
    plan->slots_per_rank = survey_slots_per_rank(plan, request);
    plan->oversubscribe = request->oversubscribe == OVERSUBSCRIBE_ASKED;
    return plan;
}
