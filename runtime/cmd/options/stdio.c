/* The options for the ranks' input and output. */
#include <stdlib.h>

#include "runtime/cmd/options/values.h"
#include "runtime/hosts/hostlist.h"
#include "runtime/util/memory.h"
#include "runtime/util/number.h"

static const char *take_stdin(const struct option_use *use)
{
    int choice = CHOOSE(use->values[0], "all", "none");
    uint32_t rank;

    if (choice >= 0)
        use->options->stdin_rank = choice == 0 ? INPUT_TO_ALL : INPUT_TO_NONE;
    else if (number_parse(use->values[0], &rank) && rank < RANKS_MAX)
        use->options->stdin_rank = (int)rank;
    else
        return "It takes a rank, all or none.";
    return NULL;
}

static const char *take_label(const struct option_use *use)
{
    use->options->label = MERGE_LABEL_RANK;
    return NULL;
}

static const char *take_tag(const struct option_use *use)
{
    use->options->label = MERGE_LABEL_TAG;
    return NULL;
}

bool options_check(const struct options *options, uint32_t size, struct help_report **error)
{
    if (options->stdin_rank < (int)size)
        return true;

    char *problem = memory_format("The job's last rank is %s.", HELP_NUMBER(size - 1));

    options_refuse_value(error, "--stdin", HELP_NUMBER(options->stdin_rank), problem);
    free(problem);
    return false;
}

static const struct option_entry entries[] = {
    {"-l --label -prepend-rank", NULL, take_label, 0, "start each line with [RANK]", NULL},
    {"--tag-output", NULL, take_tag, 0, "start each line with [1,RANK]<stdout>:", NULL},
    {"--output-dir", "FOLDER", take_text, FIELD(output_dir), "write each rank's output to files",
     NULL},
    {"--stdin", "RANK", take_stdin, 0, "who reads our input: a rank (0), all or none", NULL},
    SAME_AS("--output-filename", "FOLDER", "--output-dir FOLDER"),
    {0},
};

const struct option_group stdio_options = {.title = "Input and output", .entries = entries};
