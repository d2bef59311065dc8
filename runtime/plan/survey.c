#include "runtime/plan/survey.h"

#include <sys/param.h>

#include "runtime/hosts/gpus.h"
#include "runtime/hosts/local.h"

/* Whether some program's count of ranks on a host is neither given nor plain from its list. */
static bool counts_by_slots(const struct plan_request *request, struct hostlist **lists)
{
    for (uint32_t i = 0; !request->all.ranks_per_host && i < request->app_count; i++) {
        const struct app_request *app = &request->apps[i];

        if (!app->ranks_per_host &&
            (!app->ranks || lists[i]->count > 1 || request->oversubscribe == OVERSUBSCRIBE_REFUSED))
            return true;
    }
    return false;
}

static bool needs_shapes(const struct plan *plan, const struct plan_request *request,
                         struct hostlist **lists)
{
    const struct binding_policy *policy = &request->binding;
    bool has_open_slots = false;

    for (uint32_t i = 0; i < plan->pool.count; i++)
        has_open_slots |= plan->pool.hosts[i].slots_open;

    if (policy->ranks_per_object || request->map_spread == SPREAD_BY_OBJECT ||
        request->rank_spread == SPREAD_BY_OBJECT)
        return true;
    if (request->instance &&
        (policy->cpus_per_rank > 1 || policy->bind_count > 1 || policy->gpus_per_rank))
        return true;
    return !request->sequential && !request->rank_file &&
           (policy->cpus_per_rank > 1 || (policy->threads && has_open_slots)) &&
           counts_by_slots(request, lists);
}

static bool is_this_host_alone(const struct hostlist *hosts)
{
    const struct host *host = hosts->hosts;

    return hosts->count == 1 &&
           (host->stands_in || !host_needs_login(host->name, host->user, host->port));
}

/* The one that wins comes first. */
static bool ask(struct plan *plan, const struct plan_request *request, bool with_gpus,
                struct help_report **error)
{
    const struct strv *sources[] = {&plan->apps->environment, &plan->environment, &plan->forwarded};
    struct strv variables = {0};

    for (size_t i = 0; i < sizeof sources / sizeof(struct strv *); i++) {
        for (size_t left = sources[i]->count; left > 0; left--) {
            if (gpus_is_variable(sources[i]->items[left - 1]))
                strv_add(&variables, sources[i]->items[left - 1]);
        }
    }

    bool answered =
        request->survey(request->survey_context, &plan->pool, with_gpus ? &variables : NULL, error);

    strv_clear(&variables);
    return answered;
}

static bool measure(struct plan *plan, const struct plan_request *request, char *const *environment,
                    struct help_report **error)
{
    bool with_gpus = request->instance && request->binding.gpus_per_rank;
    struct host_shape shape;

    if (request->survey && (request->instance || !is_this_host_alone(&plan->pool)))
        return ask(plan, request, with_gpus, error);

    const char *problem = host_shape_measure(&shape, with_gpus, environment);

    if (problem) {
        *error = help_report("topology-unknown", HELP_ARGS("cause", problem));
        return false;
    }
    for (uint32_t i = 0; i < plan->pool.count; i++)
        plan->pool.hosts[i].shape = shape;
    plan->shapes_assumed = !is_this_host_alone(&plan->pool);
    return true;
}

bool survey_hosts(struct plan *plan, const struct plan_request *request, struct hostlist **lists,
                  char *const *environment, struct help_report **error)
{
    if (!needs_shapes(plan, request, lists))
        return true;
    if (!measure(plan, request, environment, error))
        return false;

    for (uint32_t i = 0; i < request->app_count; i++) {
        for (struct host *host = lists[i]->hosts; host < lists[i]->hosts + lists[i]->count;
             host++) {
            /* Programs share lists. */
            if (host->shape.objects[LEVEL_NONE] > 0)
                break;
            if (host->slots > 0)
                host->shape = plan->pool.hosts[hostlist_find(&plan->pool, host->name)].shape;
        }
    }
    return true;
}

bool survey_check_gpus(const struct plan *plan, const struct plan_request *request,
                       struct help_report **error)
{
    uint64_t each = plan->binding.gpus_per_rank;
    uint64_t room = 0;

    if (!request->instance || each == 0)
        return true;
    for (uint32_t i = 0; i < plan->pool.count - plan->spare_count; i++)
        room += plan->pool.hosts[i].shape.gpus / each;

    for (uint32_t i = 0; !(plan->movable && room >= plan->map.size) && i < plan->hosts.count; i++) {
        const struct host *host = &plan->hosts.hosts[i];

        if (host->placed * each > host->shape.gpus) {
            *error = help_report("too-few-gpus", HELP_ARGS("host", host->name, "wanted",
                                                           HELP_NUMBER(host->placed * each),
                                                           "count", HELP_NUMBER(host->shape.gpus),
                                                           "source", "the instance's daemon"));
            return false;
        }
    }
    return true;
}

uint32_t survey_slots_per_rank(const struct plan *plan, const struct plan_request *request)
{
    const struct binding_policy *policy = &plan->binding;
    enum level unit = policy_unit(policy);
    uint64_t width = policy->cpus_per_rank     ? policy->cpus_per_rank
                     : policy->bind_to == unit ? policy->bind_count
                                               : 1;
    uint64_t wanted = 1;
    uint64_t fitting = RANKS_MAX;

    for (uint32_t i = 0; request->instance && i < plan->hosts.count; i++) {
        const struct host *host = &plan->hosts.hosts[i];
        uint64_t slots =
            request->instance->hosts[hostlist_find(request->instance, host->name)].slots;
        uint64_t units = host->shape.objects[unit];

        /* A pattern is laid over the whole host. */
        if (policy->ranks_per_object)
            wanted = RANKS_MAX;
        else if (units > 0 && width > 1)
            wanted = MAX(wanted, (width * slots + units - 1) / units);
        fitting = MIN(fitting, slots / host->placed);
    }
    return (uint32_t)MAX(1, MIN(wanted, fitting));
}
