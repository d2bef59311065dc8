#include "runtime/cmd/options_table.h"

#include <string.h>

#include "runtime/cmd/options_values.h"

#define FIELD(member) offsetof(struct options, member)
#define HEADING(text)           \
    {                           \
        "", NULL, NULL, 0, text \
    }

#define HELP_COLUMN 30

static const struct option_entry table[] = {
    HEADING("Ranks and hosts"),
    {"-n -np", "N", take_ranks, 0, "ranks of this program (default: every slot)"},
    {"-c", "N", take_ranks, 0, NULL},
    {"-N -ppn --npernode", "N", take_ranks_per_host, 0, "ranks a host, in place of its slots"},
    {"--pernode", NULL, take_one_per_host, 0, NULL},
    {"-H --host -hosts", "LIST", take_hosts, 0, "hosts and their slots: a:2,b:2 or n[01-16]"},
    {"-f --hostfile -machinefile", "FILE", take_host_file, 0, "hosts, one a line"},
    {"--map-by", "OBJECT", take_map_by, 0, "slot (default), node, core, numa or package"},
    {"--bynode", NULL, take_flag, FIELD(request.by_node), NULL},
    {"--byslot", NULL, take_flag_off, FIELD(request.by_node), NULL},
    {"--oversubscribe", NULL, take_flag_off, FIELD(request.no_oversubscribe),
     "allow more ranks than slots (default)"},
    {"--nooversubscribe", NULL, take_flag, FIELD(request.no_oversubscribe),
     "refuse more ranks than slots"},

    HEADING("Binding"),
    {"--bind-to", "OBJECT", take_bind_to, 0, "none (default), hwthread, core, numa or package"},
    {"--cpus-per-rank", "N", take_count, FIELD(request.binding.cpus_per_rank),
     "bind each rank to N cores"},
    {"--cpus-per-proc", "N", take_count, FIELD(request.binding.cpus_per_rank), NULL},
    {"--report-bindings", NULL, take_flag, FIELD(request.binding.report),
     "show each rank's processors"},

    HEADING("Folder, files and environment"),
    {"-wdir -wd", "FOLDER", take_folder, 0, "run this program there (default: here)"},
    {"-path", "FOLDERS", take_path, 0, "look there for this program, before PATH"},
    {"--preload", "FILE", take_word, FIELD(preload), "copy a file to every host for the job"},
    {"--preload-files", "FILES", take_word_list, FIELD(preload), NULL},
    {"-s --preload-binary", NULL, take_flag, FIELD(preload_binary), "copy the programs likewise"},
    {"-x", "NAME[=VALUE]", take_export, 0, "set a variable, or pass on ours"},
    {"-env", "NAME VALUE", take_own_variable, 0, "set a variable for this program"},
    {"-genv", "NAME VALUE", take_global_variable, 0, "set a variable for all programs"},
    {"-genvlist", "NAMES", take_global_list, 0, "forward only these variables"},
    {"-genvnone", NULL, take_global_list, 0, "forward no variables"},
    {"-genvall", NULL, take_global_all, 0, NULL},
    {"-envlist", "NAMES", take_own_list, 0, NULL},
    {"-envnone", NULL, take_own_list, 0, NULL},
    {"-envall", NULL, take_own_all, 0, NULL},
    {"--mca --gmca", "NAME VALUE", take_mca, 0, "set an Open MPI parameter"},
    {"--rank-env", NULL, take_flag, FIELD(request.rank_variables),
     "also set RANK, WORLD_SIZE and LOCAL_RANK"},
    {"--pmi", "KIND", take_pmi, 0, "serve all (default), pmi1, pmix or none"},

    HEADING("Input, output and the end"),
    {"-l --label -prepend-rank", NULL, take_label, 0, "start each line with [RANK]"},
    {"--tag-output", NULL, take_tag, 0, "start each line with [1,RANK]<stdout>:"},
    {"--output-dir", "FOLDER", take_text, FIELD(output_dir), "write each rank's output to files"},
    {"--output-filename", "FOLDER", take_text, FIELD(output_dir), NULL},
    {"--stdin", "RANK", take_stdin, 0, "who reads our input: a rank (0), all or none"},
    {"--timeout", "SECONDS", take_seconds, FIELD(timeout_s), "end the job after that long"},
    {"--grace", "SECONDS", take_seconds, FIELD(grace_s), "wait that long before KILL (3)"},
    {"--keep-going", NULL, take_flag, FIELD(keep_going), "let the others finish when a rank fails"},
    {"-disable-auto-cleanup", NULL, take_flag, FIELD(keep_going), NULL},

    HEADING("Starting the daemons"),
    {"--launcher", "KIND", take_launcher, 0, "ssh, slurm (default in an allocation) or fork"},
    {"-bootstrap", "KIND", take_launcher, 0, NULL},
    {"--rsh", "COMMAND", take_text, FIELD(rsh), "use this in place of ssh"},
    {"-launcher-exec -bootstrap-exec", "COMMAND", take_text, FIELD(rsh), NULL},
    {"--daemon", "PATH", take_text, FIELD(daemon), "where oobd is on the hosts"},
    {"--fanout", "N", take_count, FIELD(fanout), "children of each daemon (16)"},
    {"--start-window", "N", take_count, FIELD(start_window), "starts at once from one host (16)"},
    {"--start-from-root", NULL, take_flag, FIELD(start_from_root), "start all from this host"},
    {"--start-timeout", "SECONDS", take_positive_seconds, FIELD(start_timeout_s),
     "give up on a start after that long (60)"},
    {"--peer-timeout", "SECONDS", take_positive_seconds, FIELD(peer_timeout_s),
     "give up on a silent host after that long (30)"},

    HEADING("Routes between the daemons"),
    {"--link", "KIND", take_link, 0, "auto (default), ud or udp"},
    {"--device", "LIST", take_devices, 0, "RDMA devices: mlx5_0,mlx5_1:2"},
    {"--iface", "LIST", take_interfaces, 0, "interfaces or networks: eth0,10.1.0.0/16"},
    {"--ports", "RANGE", take_ports, 0, "ports to listen on: 7000-7099"},

    HEADING("Information"),
    {"--dry-run", NULL, take_flag, FIELD(dry_run), "show the rank map and start nothing"},
    {"--do-not-launch", NULL, take_flag, FIELD(dry_run), NULL},
    {"--timing", NULL, take_flag, FIELD(timing), "show the time of each phase"},
    {"--json", NULL, take_flag, FIELD(json), "show either as JSON"},
    {"-h --help", NULL, take_flag, FIELD(help), "show this help"},
    {"-V --version", NULL, take_flag, FIELD(version), "show the version"},

    /* These ask for what we do anyway. */
    {"--allow-run-as-root -q --quiet --noprefix -disable-x", NULL, take_nothing, 0, NULL},
};

