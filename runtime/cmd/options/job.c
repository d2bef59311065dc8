/* The options for how a job ends. */
#include "runtime/cmd/options/values.h"

static void set_defaults(struct options *options)
{
    options->grace_s = 3;
}

static const struct option_entry entries[] = {
    {"--timeout", "TIME", take_time, FIELD(timeout_s), "end the job after that long: 90, 10m, 2h",
     NULL},
    {"--grace", "TIME", take_time, FIELD(grace_s), "wait that long before KILL (3 s)", NULL},
    {"--keep-going", NULL, take_flag, FIELD(keep_going), "let the others finish when a rank fails",
     NULL},
    SAME_AS("-disable-auto-cleanup", NULL, "--keep-going"),
    {0},
};

const struct option_group job_options = {
    .title = "The job's end", .entries = entries, .set_defaults = set_defaults};
