/* Protection domains, and the registrations and address handles that belong to them. */
#include "tests/support/fake-verbs/objects.h"

#include <sys/param.h>
#include <unistd.h>

#undef ibv_reg_mr

struct ibv_pd *ibv_alloc_pd(struct ibv_context *context)
{
    FAKE_LOCKED;

    if (fake_refusal(__func__, context))
        return NULL;

    struct fake_pd *pd = fake_allocate(sizeof(*pd));
    pd->verbs.context = context;
    fake_context_of(context)->children++;
    return &pd->verbs;
}

int ibv_dealloc_pd(struct ibv_pd *pd)
{
    FAKE_LOCKED;

    FAKE_RULE(((struct fake_pd *)pd)->children == 0, "a domain goes after all that belongs to it");
    fake_context_of(pd->context)->children--;
    free(pd);
    return 0;
}

static size_t charge_for(const void *address, size_t length)
{
    uintptr_t page = (uintptr_t)getpagesize();

    return (((uintptr_t)address + length - 1) / page - (uintptr_t)address / page + 1) * page;
}

size_t fake_queue_size(const struct ibv_context *context, size_t entries, size_t entry_bytes)
{
    size_t rounded = 1;

    while (rounded < entries)
        rounded *= 2;
    return fake_device_of(context)->profile.has_heap_queues
               ? charge_for(NULL, rounded * entry_bytes)
               : 0;
}

bool fake_lock_memory(size_t bytes)
{
    if (fake_counts.pinned_bytes + bytes > fake_settings.memlock_limit)
        return false;
    fake_counts.pinned_bytes += bytes;
    fake_counts.most_pinned_bytes = MAX(fake_counts.most_pinned_bytes, fake_counts.pinned_bytes);
    return true;
}

struct ibv_mr *ibv_reg_mr(struct ibv_pd *pd, void *addr, size_t length, int access)
{
    FAKE_LOCKED;
    static uint32_t last_key;
    volatile uint8_t *last_byte = (uint8_t *)addr + length - 1;

    FAKE_RULE(length > 0, "a registration is not empty");
    FAKE_RULE((access & ~IBV_ACCESS_LOCAL_WRITE) == 0, "datagrams need no remote access");
    if (fake_refusal(__func__, pd->context))
        return NULL;
    if (!fake_lock_memory(charge_for(addr, length)))
        return fake_refuse(ENOMEM);

    /* This faults where the kernel would say EFAULT. */
    uint8_t byte = *last_byte;
    if (access & IBV_ACCESS_LOCAL_WRITE)
        *last_byte = byte;

    struct fake_mr *mr = fake_allocate(sizeof(*mr));
    mr->verbs = (struct ibv_mr){pd->context, pd, addr, length, .lkey = ++last_key};
    mr->access = access;
    LL_PREPEND(fake_world.registrations, mr);
    ((struct fake_pd *)pd)->children++;
    return &mr->verbs;
}

struct ibv_mr *ibv_reg_mr_iova2(struct ibv_pd *pd, void *addr, size_t length, uint64_t iova,
                                unsigned int access)
{
    FAKE_RULE(iova == (uintptr_t)addr, "the fake knows only plain addresses");
    return ibv_reg_mr(pd, addr, length, (int)access);
}

static bool is_in_use(struct fake_qp *qp, const struct ibv_ah *ah, uint32_t key)
{
    const struct fake_receives *receives = &qp->receives;

    for (uint64_t number = qp->freed; number < qp->posted; number++) {
        const struct fake_send *send = fake_send_at(qp, number);

        if (send->request.wr.ud.ah == ah)
            return true;
        for (int i = 0; i < send->request.num_sge; i++)
            if (!ah && send->elements[i].lkey == key)
                return true;
    }

    for (size_t i = 0; !ah && i < receives->count; i++)
        if (receives->entries[(receives->first + i) % receives->depth].element.lkey == key)
            return true;
    return false;
}

