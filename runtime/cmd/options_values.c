#include "runtime/cmd/options_values.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include <oob.h>

#include "runtime/hosts/hostlist.h"
#include "runtime/util/memory.h"
#include "runtime/util/number.h"

#define SECONDS_MAX 2000000 /* so that the milliseconds fit an int */

static const char empty[] = "It must not be empty.";

/* The position of a word in a list that NULL ends, or -1. */
static int choose(const char *word, const char *const *choices)
{
    for (int i = 0; word && choices[i]; i++) {
        if (strcasecmp(word, choices[i]) == 0)
            return i;
    }
    return -1;
}

#define CHOOSE(word, ...) choose(word, (const char *const[]){__VA_ARGS__, NULL})

static const char *read_count(const char *text, uint32_t *count)
{
    if (!text || !number_parse(text, count) || *count == 0 || *count > RANKS_MAX)
        return "It takes a whole number from 1 to 16777216.";
    return NULL;
}

static const char *read_text(const char *text, const char **field)
{
    *field = text;
    return *text ? NULL : empty;
}

static const char *add_word(struct strv *words, const char *word)
{
    strv_add(words, word);
    return *word ? NULL : empty;
}

static const char *add_between_commas(struct strv *words, const char *list)
{
    const char *problem = *list ? NULL : empty;

    while (*(list += strspn(list, ","))) {
        size_t length = strcspn(list, ",");

        strv_take(words, memory_check(strndup(list, length)));
        list += length;
    }
    return problem;
}

/* ---- Plain values ---- */

const char *take_nothing(const struct option_use *use)
{
    (void)use;
    return NULL;
}

const char *take_flag(const struct option_use *use)
{
    *(bool *)use->field = true;
    return NULL;
}

const char *take_flag_off(const struct option_use *use)
{
    *(bool *)use->field = false;
    return NULL;
}

const char *take_text(const struct option_use *use)
{
    return read_text(use->values[0], use->field);
}

const char *take_word(const struct option_use *use)
{
    return add_word(use->field, use->values[0]);
}

const char *take_word_list(const struct option_use *use)
{
    return add_between_commas(use->field, use->values[0]);
}

const char *take_count(const struct option_use *use)
{
    return read_count(use->values[0], use->field);
}

const char *take_seconds(const struct option_use *use)
{
    const char *text = use->values[0];
    char *end;
    double seconds = strtod(text, &end);

    if (end == text || *end || text[strspn(text, DIGITS ".")] || seconds > SECONDS_MAX)
        return "It takes seconds, as in 30 or 0.5, up to 2000000.";

    *(double *)use->field = seconds;
    return NULL;
}

const char *take_positive_seconds(const struct option_use *use)
{
    const char *problem = take_seconds(use);

    return problem || *(double *)use->field >= 0.01 ? problem : "It takes 0.01 seconds or more.";
}

/* ---- Programs and hosts ---- */

const char *take_ranks(const struct option_use *use)
{
    return read_count(use->values[0], &use->app->ranks);
}

const char *take_ranks_per_host(const struct option_use *use)
{
    return read_count(use->values[0], &use->shared->ranks_per_host);
}

const char *take_one_per_host(const struct option_use *use)
{
    use->shared->ranks_per_host = 1;
    return NULL;
}

const char *take_hosts(const struct option_use *use)
{
    return add_word(&use->shared->host_lists, use->values[0]);
}

const char *take_host_file(const struct option_use *use)
{
    return add_word(&use->shared->host_files, use->values[0]);
}

const char *take_folder(const struct option_use *use)
{
    return read_text(use->values[0], &use->app->folder);
}

const char *take_path(const struct option_use *use)
{
    return read_text(use->values[0], &use->app->path);
}

/* ---- The environment ---- */

static const char *add_variable(struct app_request *app, const char *const values[2])
{
    if (strcspn(values[0], "=") == 0)
        return "It takes the name of a variable.";

    strv_take(&app->environment,
              values[1] ? memory_format("%s=%s", values[0], values[1]) : memory_copy(values[0]));
    return NULL;
}

const char *take_export(const struct option_use *use)
{
    return add_variable(use->shared, use->values);
}

const char *take_own_variable(const struct option_use *use)
{
    return add_variable(use->app, use->values);
}

const char *take_global_variable(const struct option_use *use)
{
    return add_variable(&use->options->request.all, use->values);
}

/* With a value, it is a list of names; without, the list is empty. */
static const char *forward_listed(struct app_request *app, const char *list)
{
    app->forwarding = FORWARD_LISTED;
    return list ? add_between_commas(&app->listed, list) : NULL;
}

const char *take_own_list(const struct option_use *use)
{
    return forward_listed(use->app, use->values[0]);
}

const char *take_global_list(const struct option_use *use)
{
    return forward_listed(&use->options->request.all, use->values[0]);
}

const char *take_own_all(const struct option_use *use)
{
    use->app->forwarding = FORWARD_ALL;
    return NULL;
}

const char *take_global_all(const struct option_use *use)
{
    use->options->request.all.forwarding = FORWARD_ALL;
    return NULL;
}

const char *take_mca(const struct option_use *use)
{
    const char *name = use->values[0];
    const char *value = use->values[1];

    if (!*name || !value)
        return "It takes a name and a value, as two words.";

    /* These steer Open MPI's launcher, whose place we take. */
    if (CHOOSE(name, "plm_rsh_agent", "plm_ssh_agent", "orte_rsh_agent") >= 0)
        return read_text(value, &use->options->rsh);
    if (CHOOSE(name, "plm_rsh_no_tree_spawn", "plm_ssh_no_tree_spawn") >= 0)
        use->options->start_from_root = CHOOSE(value, "0", "false", "no") < 0;

    strv_take(&use->shared->environment, memory_format("OMPI_MCA_%s=%s", name, value));
    return NULL;
}

