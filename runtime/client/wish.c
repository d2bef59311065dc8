#include "runtime/client/wish.h"

/* A job that names hosts with counts of its own, as in -H a:1,b:3, means just that. */
void wish_for_plan(struct hostlist *instance, struct plan *plan, struct job_wish *wish)
{
    uint32_t working = plan->pool.count - plan->spare_count;
    uint64_t slots = 0;
    bool own_counts = false;

    *wish =
        (struct job_wish){.slots_per_rank = plan->slots_per_rank ? (int)plan->slots_per_rank : 1,
                          .oversubscribe = plan->oversubscribe};
    for (uint32_t i = 0; i < plan->pool.count; i++) {
        uint32_t host = hostlist_find(instance, plan->pool.hosts[i].name);

        if (host == HOST_NONE)
            continue;
        host_set_add(i < working ? &wish->candidates : &wish->spares, (int)host);
        own_counts |= instance->hosts[host].slots > 0 && /* or else it is lost */
                      plan->pool.hosts[i].slots != instance->hosts[host].slots;
        slots += i < working ? plan->pool.hosts[i].slots / (uint32_t)wish->slots_per_rank : 0;
    }

    if (own_counts || plan->tied)
        wish->freedom = FREEDOM_NONE;
    else if (plan->movable && (plan->map.size <= slots || !plan->oversubscribe))
        wish->freedom = FREEDOM_SLOTS;
    else
        wish->freedom = FREEDOM_HOSTS;
}
