#include "runtime/manager/shares.h"

#include "runtime/util/memory.h"

static void append_number(json_t *array, uint32_t number)
{
    if (json_array_append_new(array, json_integer(number)))
        memory_exhausted();
}

json_t *shares_of_slots(const struct resources *resources, const struct allocation *allocation)
{
    json_t *runs = memory_check(json_array());
    json_t *last = NULL;
    json_int_t repeats = 0;
    bool shared = false;

    for (uint32_t i = 0; i < allocation->count; i++) {
        const struct allotment *allotment = &allocation->hosts[i];
        uint32_t total = resources->list.hosts[allotment->host].slots;
        json_t *run = memory_check(json_pack("[I I]", repeats, (json_int_t)total));

        for (uint32_t slot = 0; allotment->slot_count < total && slot < allotment->slot_count;
             slot++)
            append_number(run, allotment->slots[slot]);
        shared |= allotment->slot_count < total;

        if (json_equal(run, last)) {
            json_decref(run);
        } else {
            if (json_array_append_new(runs, run))
                memory_exhausted();
            last = run;
            repeats = 0;
        }
        json_integer_set(json_array_get(last, 0), ++repeats);
    }

    if (!shared)
        json_decref(runs);
    return shared ? runs : NULL;
}

json_t *shares_of_gpus(const struct allocation *allocation)
{
    json_t *gpus = allocation->hosts[0].gpus ? memory_check(json_array()) : NULL;

    for (uint32_t i = 0; gpus && i < allocation->count; i++) {
        if (json_array_append_new(gpus, json_integer((json_int_t)allocation->hosts[i].gpus)))
            memory_exhausted();
    }
    return gpus;
}
