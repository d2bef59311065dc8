/* The options that show something about a job, or about the command. */
#include <stdlib.h>
#include <string.h>

#include "runtime/cmd/options/values.h"
#include "runtime/plan/describe.h"
#include "runtime/util/memory.h"

static const char *take_display(const struct option_use *use)
{
    struct options *options = use->options;
    char *list = memory_copy(use->values[0]);
    bool valid = true;

    for (char *rest = list, *word; valid && (word = strsep(&rest, ","));) {
        if (CHOOSE(word, "map", "map-devel", "devel-map") >= 0)
            options->show_map = true;
        else if (CHOOSE(word, "allocation", "alloc") >= 0)
            options->show_hosts = true;
        else if (CHOOSE(word, "bindings", "binding", "bind", "cpus") >= 0)
            options->request.binding.report = true;
        else
            valid = false;
    }
    free(list);
    return valid
               ? NULL
               : "It takes map, allocation and bindings, between commas. lstopo shows a topology.";
}

void options_show_plan(const struct options *options, const struct plan *plan)
{
    /* Standard output must stay one JSON object. */
    FILE *stream = options->json ? stderr : stdout;

    if (plan->shapes_assumed)
        help_show("topology-assumed", NULL);
    if (options->show_hosts || options->verbose)
        (void)describe_hosts(options->show_hosts ? stream : stderr, &plan->pool);
    if ((options->show_map || options->verbose) && !options->dry_run)
        (void)describe_plan(options->show_map ? stream : stderr, plan, false);
}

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
    {"--display-map", NULL, take_flag, FIELD(show_map), "show the rank map, then run", NULL},
    {"--display-allocation", NULL, take_flag, FIELD(show_hosts),
     "show the hosts and their slots, then run", NULL},
    {"-v --verbose", NULL, take_flag, FIELD(verbose), "show both on standard error", NULL},
    {"--display", "LIST", take_display, 0, NULL,
     "Open MPI 5's list of `map`, `allocation` and `bindings`."},
    {"--timing", NULL, take_flag, FIELD(timing), "show the time of each phase", NULL},
    {"--json", NULL, take_flag, FIELD(json), "show --dry-run or --timing as JSON", NULL},
    SAME_AS("--do-not-launch", NULL, "--dry-run"),
    SAME_AS("--display-devel-map --display-diffable-map -print-rank-map", NULL, "--display-map"),
    SAME_AS("--display-devel-allocation", NULL, "--display-allocation"),
    SAME_AS("-profile", NULL, "--timing"),
    REFUSED("--display-topo", "Use --report-bindings, or run lstopo as the program."),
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
