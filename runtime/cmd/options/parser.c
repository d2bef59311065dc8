/* Walks a command line, and hands each option to its row of the table. */
#include <stdlib.h>
#include <string.h>

#include "runtime/cmd/options/nearest.h"
#include "runtime/cmd/options/table.h"
#include "runtime/plan/environment.h"
#include "runtime/util/memory.h"
#include "runtime/util/number.h"

struct parser {
    const struct command_syntax *syntax;
    struct options *options;
    void *own;
    char *const *next;
    struct help_report **error;
};

bool options_refuse_value(struct help_report **error, const char *option, const char *value,
                          const char *problem)
{
    *error = help_report("option-value-invalid",
                         HELP_ARGS("option", option, "value", value, "problem", problem));
    return false;
}

static bool refuse_unknown(struct parser *parser, const char *option, const char *name)
{
    const char *command = parser->syntax->name;
    char *nearest = options_nearest(parser->syntax, name);
    char *hint = nearest ? memory_format("The nearest that %s has is %s.", command, nearest)
                         : memory_format("%s has nothing like it.", command);

    *parser->error = help_report("option-unknown",
                                 HELP_ARGS("option", option, "hint", hint, "command", command));
    free(hint);
    free(nearest);
    return false;
}

/* Without an entry if the command has no such option. */
static struct option_use find_use(struct parser *parser, const char *option)
{
    struct plan_request *request = &parser->options->request;
    struct app_request *app = &request->apps[request->app_count - 1];
    const char *name = option + (option[1] == '-' ? 2 : 1);
    const struct option_group *group;
    const struct option_entry *entry = options_find(parser->syntax, name, strlen(name), &group);
    char *fields = group == parser->syntax->own ? parser->own : (void *)parser->options;

    return (struct option_use){
        .parser = parser,
        .entry = entry,
        .options = parser->options,
        .app = app,
        .shared = request->app_count == 1 ? &request->all : app,
        .field = entry && fields ? fields + entry->field : NULL,
    };
}

const char *option_apply(const struct option_use *use, const char *option, const char *value)
{
    struct option_use other = find_use(use->parser, option);

    if (!other.entry || !other.entry->take)
        return options_keep(use->options, memory_format("It stands for %s, which %s lacks.", option,
                                                        use->parser->syntax->name));

    other.values[0] = value ? options_keep(use->options, memory_copy(value)) : NULL;
    return other.entry->take(&other);
}

/* Completes the values from the arguments that follow. NAME=VALUE stands for both of a pair. */
static bool gather_values(struct parser *parser, const struct option_entry *entry,
                          const char *values[2])
{
    if (!values[0] && *parser->next)
        values[0] = *parser->next++;
    if (!values[0])
        return false;
    if (!strchr(entry->values, ' ') || strchr(values[0], '='))
        return true;

    if (*parser->next)
        values[1] = *parser->next++;
    return values[1] != NULL;
}

/* `option` has its dashes; `value` is what followed an equals sign, or NULL. */
static bool take_option(struct parser *parser, const char *option, const char *value)
{
    struct option_use use = find_use(parser, option);
    const struct option_entry *entry = use.entry;

    if (!entry)
        return refuse_unknown(parser, option, option + strspn(option, "-"));
    if (!entry->take) {
        *parser->error = help_report("option-unsupported",
                                     HELP_ARGS("option", option, "advice", entry->details));
        return false;
    }

    use.values[0] = value;
    if (!entry->values && value)
        return options_refuse_value(parser->error, option, value, "It takes no value.");
    if (entry->values && !gather_values(parser, entry, use.values)) {
        *parser->error = help_report("option-value-missing",
                                     HELP_ARGS("option", option, "values", entry->values));
        return false;
    }

    const char *problem = entry->take(&use);

    return !problem || options_refuse_value(parser->error, option, use.values[0], problem);
}

static bool wants_no_job(const struct options *options)
{
    return options->help || options->version;
}

/* The length of the option in a word, before an equals sign or the number of "-n4". */
static size_t option_length(const struct parser *parser, const char *word)
{
    size_t letters = strcspn(word, DIGITS);
    const struct option_group *group;
    const struct option_entry *entry = options_find(parser->syntax, word + 1, letters - 1, &group);

    if (entry && entry->values && strcmp(entry->values, "N") == 0)
        return letters;
    return strcspn(word, "=");
}

static bool read_options(struct parser *parser)
{
    bool valid = true;

    while (valid && !wants_no_job(parser->options) && *parser->next) {
        const char *word = *parser->next;

        if (word[0] != '-' || !word[1])
            break;
        parser->next++;
        if (strcmp(word, "--") == 0)
            break;

        size_t length = option_length(parser, word);
        char *option = memory_check(strndup(word, length));
        const char *rest = word + length;

        valid = take_option(parser, option, *rest ? rest + (*rest == '=') : NULL);
        free(option);
    }
    return valid;
}

static void add_program(struct plan_request *request)
{
    request->apps = memory_grow(request->apps, request->app_count, sizeof *request->apps);
    request->apps[request->app_count++] = (struct app_request){0};
}

/* Reads up to the next colon or the end. */
static bool read_program(struct parser *parser)
{
    struct plan_request *request = &parser->options->request;
    bool is_program = parser->syntax->operands == OPERANDS_PROGRAMS;

    if (!read_options(parser))
        return false;
    if (wants_no_job(parser->options))
        return true;

    struct strv *arguments = &request->apps[request->app_count - 1].arguments;

    while (*parser->next && !(is_program && strcmp(*parser->next, ":") == 0))
        strv_add(arguments, *parser->next++);
    if (arguments->count > 0 || !is_program)
        return true;

    const char *where = request->app_count > 1 ? "after a colon" : "was given";

    *parser->error = help_report("program-missing", HELP_ARGS("where", where));
    return false;
}

/* Both Hydra and Open MPI read this variable. */
static bool read_timeout_variable(struct parser *parser, char *const *environment)
{
    const char *value = environment_get(environment, "MPIEXEC_TIMEOUT");
    struct option_use use = find_use(parser, "--timeout");
    const char *problem =
        value && *value && use.entry ? option_apply(&use, "--timeout", value) : NULL;

    return !problem || options_refuse_value(parser->error, "MPIEXEC_TIMEOUT", value, problem);
}

static bool finish(struct parser *parser, char *const *environment)
{
    const struct option_group *group;

    for (size_t i = 0; (group = options_group(parser->syntax, i)); i++) {
        if (group->finish && !group->finish(parser->options, environment, parser->error))
            return false;
    }
    return true;
}

bool options_parse(const struct command_syntax *syntax, struct options *options, void *own,
                   char *const *arguments, char *const *environment, struct help_report **error)
{
    struct parser parser = {
        .syntax = syntax,
        .options = options,
        .own = own,
        .next = arguments + (*arguments != NULL),
        .error = error,
    };

    *options = (struct options){0};
    for (const struct option_group *const *group = oobrun_syntax.groups; *group; group++) {
        if ((*group)->set_defaults)
            (*group)->set_defaults(options);
    }
    add_program(&options->request);
    if (!read_timeout_variable(&parser, environment))
        return false;

    while (read_program(&parser)) {
        if (wants_no_job(options))
            return true;
        if (!*parser.next)
            return finish(&parser, environment);
        parser.next++;
        add_program(&options->request);
    }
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
    strv_clear(&options->kept);
    *options = (struct options){0};
}
