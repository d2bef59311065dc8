/* The options that show something about a job, or about the command. */
#include "runtime/cmd/options/values.h"

static bool finish(struct options *options, char *const *environment, struct help_report **error)
{
    (void)environment;
    if (!options->json || options->dry_run || options->timing)
        return true;

    *error = help_report("json-alone", NULL);
    return false;
}

static const struct option_entry report_entries[] = {
    {"--dry-run", NULL, take_flag, FIELD(dry_run), "show the rank map and start nothing", NULL},
    {"--timing", NULL, take_flag, FIELD(timing), "show the time of each phase", NULL},
    {"--json", NULL, take_flag, FIELD(json), "show either as JSON", NULL},
    SAME_AS("--do-not-launch", NULL, "--dry-run"),
    {0},
};

const struct option_group report_options = {
    .title = "Reports", .entries = report_entries, .finish = finish};

static const struct option_entry help_entries[] = {
    {"-h --help", NULL, take_flag, FIELD(help), "show the options", NULL},
    {"-V --version", NULL, take_flag, FIELD(version), "show the version", NULL},
    {0},
};

const struct option_group help_options = {.title = "Help", .entries = help_entries};
