#include "oob/link/ud/memory.h"

#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/resource.h>
#include <unistd.h>

#define KIB 1024

/* The usual limit, at which the pools grow to a useful size and sends need no copy. */
#define MEMLOCK_ADVISED_BYTES ((size_t)8 * 1024 * 1024)

/* CAP_IPC_LOCK lifts the limit, but not the one that root has in a user namespace. So the kernel is
 * asked to lock too much, in a mapping that it cannot fill with pages. */
static bool is_exempt_from(size_t limit)
{
    size_t size = limit + (size_t)getpagesize();
    void *probe = mmap(NULL, size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_LOCKED, -1, 0);

    return probe != MAP_FAILED && munmap(probe, size) == 0;
}

size_t ud_memlock_limit(void)
{
    struct rlimit limit;

    if (getrlimit(RLIMIT_MEMLOCK, &limit) < 0 || limit.rlim_cur >= SIZE_MAX ||
        is_exempt_from(limit.rlim_cur))
        return SIZE_MAX;
    return limit.rlim_cur;
}

static size_t minus(size_t whole, size_t part)
{
    return whole - MIN(whole, part);
}

size_t ud_memlock_left(const struct ud_common *common)
{
    return minus(common->memlock_limit, common->link.counters.pinned_bytes + common->queue_bytes);
}

size_t ud_growth_allowance(const struct ud_common *common, size_t grown_bytes)
{
    size_t limit = common->memlock_limit;
    size_t for_growth = UD_POOLS_SHARE(limit) - MIN(common->start_bytes, UD_START_SHARE(limit));
    size_t unused = minus(for_growth, common->grown_bytes);

    /* A third is left for the pool that gets busy next, as when traffic moves to another port. */
    return MIN(minus((unused + grown_bytes) / 3 * 2, grown_bytes), ud_memlock_left(common));
}

size_t ud_pinned_size(const void *data, size_t size)
{
    size_t page = (size_t)getpagesize();

    return roundup((uintptr_t)data % page + size, page);
}

bool ud_memlock_is_cause(const struct ud_common *common, int error)
{
    /* The kernel says EPERM when the limit is 0. */
    return common->memlock_limit != SIZE_MAX && (error == ENOMEM || error == EPERM);
}

struct help_report *ud_memlock_report(const struct ud_common *common, size_t more,
                                      const char *consequence)
{
    size_t need = common->link.counters.pinned_bytes + more;
    size_t advice = MAX(2 * MAX(need, common->memlock_limit), MEMLOCK_ADVISED_BYTES);

    return help_report("memlock-too-low",
                       HELP_ARGS("limit", HELP_NUMBER(common->memlock_limit / KIB), "need",
                                 HELP_NUMBER(howmany(need, KIB)), "consequence", consequence,
                                 "advice", HELP_NUMBER(howmany(advice, KIB))));
}

struct help_report *ud_pin_report(const struct ud_common *common, struct ibv_pd *pd, size_t size,
                                  int error, const char *consequence)
{
    if (ud_memlock_is_cause(common, error))
        return ud_memlock_report(common, size, consequence);

    return help_report("rdma-registration-failed",
                       HELP_ARGS("device", pd->context->device->name, "size", HELP_NUMBER(size),
                                 "cause", strerror(error), "consequence", consequence));
}

void ud_notify_copying(struct ud_common *common, struct ibv_pd *pd, size_t size, int error)
{
    common->link.counters.registration_failures++;
    ud_notify(common,
              ud_memlock_is_cause(common, error) ? UD_NOTICE_MEMLOCK : UD_NOTICE_REGISTRATION,
              ud_pin_report(common, pd, size, error, "Messages are copied, which is slower."));
}

struct ibv_mr *ud_pin(struct ud_common *common, struct ibv_pd *pd, const void *data, size_t size)
{
    /* Sending needs no access flag, and asking for one would shut out read-only memory. */
    struct ibv_mr *mr = ibv_reg_mr(pd, (void *)data, size, 0);

    if (mr) {
        common->link.counters.registrations++;
        common->link.counters.pinned_bytes += ud_pinned_size(data, size);
    }
    return mr;
}

void ud_unpin(struct ud_common *common, struct ibv_mr *mr)
{
    common->link.counters.pinned_bytes -= ud_pinned_size(mr->addr, mr->length);
    ibv_dereg_mr(mr);
}

struct ibv_mr *ud_block_new(struct ud_common *common, struct ibv_pd *pd, size_t size, int access)
{
    size = ud_pinned_size(NULL, size);
    void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (memory == MAP_FAILED)
        return NULL;

    /* Before Linux 5.13 a fork could leave the device with the child's pages; since then, it
     * would copy them for nothing. */
    madvise(memory, size, MADV_DONTFORK);

    struct ibv_mr *block = ibv_reg_mr(pd, memory, size, access);
    if (!block) {
        int error = errno;
        munmap(memory, size);
        errno = error;
        return NULL;
    }

    common->link.counters.pinned_bytes += size;
    return block;
}

void ud_block_free(struct ud_common *common, struct ibv_mr *block)
{
    void *memory = block->addr;
    size_t size = block->length;

    ud_unpin(common, block);
    munmap(memory, size);
}
