#include "runtime/cmd/options/table.h"

#include <stdlib.h>
#include <string.h>

#include "runtime/util/memory.h"

const struct command_syntax oobrun_syntax = {
    .name = "oobrun",
    .usage = "Usage: oobrun [OPTIONS] PROGRAM [ARGS] [: [OPTIONS] PROGRAM [ARGS]]...\n"
             "Run a parallel job, with any MPI or none, on this host or many. Without -n, there\n"
             "is a rank for every slot. The options of mpiexec and mpirun are known too.\n",
    .pages = "oobrun(1)",
    .operands = OPERANDS_PROGRAMS,
    .groups =
        (const struct option_group *const[]){
            &host_options, &placement_options, &environment_options, &mpi_options, &preload_options,
            &output_options, &stdio_options, &job_options, &starting_options, &route_options,
            &report_options, &help_options, &foreign_options, NULL},
};

const struct option_group *options_group(const struct command_syntax *syntax, size_t index)
{
    if (!syntax->own)
        return syntax->groups[index];
    return index == 0 ? syntax->own : syntax->groups[index - 1];
}

size_t spellings_next(const char **spellings)
{
    *spellings += strspn(*spellings, " ");
    return strcspn(*spellings, " ");
}

static bool spellings_hold(const char *spellings, const char *name, size_t length)
{
    for (size_t size; (size = spellings_next(&spellings)) > 0; spellings += size) {
        size_t dashes = strspn(spellings, "-");

        if (size - dashes == length && strncmp(spellings + dashes, name, length) == 0)
            return true;
    }
    return false;
}

const struct option_entry *options_find(const struct command_syntax *syntax, const char *name,
                                        size_t length, const struct option_group **group)
{
    for (size_t i = 0; (*group = options_group(syntax, i)); i++) {
        for (const struct option_entry *entry = (*group)->entries; entry->spellings; entry++) {
            if (spellings_hold(entry->spellings, name, length))
                return entry;
        }
    }
    return NULL;
}

const char *options_keep(struct options *options, char *text)
{
    strv_take(&options->kept, text);
    return text;
}

const char *take_harmless(const struct option_use *use)
{
    (void)use;
    return NULL;
}

const char *take_same_as(const struct option_use *use)
{
    return option_apply_text(use, use->entry->details, use->entry->values);
}

const char *option_apply_text(const struct option_use *use, const char *text,
                              const char *placeholder)
{
    char *value = memory_copy(text);
    char *option = strsep(&value, " ");
    const char *mark = value && placeholder ? strstr(value, placeholder) : NULL;
    char *filled = mark ? memory_format("%.*s%s%s", (int)(mark - value), value, use->values[0],
                                        mark + strlen(placeholder))
                        : memory_copy(value);
    const char *problem = option_apply(use, option, filled);

    free(filled);
    free(option);
    return problem;
}
