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

static const char *take_fault_tolerance(const struct option_use *use)
{
    use->options->fault_tolerant = CHOOSE(use->values[0], "ulfm", "mpi") >= 0;
    if (!use->options->fault_tolerant && value_truth(use->values[0], &use->options->fault_tolerant))
        return "It takes ulfm, or no.";
    return NULL;
}

static const char *take_universe_size(const struct option_use *use)
{
    use->options->universe_size = 0;
    return CHOOSE(use->values[0], "system") == 0 ? NULL : take_count(use);
}

static void set_defaults(struct options *options)
{
    options->pmi = WIREUP_ALL;
}

static const struct option_entry entries[] = {
    {"--pmi", "KIND", take_pmi, 0, "serve all (default), pmi1, pmix or none", NULL},
    {"--pmix-library", "FILE", take_text, FIELD(pmix_library), "serve PMIx with that libpmix",
     "Give its whole path on the hosts. The default is the libpmix that the ranks have loaded, if "
     "it is version 4.2 or later and lies outside any container, and otherwise the one that oob "
     "was built with."},
    {"--with-ft", "KIND", take_fault_tolerance, 0, "with ulfm, go on when a rank or a host dies",
     "The other ranks are told of each death. That needs Open MPI 5: with another MPI, the first "
     "death ends the job. So do `MPI_Abort`, and a death before `MPI_Init`. A rank that is killed "
     "by a signal or lost with its host is reported, but does not fail the job unless all are. "
     "Ranks start with SIGPIPE ignored, or Open MPI's TCP transport would kill one that writes to "
     "a dead rank."},
    {"--universe-size -usize", "N", take_universe_size, FIELD(universe_size),
     "set MPI_UNIVERSE_SIZE", "The default, also called `system`, is the number of slots."},
    {0},
};

const struct option_group mpi_options = {
    .title = "MPI", .entries = entries, .set_defaults = set_defaults};
