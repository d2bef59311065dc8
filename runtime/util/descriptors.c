#include "runtime/util/descriptors.h"

#define HEADROOM 64

static struct rlimit given;
static bool raised;

const struct rlimit *descriptors_given_limit(void)
{
    if (given.rlim_max == 0)
        (void)getrlimit(RLIMIT_NOFILE, &given);
    return &given;
}

bool descriptors_reserve(rlim_t needed)
{
    if (needed <= descriptors_given_limit()->rlim_cur)
        return true;

    if (!raised)
        raised = setrlimit(RLIMIT_NOFILE, &(struct rlimit){given.rlim_max, given.rlim_max}) == 0;
    return raised && needed <= given.rlim_max;
}

void descriptors_keep_ahead(int descriptor)
{
    (void)descriptors_reserve((rlim_t)descriptor + HEADROOM);
}
