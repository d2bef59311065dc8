/* The options for the ranks' input and output. */
#include <stdlib.h>
#include <string.h>

#include "runtime/client/pattern.h"
#include "runtime/cmd/options/values.h"
#include "runtime/hosts/hostlist.h"
#include "runtime/util/memory.h"
#include "runtime/util/number.h"

#define OUTPUT_CHOICES                                                                          \
    "It takes tag, rank, timestamp, merge-stderr-to-stdout, dir=FOLDER and file=NAME, between " \
    "commas, each perhaps with :nocopy."

static const char *take_stdin(const struct option_use *use)
{
    int choice = CHOOSE(use->values[0], "all", "none");
    uint32_t rank;

    if (choice >= 0)
        use->options->stdio.input_rank = choice == 0 ? INPUT_TO_ALL : INPUT_TO_NONE;
    else if (number_parse(use->values[0], &rank) && rank < RANKS_MAX)
        use->options->stdio.input_rank = (int)rank;
    else
        return "It takes a rank, all or none.";
    return NULL;
}

/* A setting yields to any label, an option may be repeated, and two others may not disagree. */
static const char *set_label(const struct option_use *use, const char *label)
{
    struct options *options = use->options;
    const char *before = options->stdio.label;

    if (use->is_setting && (before || options->said.label_host))
        return NULL;
    if (before && options->said.label != use->entry && strcmp(before, label) != 0)
        options->said.labels_differ = true;

    options->said.label = use->entry;
    options->stdio.label = label;
    return NULL;
}

static const char *take_rank_label(const struct option_use *use)
{
    return set_label(use, "[%r] ");
}

static const char *take_tag(const struct option_use *use)
{
    return set_label(use, "[1,%r]<%s>:");
}

static const char *check_pattern(const char *pattern)
{
    if (!pattern_is_valid(pattern))
        return "A % goes before r (rank), h (host), p (its number), g (world), s (stream), "
               "t (seconds) or another %.";
    return value_text(pattern, &pattern);
}

static const char *take_label_pattern(const struct option_use *use)
{
    const char *problem = check_pattern(use->values[0]);

    return problem ? problem : set_label(use, use->values[0]);
}

static const char *take_file_pattern(const struct option_use *use)
{
    const char *problem = check_pattern(use->values[0]);

    if (!problem && pattern_has(use->values[0], 't'))
        return "A file is made before the job starts, so its name cannot have %t.";
    return problem ? problem : take_text(use);
}

/* ---- Open MPI's lists ---- */

/* Cuts the qualifiers off the end of a text, where a folder's name may have colons of its own. */
static void take_qualifiers(struct stdio_settings *stdio, char *text)
{
    for (char *colon; (colon = strrchr(text, ':')); *colon = '\0') {
        int choice = CHOOSE(colon + 1, "nocopy", "copy", "raw", "nojobid");

        if (choice < 0)
            return;
        if (choice <= 1)
            stdio->print_too = choice == 1;
    }
}

static const char *take_printed_files(struct options *options, const char *value,
                                      const char **field)
{
    char *name = memory_copy(value);

    options->stdio.print_too = true;
    options->stdio.folder = options->stdio.file_stem = NULL;
    take_qualifiers(&options->stdio, name);
    return value_text(options_keep(options, name), field);
}

static const char *take_output_filename(const struct option_use *use)
{
    return take_printed_files(use->options, use->values[0], &use->options->stdio.folder);
}

static const char *take_directive(const struct option_use *use, char *directive)
{
    struct stdio_settings *stdio = &use->options->stdio;
    char *value = directive;
    char *name = strsep(&value, "=");

    if (value && CHOOSE(name, "dir", "directory") >= 0)
        return take_printed_files(use->options, value, &stdio->folder);
    if (value && CHOOSE(name, "file", "filename") >= 0)
        return take_printed_files(use->options, value, &stdio->file_stem);
    if (value)
        return OUTPUT_CHOICES;

    take_qualifiers(stdio, name);
    if (CHOOSE(name, "tag", "tag-fullname") >= 0)
        return take_tag(use);
    if (CHOOSE(name, "rank") == 0)
        return set_label(use, "[%r]<%s>: ");
    if (CHOOSE(name, "tag-detailed") == 0)
        return set_label(use, "[1,%r][%h]<%s>:");
    if (CHOOSE(name, "timestamp") == 0)
        stdio->timestamps = true;
    else if (CHOOSE(name, "merge-stderr-to-stdout", "merge") >= 0)
        stdio->merge_errors = true;
    else if (*name)
        return OUTPUT_CHOICES;
    return NULL;
}

static const char *take_output(const struct option_use *use)
{
    char *list = memory_copy(use->values[0]);
    const char *problem = *list ? NULL : OUTPUT_CHOICES;

    for (char *rest = list, *directive; !problem && (directive = strsep(&rest, ","));)
        problem = take_directive(use, directive);
    free(list);
    return problem;
}

/* ---- Checks ---- */

