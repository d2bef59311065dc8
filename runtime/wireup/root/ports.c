/* Open MPI's ports, as far as is needed to tell that a wait on one is hopeless.
 *
 * A port is "JOB.RANK:NUMBER". The side that connects publishes "PORT:connect" and waits for
 * "PORT:accept", and the side that accepts does the reverse. Each waits for ten minutes. */
#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>

#include "runtime/wireup/names.h"
#include "runtime/wireup/root/state.h"

#define ANY_PORT NAMES_OF_PMIX "[0-9]*.[0-9]*:[0-9]*"

#define HALF_BITS 16
#define HALF_MASK 0xffffU
#define UNUSED_BIT 0x8000U

static unsigned hash_of(const char *name)
{
    unsigned hash;
    HASH_OAT(name, strlen(name), hash);
    return hash;
}

/* JOB is a number, made from Jenkins's one-at-a-time hash. Open MPI 4 hashes the job's name, and
 * clears one bit. Version 5 hashes the family's, and folds that into the upper half. */
static bool opened_port(const struct wireup_root *root, const char *port)
{
    unsigned long number = strtoul(port, NULL, 10);
    unsigned family = hash_of(root->family->name);
    return (number | UNUSED_BIT) == (hash_of(root->name) | UNUSED_BIT) ||
           number >> HALF_BITS == ((family ^ family >> HALF_BITS) & HALF_MASK);
}

static bool is_of_instance(const struct wireup_instance *instance, const char *port)
{
    for (const struct wireup_root *root = instance->jobs; root; root = root->hh.next)
        if (opened_port(root, port))
            return true;
    return false;
}

bool ports_is_lone_accept(const struct wireup_root *root, const char *name)
{
    return !root->instance->standing && root->family->references == 1 &&
           fnmatch(ANY_PORT ":connect", name, 0) == 0;
}

bool ports_refuse(struct wireup_root *root, uint32_t rank, const char *name)
{
    const char *number = HELP_NUMBER(rank);
    const char *host = ROOT_HOST_OF(root, rank);

    if (fnmatch(ANY_PORT ":accept", name, 0) == 0 &&
        !is_of_instance(root->instance, name + strlen(NAMES_OF_PMIX))) {
        root_notice(root,
                    help_report("connect-unreachable", HELP_ARGS("rank", number, "host", host)));
        return true;
    }
    if (root->settings.plan->map.size == 1 && ports_is_lone_accept(root, name)) {
        root_notice(root,
                    help_report("accept-unreachable", HELP_ARGS("rank", number, "host", host)));
        return true;
    }
    return false;
}
