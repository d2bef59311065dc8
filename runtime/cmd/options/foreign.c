/* The options of mpirun 4 and 5, Hydra and Intel MPI that have no counterpart in another group. */
#include <stdlib.h>
#include <string.h>

#include "runtime/cmd/options/values.h"
#include "runtime/util/memory.h"

static const char *take_directive(const struct option_use *use, char *value)
{
    static const struct {
        const char *name;
        const char *option; /* NULL if it cannot change the result */
        bool has_value;
        bool when;
    } directives[] = {
        {"donotlaunch", "--dry-run", false, true},
        {"error-nonzero-status", "--keep-going", false, false},
        {"recoverable", "--keep-going", false, true},
        {"timeout", "--timeout", true, true},
        {"spawn-timeout", "--start-timeout", true, true},
        {"max-restarts", "--max-restarts", true, true},
        {"fwd-environment", NULL, false, true},
        {"show-progress", NULL, false, true},
        {"aggregate-help", NULL, false, true},
        {"aggregate-help-messages", NULL, false, true},
        {"report-state-on-timeout", NULL, false, true},
        {"get-stack-traces", NULL, false, true},
    };
    const char *name = strsep(&value, "=");
    bool truth = true;

    for (size_t i = 0; i < sizeof directives / sizeof *directives; i++) {
        if (CHOOSE(name, directives[i].name) < 0 || (directives[i].has_value && !value))
            continue;
        if (directives[i].has_value)
            return option_apply(use, directives[i].option, value);

        const char *problem = value ? value_truth(value, &truth) : NULL;

        if (problem || !directives[i].option || truth != directives[i].when)
            return problem;
        return option_apply(use, directives[i].option, NULL);
    }
    return "Of these oobrun takes donotlaunch, error-nonzero-status, recoverable, timeout=TIME, "
           "spawn-timeout=TIME and max-restarts=N.";
}

static const char *take_runtime_options(const struct option_use *use)
{
    char *list = memory_copy(use->values[0]);
    const char *problem = NULL;

    for (char *rest = list, *directive; !problem && (directive = strsep(&rest, ","));)
        problem = take_directive(use, directive);
    free(list);
    return problem;
}

static const char *take_memory_binding(const struct option_use *use)
{
    if (CHOOSE(use->values[0], "none", "firsttouch") >= 0)
        return NULL;
    return "oobrun does not bind memory. Run the program under numactl.";
}

