/* The options for the ranks' folder and environment. */
#include <string.h>

#include "runtime/cmd/options/values.h"
#include "runtime/util/memory.h"

static const char *take_folder(const struct option_use *use)
{
    return value_text(use->values[0], &use->app->folder);
}

static const char *take_path(const struct option_use *use)
{
    return value_text(use->values[0], &use->app->path);
}

static const char *add_variable(struct app_request *app, const char *const values[2])
{
    if (strcspn(values[0], "=") == 0)
        return "It takes the name of a variable.";

    strv_take(&app->environment,
              values[1] ? memory_format("%s=%s", values[0], values[1]) : memory_copy(values[0]));
    return NULL;
}

static const char *take_export(const struct option_use *use)
{
    return add_variable(use->shared, use->values);
}

static const char *take_own_variable(const struct option_use *use)
{
    return add_variable(use->app, use->values);
}

static const char *take_global_variable(const struct option_use *use)
{
    return add_variable(&use->options->request.all, use->values);
}

/* With a value, it is a list of names; without, the list is empty. */
static const char *forward_listed(struct app_request *app, const char *list)
{
    app->forwarding = FORWARD_LISTED;
    return list ? value_add_list(&app->listed, list) : NULL;
}

static const char *take_own_list(const struct option_use *use)
{
    return forward_listed(use->app, use->values[0]);
}

static const char *take_global_list(const struct option_use *use)
{
    return forward_listed(&use->options->request.all, use->values[0]);
}

static const char *take_own_all(const struct option_use *use)
{
    use->app->forwarding = FORWARD_ALL;
    return NULL;
}

static const char *take_global_all(const struct option_use *use)
{
    use->options->request.all.forwarding = FORWARD_ALL;
    return NULL;
}

static const char *take_mca(const struct option_use *use)
{
    const char *name = use->values[0];
    const char *value = use->values[1];

    if (!*name || !value)
        return "It takes a name and a value, as two words.";

    /* These steer Open MPI's launcher, whose place we take. */
    if (CHOOSE(name, "plm_rsh_agent", "plm_ssh_agent", "orte_rsh_agent") >= 0)
        return value_text(value, &use->options->rsh);
    if (CHOOSE(name, "plm_rsh_no_tree_spawn", "plm_ssh_no_tree_spawn") >= 0)
        use->options->start_from_root = CHOOSE(value, "0", "false", "no") < 0;

    strv_take(&use->shared->environment, memory_format("OMPI_MCA_%s=%s", name, value));
    return NULL;
}

static const struct option_entry entries[] = {
    {"-wdir -wd", "FOLDER", take_folder, 0, "run this program there (default: here)", NULL},
    {"-path", "FOLDERS", take_path, 0, "look there for this program, before PATH", NULL},
    {"-x", "NAME[=VALUE]", take_export, 0, "set a variable, or pass on ours",
     "`-x PREFIX*` passes on all that start so. The environment is forwarded anyway, less what "
     "belongs to the host or the session."},
    {"-env", "NAME VALUE", take_own_variable, 0, "set a variable for this program", NULL},
    {"-genv", "NAME VALUE", take_global_variable, 0, "set a variable for all programs", NULL},
    {"-genvlist", "NAMES", take_global_list, 0, "forward only these variables", NULL},
    {"-genvnone", NULL, take_global_list, 0, "forward no variables", NULL},
    {"-genvall", NULL, take_global_all, 0, NULL, "Forward the environment, which is the default."},
    {"-envlist", "NAMES", take_own_list, 0, NULL, "As `-genvlist`, for this program."},
    {"-envnone", NULL, take_own_list, 0, NULL, "As `-genvnone`, for this program."},
    {"-envall", NULL, take_own_all, 0, NULL, "As `-genvall`, for this program."},
    {"--mca --gmca", "NAME VALUE", take_mca, 0, "set an Open MPI parameter", NULL},
    {"--rank-env", NULL, take_flag, FIELD(request.rank_variables),
     "also set RANK, WORLD_SIZE and LOCAL_RANK", NULL},
    {0},
};

const struct option_group environment_options = {.title = "Folder and environment",
                                                 .entries = entries};
