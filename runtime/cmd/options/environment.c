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

static const char *set_parameter(const struct option_use *use, const char *prefix)
{
    if (!*use->values[0] || !use->values[1])
        return "It takes a name and a value, as two words.";

    strv_take(&use->shared->environment,
              memory_format("%s%s=%s", prefix, use->values[0], use->values[1]));
    return NULL;
}

static const char *take_mca(const struct option_use *use)
{
    return set_parameter(use, "OMPI_MCA_");
}

static const char *take_prte_mca(const struct option_use *use)
{
    return set_parameter(use, "PRTE_MCA_");
}

static const char *take_pmix_mca(const struct option_use *use)
{
    return set_parameter(use, "PMIX_MCA_");
}

const char *option_variable(const struct options *options, char *const *environment,
                            const char *name)
{
    const struct strv *set = &options->request.all.environment;

    for (size_t left = set->count; left > 0; left--) {
        const char *value = environment_get((char *[]){set->items[left - 1], NULL}, name);

        if (value)
            return value;
    }
    return environment_get(environment, name);
}

const char *option_variable_of(const struct option_use *use, const struct app_request *app,
                               const char *name)
{
    const char *own = environment_get(app->environment.items, name);

    return own ? own : option_variable(use->options, use->environment, name);
}

void option_export_by_default(struct options *options, const char *value)
{
    struct strv *set = &options->request.all.environment;
    size_t length = strcspn(value, "=");

    for (size_t i = 0; i < set->count; i++) {
        if (strcspn(set->items[i], "=") == length && strncmp(set->items[i], value, length) == 0)
            return;
    }
    if (length > 0)
        strv_add(set, value);
}

static void put_first(struct options *options, char *const *environment, const char *name,
                      const char *folder)
{
    const char *rest = option_variable(options, environment, name);

    strv_take(&options->request.all.environment,
              memory_format("%s=%s/%s%s%s", name, options->said.prefix, folder,
                            rest && *rest ? ":" : "", rest ? rest : ""));
}

static bool finish(struct options *options, char *const *environment, struct help_report **error)
{
    (void)error;
    if (options->said.prefix) {
        put_first(options, environment, "PATH", "bin");
        put_first(options, environment, "LD_LIBRARY_PATH", "lib");
    }
    return true;
}

static const struct option_entry entries[] = {
    {"-wdir -wd", "FOLDER", take_folder, 0, "run this program there (default: here)", NULL},
    {"-gwdir", "FOLDER", take_text, FIELD(request.all.folder), NULL,
     "As `-wdir`, for all programs that do not say otherwise."},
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
    {"-genvexcl", "NAMES", take_word_list, FIELD(request.withheld), NULL,
     "Do not forward these variables."},
    {"--prefix --app-prefix", "FOLDER", take_text, FIELD(said.prefix),
     "put its bin and lib first in the ranks' paths",
     "This is for an MPI that is installed there. `--daemon` says where oobd is."},
    {"--mca --gmca", "NAME VALUE", take_mca, 0, "set an Open MPI parameter",
     "It becomes the variable OMPI_MCA_NAME. For those that are meant for the launcher, see "
     "SETTINGS."},
    {"--prtemca --gprtemca", "NAME VALUE", take_prte_mca, 0, NULL, "Likewise PRTE_MCA_NAME."},
    {"--pmixmca --gpmixmca", "NAME VALUE", take_pmix_mca, 0, NULL, "Likewise PMIX_MCA_NAME."},
    {"--tune -am", "FILES", take_option_files, 0, NULL,
     "Read options, or parameters written as NAME = VALUE, from these files between commas."},
    {"--app -configfile", "FILE", take_program_file, 0, "read the programs from a file, one a line",
     "A line holds what would stand between two colons. Options on a line without a program go "
     "with "
     "the next. Quotes keep a word together as in a shell, but nothing is expanded. A backslash "
     "continues a line, and # starts a comment."},
    {"--rank-env", NULL, take_flag, FIELD(request.rank_variables),
     "set torchrun's variables, for PyTorch",
     "They are `RANK` and `WORLD_SIZE`, each also after `LOCAL_`, `GROUP_` and `ROLE_`; the three "
     "`TORCHELASTIC_` variables for restarts; `MASTER_PORT`, a free port; and `MASTER_ADDR`, the "
     "address of rank 0's host that is on the other hosts' network, or else nearest to it. Where "
     "a host has several ranks, `OMP_NUM_THREADS` is 1 or `--cpus-per-rank`. Where a host's own "
     "name leads to loopback, `GLOO_SOCKET_IFNAME` is set. If you set any of the last four, your "
     "value stands."},
    SAME_AS("--set-env", "NAME=VALUE", "-x NAME=VALUE"),
    {0},
};

const struct option_group environment_options = {
    .title = "Programs, folder and environment", .entries = entries, .finish = finish};
