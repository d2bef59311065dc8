/* The options that copy files to the hosts for the time of a job. */
#include "runtime/cmd/options/values.h"

static const struct option_entry entries[] = {
    {"--preload", "PATH", take_word, FIELD(preload),
     "copy a file or folder to every host for the job",
     "The ranks find it in `$OOB_PRELOAD_DIR`, which is removed when the job ends."},
    {"--preload-files", "FILES", take_word_list, FIELD(preload), NULL,
     "As `--preload`, for several files between commas."},
    {"-s --preload-binary", NULL, take_flag, FIELD(preload_binary), "copy the programs likewise",
     "The ranks run the copies. Shared libraries are not copied."},
    {0},
};

const struct option_group preload_options = {.title = "Files for the job", .entries = entries};
