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

static const char *take_hosts_in_turns(const struct option_use *use)
{
    use->shared->in_turns = true;
    return take_hosts(use);
}

static const char *take_host_file_in_turns(const struct option_use *use)
{
    use->shared->in_turns = true;
    return take_host_file(use);
}

static const char *take_default_file(const struct option_use *use)
{
    return value_text(CHOOSE(use->values[0], "none") == 0 ? "/dev/null" : use->values[0],
                      use->field);
}

static const struct option_entry entries[] = {
    {"-H --host", "LIST", take_hosts, 0, "hosts and their slots: a:2,b:2 or n[01-16]",
     "A bare name has one slot, and repeats add up. Beside a host file, it picks among the file's "
     "hosts. Without either, hosts come from the batch system's allocation, or else the job runs "
     "on this host."},
    {"--hostfile", "FILE", take_host_file, 0, "hosts, one a line",
     "The file may be written for mpirun, Hydra, Slurm, PBS, LSF or Grid Engine."},
    {"-hosts", "LIST", take_hosts_in_turns, 0, "as -H, but a,b,a places ranks in that order", NULL},
    {"-f -machinefile", "FILE", take_host_file_in_turns, 0,
     "as --hostfile, in the order of its lines",
     "A file with `slots=` in it was written for mpirun, and its repeats add up."},
    {"--default-hostfile", "FILE", take_default_file, FIELD(request.default_host_file), NULL,
     "A host file for programs that name no hosts. One that holds no host is passed over, and "
     "`none` turns off any that a setting or the system names."},
    {"--exclude", "LIST", take_word, FIELD(request.excluded), "leave these hosts out",
     "Names that are not among the job's hosts are ignored."},
    {"--nolocal", NULL, take_flag, FIELD(request.no_local), "leave this host out", NULL},
    SAME_AS("-machine", "FILE", "-f FILE"),
    SAME_AS("-hosts-group", "LIST", "-H LIST"),
    SAME_AS("-skip-launch-node", NULL, "--nolocal"),
    {0},
};

const struct option_group host_options = {.title = "Hosts", .entries = entries};
