/* The options for how a job ends. */
#include "runtime/cmd/options/values.h"

static void set_defaults(struct options *options)
{
    options->grace_s = GRACE_UNSAID;
}

static bool finish(struct options *options, char *const *environment, struct help_report **error)
{
    (void)environment;
    return options->request.spares == 0 || options->max_restarts > 0 ||
           options_refuse_value(error, "--spares", HELP_NUMBER(options->request.spares),
                                "A spare steps in when the job restarts. Add --max-restarts N.");
}

static const struct option_entry entries[] = {
    {"--timeout", "TIME", take_time, FIELD(timeout_s), "end the job after that long: 90, 10m, 2h",
     "It covers all restarts, but not the wait for slots in an instance. The exit status is 124."},
    {"--grace", "TIME", take_time, FIELD(grace_s),
     "wait that long before KILL (3 s; 30 s after TERM)",
     "This is the time that ranks have to end after a signal, a failure or `--timeout`. The 30 s "
     "are for a TERM that oobrun itself gets, since batch systems send one to ask for a "
     "checkpoint. oobrun returns as soon as the ranks have ended."},
    {"--keep-going", NULL, take_flag, FIELD(keep_going), "let the others finish when a rank fails",
     "Each kind of failure gets a report. A host that dies or does not start costs only its own "
     "ranks. An abort, or the end of a rank that others wait for in MPI, still ends the job."},
    {"--max-restarts", "N", take_count_or_zero, FIELD(max_restarts),
     "start a job that fails again, up to N times",
     "Every rank starts again, with the count so far in `OOB_RESTART_COUNT`. Each failure is "
     "reported, and the last attempt gives the exit status. An interrupt, a time-out or a closed "
     "pipe is final."},
    {"--spares", "N", take_count_or_zero, FIELD(request.spares),
     "keep the last N hosts idle, to replace lost ones",
     "They get daemons but no ranks. When the job restarts after a host was lost, a spare takes "
     "over that host's ranks, which keep their numbers."},
    {"--exit-codes -print-all-exitcodes", NULL, take_flag, FIELD(exit_codes),
     "show every rank's exit status at the end", NULL},
    SAME_AS("-disable-auto-cleanup", NULL, "--keep-going"),
    {0},
};

const struct option_group job_options = {
    .title = "The job's end", .entries = entries, .set_defaults = set_defaults, .finish = finish};