static const struct option_entry entries[] = {
    {"--runtime-options --rtos", "LIST", take_runtime_options, 0, NULL,
     "Open MPI 5's list. `donotlaunch` is `--dry-run`; `recoverable` and "
     "`error-nonzero-status=false` "
     "are `--keep-going`; `timeout=`, `spawn-timeout=` and `max-restarts=` are `--timeout`, "
     "`--start-timeout` and `--max-restarts`."},
    {"-membind", "POLICY", take_memory_binding, 0, NULL,
     "Only `none` and `firsttouch`, which is what Linux does anyway."},

    SAME_AS("--enable-recovery", NULL, "--keep-going"),
    SAME_AS("--spawn-timeout", "TIME", "--start-timeout TIME"),
    SAME_AS("-outfile", "FILE", "-outfile-pattern FILE"),
    SAME_AS("-errfile", "FILE", "-errfile-pattern FILE"),
    SAME_AS("-prepend-timestamp", NULL, "--timestamp-output"),
    SAME_AS("-info", NULL, "--version"),

    HARMLESS(
        "--allow-run-as-root --noprefix --no-app-prefix --disable-recovery --novm --do-not-resolve "
        "--hetero-nodes --fwd-environment -hybrid-hosts -disable-x -ordered-output -noconf",
        NULL, "oobrun does so anyway."),
    HARMLESS(
        "-q --quiet -silent-abort --show-progress --report-state-on-timeout --get-stack-traces",
        NULL,
        "oobrun is silent unless a start is slow or something fails, and a time-out shows the "
        "stacks."),
    HARMLESS("-d --debug-devel --debug-daemons --debug-daemons-file --leave-session-attached", NULL,
             "They ask for another launcher's trace. What oobrun's daemons say is always shown."),
    HARMLESS("--use-regexp --fwd-mpirun-port --enable-instant-on-support -pmi-port -pmi-aggregate "
             "-pmi-noaggregate -disable-hostname-propagation -enable-hostname-propagation",
             NULL, "They choose how another launcher passes on what the ranks are told."),
    HARMLESS("-demux -topolib --personality -branch-count -pmi-connect", "VALUE",
             "They choose a part that oobrun does not have."),
    HARMLESS("-rmk", "KIND", "oobrun finds the allocation from the batch system's variables."),
    HARMLESS("-localhost", "NAME",
             "Daemons try all of oobrun's addresses. `--iface` narrows them."),

    REFUSED("--xml --xml-file", "Use --tag-output, or --output-dir for a file for each rank."),
    REFUSED("-enable-x", "Use --rsh 'ssh -X' with --start-from-root, or -x DISPLAY for a display "
                         "that the hosts reach."),
    REFUSED("--xterm", "Run xterm as the program, with -x DISPLAY, or use --pty for one rank."),
    REFUSED("--debug --debugger -tv -tva -gdb -gdba -gdb-args -gtool -gtoolfile "
            "--stop-on-exec --stop-in-init --stop-in-app",
            "Put the tool before the program, with --pty if it needs a terminal, or start oobrun "
            "from the debugger. `oob stacks` shows a running job."),
    REFUSED("-trace -trace-pt2pt -trace-collectives -trace-imbalance -check_mpi -aps -mps -ilp64",
            "Load Intel's library into the ranks with -x LD_PRELOAD=FILE."),
    REFUSED("-prot", "Use --report-bindings, and -genv I_MPI_DEBUG 5 for the networks."),
    REFUSED("-cpu-bind", "Use --bind-to, which also takes each rank's processors as user:LIST."),
    REFUSED("--output-proctable --report-pid", "`oob jobs` and `oob ps` show the process ids."),
    REFUSED("--dvm --hnp --ompi-server -nameserver --report-uri --report-events --system-server "
            "--keepalive --singleton",
            "`oob start` keeps daemons for several jobs, which share their published names."),
    REFUSED("--continuous", "Use --max-restarts to start a failed job again, or --keep-going."),
    REFUSED("--launch-agent", "Name oobd, or a script that runs it, with --daemon."),
    REFUSED("--exec-agent --index-argv-by-rank",
            "Put a wrapper before the program. It finds its rank in OOB_RANK."),
    REFUSED("--set-cwd-to-session-dir", "Use -wdir. Preloaded files are in $OOB_PRELOAD_DIR."),
    REFUSED("--tmpdir", "Set TMPDIR on the hosts."),
    REFUSED("--set-sid", "Start oobrun under setsid."),
    REFUSED("--forward-signals",
            "oobrun forwards a fixed set of signals, which `man oobrun` lists."),
    REFUSED("--report-child-jobs-separately", "Spawned ranks always count towards the status."),
    REFUSED("--pset", "Each program between colons can be told apart by MPI_APPNUM."),
    REFUSED("--pmix-prefix --app-pmix-prefix", "Name the library with --pmix-library."),
    REFUSED("--unset-env -envexcl", "Use -genvexcl, or put `env -u NAME` before the program."),
    REFUSED("--append-env --prepend-env", "Write the whole value, as in -x PATH=/opt/bin:$PATH."),
    REFUSED("--add-host --add-hostfile --max-vm-size -order-nodes -arch -hostos",
            "Name the hosts, in their order, with -H or -f."),
    REFUSED("-rankmap -cf --cartofile", "Use --rankfile, or list each rank's host with -hosts."),
    REFUSED("-soft", "Give one count with -n."),
    REFUSED("-file", "Use -configfile."),
    REFUSED("-umask", "Set it in a wrapper before the program."),
    REFUSED("-memory-alloc-kinds", "Ask for them in the info of MPI_Session_init."),
    {0},
};

const struct option_group foreign_options = {.entries = entries};