/* ---- Mapping and binding ---- */

static bool read_level(const char *word, enum level *level)
{
    int choice = CHOOSE(word, "none", "hwthread", "core", "numa", "package", "socket");

    if (choice >= 0)
        *level = choice > LEVEL_PACKAGE ? LEVEL_PACKAGE : (enum level)choice;
    return choice >= 0;
}

static const char *read_map_modifier(struct plan_request *request, const char *word)
{
    int choice = CHOOSE(word, "oversubscribe", "nooversubscribe");

    if (strncasecmp(word, "pe=", strlen("pe=")) == 0)
        return read_count(word + strlen("pe="), &request->binding.cpus_per_rank);
    if (choice < 0)
        return "After a colon it takes PE=N, OVERSUBSCRIBE or NOOVERSUBSCRIBE.";

    request->no_oversubscribe = choice == 1;
    return NULL;
}

static const char *read_mapping(const struct option_use *use, char *text)
{
    struct plan_request *request = &use->options->request;
    const char *object = strsep(&text, ":");
    const char *problem = NULL;

    request->by_node = strcasecmp(object, "node") == 0;
    request->binding.map_by = LEVEL_NONE;

    if (strcasecmp(object, "ppr") == 0) {
        if (read_count(strsep(&text, ":"), &use->shared->ranks_per_host) ||
            CHOOSE(strsep(&text, ":"), "node") < 0)
            return "Of the ppr patterns it takes ppr:N:node.";
    } else if (CHOOSE(object, "", "slot", "node") < 0 &&
               !read_level(object, &request->binding.map_by)) {
        return "It takes slot, node, hwthread, core, numa, package or ppr:N:node.";
    }

    while (text && !problem)
        problem = read_map_modifier(request, strsep(&text, ":,"));
    return problem;
}

static const char *read_binding(struct binding_request *binding, char *text)
{
    if (!read_level(strsep(&text, ":"), &binding->bind_to))
        return "It takes none, hwthread, core, numa or package.";

    while (text) {
        const char *word = strsep(&text, ":,");
        bool countable = binding->bind_to == LEVEL_HWTHREAD || binding->bind_to == LEVEL_CORE;

        if (CHOOSE(word, "overload-allowed", "if-supported") < 0 &&
            (!countable || read_count(word, &binding->cpus_per_rank)))
            return "Only core and hwthread take a number, as in core:4.";
    }
    return NULL;
}

const char *take_map_by(const struct option_use *use)
{
    char *text = memory_copy(use->values[0]);
    const char *problem = *text ? read_mapping(use, text) : empty;

    free(text);
    return problem;
}

const char *take_bind_to(const struct option_use *use)
{
    char *text = memory_copy(use->values[0]);
    const char *problem = read_binding(&use->options->request.binding, text);

    *use->binding_chosen = true;
    free(text);
    return problem;
}

/* ---- Routes: liboob judges these ---- */

static const char *read_setting(const char *name, const char *text, const char **field,
                                const char *form)
{
    oob_config *config = memory_check(oob_config_new());
    bool sound = *text && oob_config_set(config, name, text, NULL) == OOB_OK;

    oob_config_free(config);
    *field = text;
    return sound ? NULL : form;
}

const char *take_devices(const struct option_use *use)
{
    return read_setting("device", use->values[0], &use->options->device,
                        "It takes RDMA devices or their ports, as in mlx5_0,mlx5_1:2.");
}

const char *take_interfaces(const struct option_use *use)
{
    return read_setting("iface", use->values[0], &use->options->iface,
                        "It takes interfaces, addresses or networks, as in eth0,10.1.0.0/16.");
}

const char *take_ports(const struct option_use *use)
{
    return read_setting("ports", use->values[0], &use->options->ports,
                        "It takes a port from 1 to 65535, or a range such as 7000-7099.");
}

/* ---- Choices ---- */

const char *take_launcher(const struct option_use *use)
{
    struct options *options = use->options;
    int choice =
        CHOOSE(use->values[0], [NODE_SSH] = "ssh", [NODE_SLURM] = "slurm", [NODE_FORK] = "fork");

    if (strcasecmp(use->values[0], "rsh") == 0) {
        options->rsh = options->rsh ? options->rsh : "rsh";
        choice = NODE_SSH;
    }
    if (choice < 0)
        return "It takes ssh, slurm or fork.";

    options->launcher = (enum node_launcher)choice;
    *use->launcher_chosen = true;
    return NULL;
}

const char *take_link(const struct option_use *use)
{
    static const char *const links[] = {"auto", "ud", "udp", NULL};
    int choice = choose(use->values[0], links);

    if (choice < 0)
        return "It takes auto, ud or udp.";

    use->options->link = links[choice];
    return NULL;
}

const char *take_pmi(const struct option_use *use)
{
    int choice = CHOOSE(use->values[0], [WIREUP_NONE] = "none", [WIREUP_PMI1] = "pmi1",
                        [WIREUP_PMIX] = "pmix", [WIREUP_ALL] = "all");

    if (choice < 0)
        return "It takes all, pmi1, pmix or none.";

    use->options->pmi = (enum wireup_protocols)choice;
    return NULL;
}

const char *take_stdin(const struct option_use *use)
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

const char *take_label(const struct option_use *use)
{
    use->options->label = MERGE_LABEL_RANK;
    return NULL;
}

const char *take_tag(const struct option_use *use)
{
    use->options->label = MERGE_LABEL_TAG;
    return NULL;
}
