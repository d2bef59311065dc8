/* The options for what the ranks are served through PMI and PMIx. */
#include "runtime/cmd/options/values.h"

static const char *take_pmi(const struct option_use *use)
{
    int choice = CHOOSE(use->values[0], [WIREUP_NONE] = "none", [WIREUP_PMI1] = "pmi1",
                        [WIREUP_PMIX] = "pmix", [WIREUP_ALL] = "all");

    if (choice < 0)
        return "It takes all, pmi1, pmix or none.";

    use->options->pmi = (enum wireup_protocols)choice;
    return NULL;
}

static void set_defaults(struct options *options)
{
    options->pmi = WIREUP_ALL;
}

static const struct option_entry entries[] = {
    {"--pmi", "KIND", take_pmi, 0, "serve all (default), pmi1, pmix or none", NULL},
    {0},
};

const struct option_group mpi_options = {
    .title = "MPI", .entries = entries, .set_defaults = set_defaults};
