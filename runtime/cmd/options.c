#include "runtime/cmd/options.h"

#include <stdlib.h>
#include <string.h>

#include "runtime/cmd/options_nearest.h"
#include "runtime/cmd/options_table.h"
#include "runtime/cmd/options_values.h"
#include "runtime/hosts/batch.h"
#include "runtime/plan/environment.h"
#include "runtime/util/memory.h"
#include "runtime/util/number.h"

#define TIMEOUT_UNSET (-1)

static const struct options defaults = {
    .fanout = 16,
    .start_window = 16,
    .start_timeout_s = 60,
    .peer_timeout_s = 30,
    .timeout_s = TIMEOUT_UNSET,
    .grace_s = 3,
    .pmi = WIREUP_ALL,
};

struct parser {
    struct options *options;
    char *const *next;
    char *const *end;
    struct help_report **error;
    bool binding_chosen;
    bool launcher_chosen;
};

static bool refuse_unknown(struct parser *parser, const char *option, const char *name)
{
    char *nearest = options_nearest(name);
    char *hint = nearest ? memory_format("The nearest that oobrun has is %s.", nearest)
                         : memory_copy("oobrun has nothing like it.");

    *parser->error = help_report("option-unknown", HELP_ARGS("option", option, "hint", hint));
    free(hint);
    free(nearest);
    return false;
}

static bool refuse_value(struct help_report **error, const char *option, const char *value,
                         const char *problem)
{
    *error = help_report("option-value-invalid",
                         HELP_ARGS("option", option, "value", value, "problem", problem));
    return false;
}

/* Completes the values from the arguments that follow. NAME=VALUE stands for both of a pair. */
static bool gather_values(struct parser *parser, const struct option_entry *entry,
                          const char *values[2])
{
    if (!values[0] && parser->next < parser->end)
        values[0] = *parser->next++;
    if (!values[0])
        return false;
    if (!strchr(entry->values, ' ') || strchr(values[0], '='))
        return true;

    if (parser->next < parser->end)
        values[1] = *parser->next++;
    return values[1] != NULL;
}

/* `option` has its dashes; `value` is what followed an equals sign, or NULL. */
static bool take_option(struct parser *parser, const char *option, const char *value)
{
    struct plan_request *request = &parser->options->request;
    const char *name = option + (option[1] == '-' ? 2 : 1);
    const struct option_entry *entry = options_find(name, strlen(name));

    if (!entry)
        return refuse_unknown(parser, option, name);

    struct app_request *app = &request->apps[request->app_count - 1];
    struct option_use use = {
        .options = parser->options,
        .app = app,
        .shared = request->app_count == 1 ? &request->all : app,
        .field = (char *)parser->options + entry->field,
        .values = {value},
        .binding_chosen = &parser->binding_chosen,
        .launcher_chosen = &parser->launcher_chosen,
    };

    if (!entry->values && value)
        return refuse_value(parser->error, option, value, "It takes no value.");
    if (entry->values && !gather_values(parser, entry, use.values)) {
        *parser->error = help_report("option-value-missing",
                                     HELP_ARGS("option", option, "values", entry->values));
        return false;
    }

    const char *problem = entry->take(&use);

    return !problem || refuse_value(parser->error, option, use.values[0], problem);
}

static bool wants_no_job(const struct options *options)
{
    return options->help || options->version;
}

/* The length of the option in a word, before an equals sign or the number of "-n4". */
static size_t option_length(const char *word)
{
    size_t letters = strcspn(word, DIGITS);
    const struct option_entry *entry = options_find(word + 1, letters - 1);

    if (entry && entry->values && strcmp(entry->values, "N") == 0)
        return letters;
    return strcspn(word, "=");
}

static bool read_options(struct parser *parser)
{
    bool sound = true;

    while (sound && !wants_no_job(parser->options) && parser->next < parser->end) {
        const char *word = *parser->next;

        if (word[0] != '-' || !word[1])
            break;
        parser->next++;
        if (strcmp(word, "--") == 0)
            break;

        size_t length = option_length(word);
        char *option = memory_check(strndup(word, length));
        const char *rest = word + length;

        sound = take_option(parser, option, *rest ? rest + (*rest == '=') : NULL);
        free(option);
    }
    return sound;
}

/* Reads up to the next colon or the end. */
static bool read_program(struct parser *parser)
{
    struct plan_request *request = &parser->options->request;

    request->apps = memory_grow(request->apps, request->app_count, sizeof *request->apps);

    struct app_request *app = &request->apps[request->app_count++];

    *app = (struct app_request){0};
    if (!read_options(parser))
        return false;
    if (wants_no_job(parser->options))
        return true;

    while (parser->next < parser->end && strcmp(*parser->next, ":") != 0)
        strv_add(&app->arguments, *parser->next++);

    if (app->arguments.count == 0) {
        const char *where = request->app_count > 1 ? "after a colon" : "was given";

        *parser->error = help_report("program-missing", HELP_ARGS("where", where));
    }
    return app->arguments.count > 0;
}

/* Both Hydra and Open MPI read this variable. */
static bool read_timeout_variable(struct parser *parser, char *const *environment)
{
    const char *value = environment_get(environment, "MPIEXEC_TIMEOUT");
    struct option_use use = {.field = &parser->options->timeout_s,
                             .values = {value && *value ? value : "0"}};
    const char *problem = take_seconds(&use);

    return !problem || refuse_value(parser->error, "MPIEXEC_TIMEOUT", value, problem);
}

static bool settle(struct parser *parser, char *const *environment)
{
    struct options *options = parser->options;
    struct binding_request *binding = &options->request.binding;

    if (!parser->launcher_chosen && !options->rsh && batch_is_slurm(environment))
        options->launcher = NODE_SLURM;
    if (!parser->binding_chosen && binding->cpus_per_rank > 0)
        binding->bind_to = binding->map_by == LEVEL_HWTHREAD ? LEVEL_HWTHREAD : LEVEL_CORE;

    if (options->json && !options->dry_run && !options->timing) {
        *parser->error = help_report("json-alone", NULL);
        return false;
    }
    return options->timeout_s != TIMEOUT_UNSET || read_timeout_variable(parser, environment);
}

bool options_parse(struct options *options, int count, char *const *arguments,
                   char *const *environment, struct help_report **error)
{
    struct parser parser = {
        .options = options,
        .next = arguments + (count > 0),
        .end = arguments + count,
        .error = error,
    };

    *options = defaults;
    while (read_program(&parser)) {
        if (wants_no_job(options))
            return true;
        if (parser.next == parser.end)
            return settle(&parser, environment);
        parser.next++;
    }
    return false;
}

bool options_check(const struct options *options, uint32_t size, struct help_report **error)
{
    if (options->stdin_rank < (int)size)
        return true;

    char *problem = memory_format("The job's last rank is %s.", HELP_NUMBER(size - 1));

    refuse_value(error, "--stdin", HELP_NUMBER(options->stdin_rank), problem);
    free(problem);
    return false;
}

static void clear_app(struct app_request *app)
{
    strv_clear(&app->arguments);
    strv_clear(&app->host_lists);
    strv_clear(&app->host_files);
    strv_clear(&app->environment);
    strv_clear(&app->listed);
}

void options_clear(struct options *options)
{
    for (uint32_t i = 0; i < options->request.app_count; i++)
        clear_app(&options->request.apps[i]);
    free(options->request.apps);
    clear_app(&options->request.all);
    strv_clear(&options->preload);
    *options = (struct options){0};
}