static bool finish(struct options *options, char *const *environment, struct help_report **error)
{
    struct stdio_settings *stdio = &options->stdio;

    (void)environment;
    if (options->said.labels_differ) {
        *error = help_report("options-conflict",
                             HELP_ARGS("problem", "Only one of -l, --tag-output, -prepend-pattern "
                                                  "and --output can label a line."));
        return false;
    }
    if (options->said.label_host)
        stdio->label =
            options_keep(options, memory_format("%%h: %s", stdio->label ? stdio->label : ""));

    if (stdio->pty && stdio->input_rank < 0)
        return options_refuse_value(error, "--stdin",
                                    stdio->input_rank == INPUT_TO_ALL ? "all" : "none",
                                    "With --pty, one rank reads the input.");

    bool filed =
        !stdio->print_too && (stdio->folder || stdio->file_stem || stdio->files[STREAM_OUTPUT]);
    if (stdio->fold && (stdio->pty || filed)) {
        *error = help_report("fold-impossible",
                             HELP_ARGS("other", filed ? "output that goes to files" : "--pty"));
        return false;
    }
    return true;
}

bool options_check(const struct options *options, uint32_t size, struct help_report **error)
{
    if (options->stdio.input_rank < (int)size)
        return true;

    char *problem = memory_format("The job's last rank is %s.", HELP_NUMBER(size - 1));

    options_refuse_value(error, "--stdin", HELP_NUMBER(options->stdio.input_rank), problem);
    free(problem);
    return false;
}

static const struct option_entry output_entries[] = {
    {"-l --label -prepend-rank", NULL, take_rank_label, 0, "start each line with [RANK]", NULL},
    {"--label-host", NULL, take_flag, FIELD(said.label_host), "start each line with HOST:",
     "It goes before any other label. Two others cannot be given together."},
    {"--tag-output", NULL, take_tag, 0, "start each line with [1,RANK]<stdout>:", NULL},
    {"-prepend-pattern", "PATTERN", take_label_pattern, 0,
     "start each line with this: %r rank, %h host",
     "In a pattern, `%r` is the rank, `%h` its host, `%p` that host's number, `%s` stdout or "
     "stderr, `%t` the seconds since the start, `%g` 0 or the number of a spawned world, and `%%` "
     "a percent sign."},
    {"--timestamp-output", NULL, take_flag, FIELD(stdio.timestamps),
     "start each line with the date and time",
     "It is the local time at which the line reached oobrun."},
    {"-b --fold", NULL, take_flag, FIELD(stdio.fold), "print equal output once, under its hosts",
     "Standard output is printed when the job ends. Standard error is printed at once, with the "
     "host's name before each line."},
    {"--merge-stderr-to-stdout", NULL, take_flag, FIELD(stdio.merge_errors),
     "make each rank's standard error its output", NULL},
    {"--line-buffered", NULL, take_flag, FIELD(stdio.line_buffered),
     "keep libc from holding a rank's lines back",
     "Each rank's standard output becomes a raw pseudo-terminal, which changes no byte. If a host "
     "runs out of them, its other ranks get pipes. This is the default when oobrun writes to a "
     "terminal. It is also the default for a program linked with Open MPI, as under mpirun, even "
     "behind a wrapper such as `env` or `numactl`, or in a shell script that names it outright."},
    {"--output-dir", "FOLDER", take_text, FIELD(stdio.folder), "write each rank's output to files",
     "The bytes go as they are to `rank-N.out` and `rank-N.err`, on oobrun's host. The second is "
     "made only if there is something to put in it. The files of an earlier run are removed."},
    {0},
};

const struct option_group output_options = {
    .title = "Output", .entries = output_entries, .finish = finish};

static const struct option_entry entries[] = {
    {"--output-filename --output-directory", "FOLDER", take_output_filename, 0,
     "write the files of --output-dir, and also print",
     "Labels go into the files too. With `:nocopy` after the folder, nothing is printed."},
    {"-outfile-pattern", "PATTERN", take_file_pattern, FIELD(stdio.files[STREAM_OUTPUT]),
     "write standard output to files of that name",
     "The pattern is as for `-prepend-pattern`. Ranks that share a file never mix their lines."},
    {"-errfile-pattern", "PATTERN", take_file_pattern, FIELD(stdio.files[STREAM_ERRORS]),
     "write standard error likewise", NULL},
    {"--output", "LIST", take_output, 0, NULL,
     "Open MPI 5's list of `tag`, `tag-detailed`, `rank`, `timestamp`, `merge-stderr-to-stdout`, "
     "`dir=FOLDER` and `file=NAME`. The last writes NAME.RANK.out and NAME.RANK.err. Output that "
     "goes to files is also printed, unless `:nocopy` follows."},
    {"--stdin", "RANK", take_stdin, 0, "who reads our input: a rank (0), all or none",
     "The other ranks read end-of-file."},
    {"--pty", NULL, take_flag, FIELD(stdio.pty), "give that rank a terminal, for gdb or an editor",
     "The terminal has the size of oobrun's, and gets every key, Ctrl-C too. The rank's output "
     "and errors both come on standard output, with no label. Only with this option does oobrun "
     "change its own terminal's modes, and it restores them when the job ends."},
    {0},
};

const struct option_group stdio_options = {.title = "Files for output, and input",
                                           .entries = entries};