const struct option_entry *options_entry(size_t index)
{
    return index < sizeof table / sizeof *table ? &table[index] : NULL;
}

size_t spellings_next(const char **spellings)
{
    *spellings += strspn(*spellings, " ");
    return strcspn(*spellings, " ");
}

bool spellings_hold(const char *spellings, const char *name, size_t length)
{
    for (size_t size; (size = spellings_next(&spellings)) > 0; spellings += size) {
        size_t dashes = strspn(spellings, "-");

        if (size - dashes == length && strncmp(spellings + dashes, name, length) == 0)
            return true;
    }
    return false;
}

const struct option_entry *options_find(const char *name, size_t length)
{
    for (size_t i = 0; i < sizeof table / sizeof *table; i++) {
        if (spellings_hold(table[i].spellings, name, length))
            return &table[i];
    }
    return NULL;
}

static void print_entry(FILE *stream, const struct option_entry *entry)
{
    const char *spelling = entry->spellings;
    int column = 0;

    for (size_t size; (size = spellings_next(&spelling)) > 0; spelling += size)
        column += fprintf(stream, "%s%.*s", column ? ", " : "  ", (int)size, spelling);
    if (entry->values)
        column += fprintf(stream, " %s", entry->values);

    if (column + 2 > HELP_COLUMN) {
        fputc('\n', stream);
        column = 0;
    }
    fprintf(stream, "%*s%s\n", HELP_COLUMN - column, "", entry->description);
}

void options_print_help(FILE *stream)
{
    fputs("Usage: oobrun [OPTIONS] PROGRAM [ARGS] [: [OPTIONS] PROGRAM [ARGS]]...\n"
          "Run a parallel job, with any MPI or none, on this host or many.\n",
          stream);

    for (size_t i = 0; i < sizeof table / sizeof *table; i++) {
        if (!table[i].take)
            fprintf(stream, "\n%s:\n", table[i].description);
        else if (table[i].description)
            print_entry(stream, &table[i]);
    }

    fputs("\nAny option works with one dash or two, and as --OPTION=VALUE. Other spellings of\n"
          "mpiexec's and mpirun's work too: see oobrun(1).\n",
          stream);
}
