/* The options that name hosts. */
#include "runtime/cmd/options/values.h"

static const char *take_hosts(const struct option_use *use)
{
    return value_add(&use->shared->host_lists, use->values[0]);
}

static const char *take_host_file(const struct option_use *use)
{
    return value_add(&use->shared->host_files, use->values[0]);
}

static const struct option_entry entries[] = {
    {"-H --host -hosts", "LIST", take_hosts, 0, "hosts and their slots: a:2,b:2 or n[01-16]", NULL},
    {"-f --hostfile -machinefile", "FILE", take_host_file, 0, "hosts, one a line", NULL},
    {0},
};

const struct option_group host_options = {.title = "Hosts", .entries = entries};
