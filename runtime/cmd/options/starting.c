/* The options for how the daemons are started, and how they reach each other. */
#include <strings.h>

#include <oob.h>

#include "runtime/cmd/options/values.h"
#include "runtime/hosts/slurm.h"
#include "runtime/util/memory.h"

static const char *take_launcher(const struct option_use *use)
{
    struct options *options = use->options;
    int choice =
        CHOOSE(use->values[0], [NODE_SSH] = "ssh", [NODE_SLURM] = "slurm", [NODE_FORK] = "fork");

    if (strcasecmp(use->values[0], "rsh") == 0) {
        options->rsh = options->rsh ? options->rsh : "rsh";
        choice = NODE_SSH;
    }
    if (choice < 0)
        return "It takes ssh, slurm or fork.";

    options->launcher = (enum node_launcher)choice;
    options->launcher_given = true;
    return NULL;
}

static const char *take_fanout(const struct option_use *use)
{
    use->options->fanout_given = true;
    return take_count(use);
}

static void set_defaults(struct options *options)
{
    options->fanout = 16;
    options->start_window = 16;
    options->start_timeout_s = 60;
    options->peer_timeout_s = 30;
}

static bool finish(struct options *options, char *const *environment, struct help_report **error)
{
    if (!options->launcher_given && (!options->rsh || options->said.rsh_is_standing) &&
        slurm_in_allocation(environment)) {
        options->launcher = NODE_SLURM;
        options->rsh = NULL;
    }
    if (options->launcher == NODE_SLURM && options->said.rsh_arguments_are_standing)
        options->said.rsh_arguments = NULL;

    const char *arguments = options->said.rsh_arguments;

    options->said.rsh = options->rsh;
    if (arguments && options->launcher == NODE_SLURM)
        return options_refuse_value(
            error, "the arguments of ssh", arguments,
            "In an allocation srun starts the daemons. Add --launcher ssh.");
    if (arguments)
        options->rsh = options_keep(
            options,
            memory_format("%s %s", options->rsh ? options->rsh : "ssh -x -T -o BatchMode=yes",
                          arguments));
    return true;
}

static const struct option_entry starting_entries[] = {
    {"--launcher", "KIND", take_launcher, 0, "use ssh, slurm (default in an allocation) or fork",
     "Outside a Slurm allocation, or with `--rsh`, the default is ssh. With `fork` there is no "
     "login: each host is a virtual one, whose daemon and ranks run on this machine."},
    {"--rsh", "COMMAND", take_text, FIELD(rsh), "use this in place of ssh",
     "It replaces ssh's options too, and is run as `COMMAND [-p PORT] [-l USER] HOST "
     "SHELL-COMMAND`. It must pass its standard input and output on, and keep them private: the "
     "job's key goes that way."},
    {"-bootstrap-exec-args", "WORDS", take_text, FIELD(said.rsh_arguments), NULL,
     "Further options for ssh, or for the command of `--rsh`."},
    {"--daemon", "PATH", take_text, FIELD(daemon), "where oobd is on the hosts",
     "The default is the folder that oobrun is in here. A name without a slash is looked for in "
     "each host's PATH."},
    {"--fanout", "N", take_fanout, FIELD(fanout), "children of each daemon (16)",
     "The daemons form a tree, and each starts its own children. With a fan-out as large as the "
     "job, every daemon is a child of oobrun."},
    {"--start-window", "N", take_count, FIELD(start_window),
     "logins that one host has under way at once (16)",
     "Lower it if sshd or a directory server turns a burst of logins away."},
    {"--start-from-root", NULL, take_flag, FIELD(start_from_root),
     "make every login from this host", "Use it where the hosts cannot log in to each other."},
    {"--start-timeout", "TIME", take_positive_time, FIELD(start_timeout_s),
     "give up on a host's start after that long (60 s)", NULL},
    {"--peer-timeout", "TIME", take_positive_time, FIELD(peer_timeout_s),
     "give up on a silent host after that long (30 s)",
     "Between daemons it takes the place of `OOB_PEER_TIMEOUT`."},
    SAME_AS("-bootstrap", "KIND", "--launcher KIND"),
    SAME_AS("-launcher-exec -bootstrap-exec", "COMMAND", "--rsh COMMAND"),
    {0},
};

const struct option_group starting_options = {.title = "Starting the daemons",
                                              .entries = starting_entries,
                                              .set_defaults = set_defaults,
                                              .finish = finish};

/* ---- Routes: liboob judges these ---- */

static const char *read_setting(const char *name, const char *text, const char **field,
                                const char *form)
{
    oob_config *config = memory_check(oob_config_new());
    bool valid = *text && oob_config_set(config, name, text, NULL) == OOB_OK;

    oob_config_free(config);
    *field = text;
    return valid ? NULL : form;
}

static const char *take_devices(const struct option_use *use)
{
    return read_setting("device", use->values[0], &use->options->device,
                        "It takes RDMA devices or their ports, as in mlx5_0,mlx5_1:2.");
}

static const char *take_interfaces(const struct option_use *use)
{
    return read_setting("iface", use->values[0], &use->options->iface,
                        "It takes interfaces, addresses or networks, as in eth0,10.1.0.0/16.");
}

static const char *take_ports(const struct option_use *use)
{
    return read_setting("ports", use->values[0], &use->options->ports,
                        "It takes a port from 1 to 65535, or a range such as 7000-7099.");
}

static const char *take_link(const struct option_use *use)
{
    static const char *const links[] = {"auto", "ud", "udp", NULL};
    int choice = value_choose(use->values[0], links);

    if (choice < 0)
        return "It takes auto, ud or udp.";

    use->options->link = links[choice];
    return NULL;
}

static const struct option_entry route_entries[] = {
    {"--link", "KIND", take_link, 0, "use auto (default), ud or udp",
     "With `auto`, daemons try RDMA, then UDP, and then their ssh connections. `ud` allows only "
     "RDMA, and `udp` only UDP. The options for routes apply on every host, and none of them "
     "touches MPI's own traffic."},
    {"--device", "LIST", take_devices, 0, "RDMA devices: mlx5_0,mlx5_1:2",
     "Only these devices or ports are used. By default, a daemon prefers those nearest to its own "
     "processors."},
    {"--iface", "LIST", take_interfaces, 0, "interfaces or networks: eth0,10.1.0.0/16",
     "Only these are used, for UDP and for RoCE."},
    {"--ports", "RANGE", take_ports, 0, "ports to listen on: 7000-7099",
     "These are the UDP ports to open in a firewall. oobrun and each daemon take one. Under Slurm "
     "oobrun takes a second while the daemons start."},
    {0},
};

const struct option_group route_options = {.title = "Routes between the daemons",
                                           .entries = route_entries};
