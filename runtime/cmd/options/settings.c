#include "runtime/cmd/options/settings.h"

#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>

#include "runtime/cmd/options/parameter_files.h"
#include "runtime/cmd/options/values.h"
#include "runtime/ipc/listener.h"
#include "runtime/util/memory.h"

struct applier {
    struct option_use use;
    struct strv seen; /* NAME= of the settings that were met */
    const char *file; /* whose settings are being applied, or NULL */
    struct help_report **error;
};

static bool names_hold(const char *names, const char *name)
{
    bool found = false;

    for (size_t size; !found && (size = spellings_next(&names)) > 0; names += size) {
        char *pattern = memory_check(strndup(names, size));

        found = fnmatch(pattern, name, 0) == 0;
        free(pattern);
    }
    return found;
}

/* The name as the table has it, or NULL for a variable that is no launcher's. Most are not, and
 * this spares them the search. */
static const char *name_in_table(const char *variable)
{
    static const char *const of_mca[] = {"OMPI_MCA_", "PRTE_MCA_"};
    static const char *const of_hydra[] = {"HYDRA_", "I_MPI_", "MPIEXEC_", "MPICH_", "MPIR_CVAR_"};

    for (size_t i = 0; i < sizeof of_mca / sizeof *of_mca; i++) {
        if (strncmp(variable, of_mca[i], strlen(of_mca[i])) == 0)
            return variable + strlen(of_mca[i]);
    }
    for (size_t i = 0; i < sizeof of_hydra / sizeof *of_hydra; i++) {
        if (strncmp(variable, of_hydra[i], strlen(of_hydra[i])) == 0)
            return variable;
    }
    return NULL;
}

static const struct setting *find_row(const struct setting *rows, const char *name)
{
    while (rows->names && !names_hold(rows->names, name))
        rows++;
    return rows->names ? rows : NULL;
}

/* An instance's daemons run already, so a default for how to start them cannot change a job. */
static const struct setting *find_setting(const struct option_use *use, const char *name)
{
    const struct setting *setting = find_row(daemon_settings, name);

    if (!setting)
        return find_row(job_settings, name);

    const char *instance = environment_get(use->environment, INSTANCE_VARIABLE);

    return use->is_standing && instance && *instance ? NULL : setting;
}

static const char *honour(const struct option_use *use, const struct setting *setting)
{
    bool truth;

    if (setting->kind == SETTING_SPECIAL)
        return setting->take(use);
    if (setting->kind == SETTING_VALUE)
        return option_apply_text(use, setting->text, "VALUE");

    const char *problem = value_truth(use->values[0], &truth);

    if (problem || truth != (setting->kind == SETTING_IF_TRUE))
        return problem;
    return option_apply_text(use, setting->text, NULL);
}

/* Several options name files for the output, so one that was given may not be the one that a
 * setting stands for. */
static void yield_files(struct stdio_settings *stdio, const struct stdio_settings *before)
{
    if (before->folder || before->file_stem) {
        stdio->folder = before->folder;
        stdio->file_stem = before->file_stem;
        stdio->print_too = before->print_too;
    }
}

static bool apply_row(struct applier *applier, const struct setting *setting, const char *variable,
                      const char *value)
{
    struct option_use use = applier->use;
    bool truth;

    if (setting->kind == SETTING_HARMLESS || !*value)
        return true;

    if (setting->kind == SETTING_REFUSED) {
        if (CHOOSE(value, "none", "-1") >= 0 || (!value_truth(value, &truth) && !truth) ||
            !option_exists(&use, "--map-by"))
            return true;
        *applier->error = help_report("option-unsupported",
                                      HELP_ARGS("option", variable, "advice", setting->text));
        return false;
    }

    use.values[0] = value;

    const struct options before = *use.options;
    const char *problem = honour(&use, setting);

    yield_files(&use.options->stdio, &before.stdio);
    if (use.is_standing)
        options_yield_placement(use.options, &before);
    return !problem || options_refuse_value(applier->error, variable, value, problem);
}

static bool apply_variable(struct applier *applier, const char *assignment)
{
    if (!name_in_table(assignment) || !strchr(assignment, '='))
        return true;

    /* A setting may add to the list that it is in. */
    char *value = memory_copy(assignment);
    char *variable = strsep(&value, "=");
    const char *name = name_in_table(variable);
    const struct setting *setting = find_setting(&applier->use, name);

    options_keep(applier->use.options, variable);
    if (!setting || environment_get(applier->seen.items, name))
        return true;

    strv_take(&applier->seen, memory_format("%s=", name));

    const char *label = applier->file ? options_keep(applier->use.options,
                                                     memory_format("%s (%s)", name, applier->file))
                                      : variable;

    return apply_row(applier, setting, label, value);
}

static bool apply_last_first(struct applier *applier, const struct strv *variables)
{
    bool valid = true;

    for (size_t left = variables->count; valid && left > 0; left--)
        valid = apply_variable(applier, variables->items[left - 1]);
    return valid;
}

static bool apply_files(struct applier *applier, const struct strv *paths)
{
    bool valid = true;

    for (size_t i = 0; valid && i < paths->count; i++) {
        struct parameter_file file = {0};

        applier->file = paths->items[i];
        valid = parameter_file_read(applier->file, &file, applier->error) &&
                apply_last_first(applier, &file.variables);
        for (size_t left = file.exports.count; left > 0; left--)
            option_export_by_default(applier->use.options, file.exports.items[left - 1]);
        strv_clear(&file.variables);
        strv_clear(&file.exports);
    }
    applier->file = NULL;
    return valid;
}

bool settings_apply(const struct option_use *use, char *const *environment,
                    struct help_report **error)
{
    struct plan_request *request = &use->options->request;
    struct applier applier = {.use = *use, .error = error};

    /* A command that only looks at a job has no use for them. */
    if (!option_exists(use, "-H"))
        return true;

    struct parameter_files files = parameter_files_list(use);

    applier.use.is_standing = true;

    bool valid = apply_files(&applier, &files.overriding);

    applier.use.is_standing = false;
    valid = valid && apply_last_first(&applier, &request->all.environment);
    for (uint32_t i = 0; valid && i < request->app_count; i++)
        valid = apply_last_first(&applier, &request->apps[i].environment);

    applier.use.is_standing = true;
    for (char *const *variable = environment; valid && variable && *variable; variable++)
        valid = apply_variable(&applier, *variable);
    valid = valid && apply_files(&applier, &files.defaults);
    if (files.host_files.count > 0 && !request->default_host_file)
        request->system_host_file =
            options_keep(use->options, memory_copy(files.host_files.items[0]));

    strv_clear(&files.host_files);
    strv_clear(&files.overriding);
    strv_clear(&files.defaults);
    strv_clear(&applier.seen);
    return valid;
}