int ibv_dereg_mr(struct ibv_mr *mr)
{
    FAKE_LOCKED;
    struct fake_mr *fake = (struct fake_mr *)mr;
    struct fake_qp *qp;

    LL_FOREACH (fake_world.qps, qp)
        FAKE_RULE(!is_in_use(qp, NULL, mr->lkey), "a registration outlives its requests");

    fake_counts.pinned_bytes -= charge_for(mr->addr, mr->length);
    ((struct fake_pd *)mr->pd)->children--;
    LL_DELETE(fake_world.registrations, fake);
    free(fake);
    return 0;
}

void fake_check_element(const struct ibv_pd *pd, const struct ibv_sge *element, int access)
{
    const struct fake_mr *mr;

    LL_SEARCH_SCALAR(fake_world.registrations, mr, verbs.lkey, element->lkey);
    FAKE_RULE(mr && mr->verbs.pd == pd, "an lkey is of the queue pair's own domain");
    FAKE_RULE((mr->access & access) == access, "a receive buffer is writable");
    FAKE_RULE(element->addr >= (uintptr_t)mr->verbs.addr &&
                  element->addr + element->length <= (uintptr_t)mr->verbs.addr + mr->verbs.length,
              "an element lies within its registration");
}

/* As the kernel does on RoCE, which takes seconds for a neighbour that is absent. */
static bool resolve_neighbour(const union ibv_gid *gid)
{
    struct fake_device *device;

    if (fake_find_gid(gid, -1, &device))
        return true;

    while (fake_world.stalls)
        pthread_cond_wait(&fake_world.has_changed, &fake_world.lock);
    return false;
}

struct ibv_ah *ibv_create_ah(struct ibv_pd *pd, struct ibv_ah_attr *attr)
{
    FAKE_LOCKED;
    struct fake_device *device = fake_device_of(pd->context);
    uint8_t layer = device->profile.link_layer;

    FAKE_RULE(attr->port_num >= 1 && attr->port_num <= device->port_count,
              "a handle names a local port");
    const struct fake_port *port = &device->ports[attr->port_num - 1];
    FAKE_RULE(attr->is_global || (layer == IBV_LINK_LAYER_INFINIBAND && !port->needs_grh),
              "this port needs a GRH");
    FAKE_RULE(attr->dlid || layer != IBV_LINK_LAYER_INFINIBAND, "InfiniBand addresses by LID");
    FAKE_RULE(!attr->is_global || attr->grh.hop_limit > 1, "a hop limit lets packets be routed");
    FAKE_RULE(attr->sl < 16, "a service level has four bits");
    FAKE_RULE(attr->grh.sgid_index < FAKE_GIDS_MAX, "the index lies within the table");

    if (fake_refusal(__func__, pd->context))
        return NULL;
    if (attr->is_global && port->gids[attr->grh.sgid_index].value.global.interface_id == 0)
        return fake_refuse(ENODATA);
    if (layer == IBV_LINK_LAYER_ETHERNET && !resolve_neighbour(&attr->grh.dgid))
        return fake_refuse(ETIMEDOUT);
    if (device->handle_count == device->profile.handles) {
        FAKE_RULE(device->open_count > 1, "handles stay within max_ah");
        return fake_refuse(ENOMEM);
    }

    struct fake_ah *ah = fake_allocate(sizeof(*ah));
    ah->verbs = (struct ibv_ah){.context = pd->context, .pd = pd};
    ah->attributes = *attr;
    struct fake_device *neighbour;
    const struct fake_port *target = fake_find_gid(&attr->grh.dgid, -1, &neighbour);
    ah->target_mac = target ? target->mac : 0;
    ah->source = port->gids[attr->grh.sgid_index];

    ((struct fake_pd *)pd)->children++;
    device->handle_count++;
    fake_counts.handles_made++;
    fake_counts.last_handle = *attr;
    return &ah->verbs;
}

int ibv_destroy_ah(struct ibv_ah *ah)
{
    FAKE_LOCKED;
    struct fake_qp *qp;

    LL_FOREACH (fake_world.qps, qp)
        FAKE_RULE(!is_in_use(qp, ah, 0), "a handle outlives its sends");

    ((struct fake_pd *)ah->pd)->children--;
    fake_device_of(ah->context)->handle_count--;
    fake_counts.handles_destroyed++;
    fake_counts.handles_destroyed_in_place += gettid() == getpid();
    free(ah);
    return 0;
}
