/* The options that copy files to the hosts for the time of a job. */
#include "runtime/cmd/options/values.h"

static const struct option_entry entries[] = {
    {"--preload", "PATH", take_word, FIELD(preload),
     "copy a file or folder to every host for the job",
     "The ranks find it under the last name of its path in `$OOB_PRELOAD_DIR`. That folder is "
     "private, lies under the host's TMPDIR or /tmp, and is removed when the job ends. Ranks start "
     "in it if oobrun's own folder does not exist on their host."},
    {"--preload-files", "FILES", take_word_list, FIELD(preload), NULL,
     "As `--preload`, for several files between commas."},
    {"-s --preload-binary", NULL, take_flag, FIELD(preload_binary), "copy the programs likewise",
     "The ranks run the copies. Shared libraries are not copied."},
    {0},
};

const struct option_group preload_options = {.title = "Files for the job", .entries = entries};
