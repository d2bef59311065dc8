/* Walks a command line, and hands each option to its row of the table. */
#include <stdlib.h>
#include <string.h>

#include "runtime/cmd/options/argfile.h"
#include "runtime/cmd/options/nearest.h"
#include "runtime/cmd/options/settings.h"
#include "runtime/cmd/options/values.h"
#include "runtime/util/memory.h"
#include "runtime/util/number.h"

struct parser {
    const struct command_syntax *syntax;
    struct options *options;
    void *own;
    char *const *next;
    char *const *environment;
    struct help_report **error;

    const struct option_entry **used; /* the rows that were met, each once */
    size_t used_count;

    const char *program_file; /* to be read after the command line */
    struct strv option_files; /* to be read before the next word */
    const char *file;         /* that is being read, or NULL */
    uint64_t line;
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
        .environment = parser->environment,
        .app = app,
        .shared = request->app_count == 1 ? &request->all : app,
        .field = entry && fields ? fields + entry->field : NULL,
    };
}

/* Returns whether the row was met before. */
static bool note_use(struct parser *parser, const struct option_entry *entry)
{
    for (size_t i = 0; i < parser->used_count; i++) {
        if (parser->used[i] == entry)
            return true;
    }
    parser->used = memory_grow(parser->used, parser->used_count, sizeof(struct option_entry *));
    parser->used[parser->used_count++] = entry;
    return false;
}

bool option_exists(const struct option_use *use, const char *option)
{
    return find_use(use->parser, option).entry != NULL;
}

const char *option_apply(const struct option_use *use, const char *option, const char *value)
{
    struct option_use other = find_use(use->parser, option);
    bool exists = other.entry && other.entry->take;
    bool was_given = exists && note_use(use->parser, other.entry);

    if (use->is_setting && (!exists || was_given))
        return NULL;
    if (!exists)
        return options_keep(use->options, memory_format("It stands for %s, which %s lacks.", option,
                                                        use->parser->syntax->name));

    other.shared = use->shared;
    other.is_setting = use->is_setting;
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

/* `spelling` has its dashes; `value` is what followed an equals sign, or NULL. */
static bool take_option(struct parser *parser, const char *spelling, const char *value)
{
    struct option_use use = find_use(parser, spelling);
    const struct option_entry *entry = use.entry;
    const char *option =
        parser->file
            ? options_keep(parser->options, memory_format("%s (%s, line %s)", spelling,
                                                          parser->file, HELP_NUMBER(parser->line)))
            : spelling;

    if (!entry)
        return refuse_unknown(parser, option, spelling + strspn(spelling, "-"));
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

    note_use(parser, entry);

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

/* ---- Files of options and of programs ---- */

const char *take_program_file(const struct option_use *use)
{
    if (use->parser->file || use->parser->program_file ||
        use->parser->syntax->operands != OPERANDS_PROGRAMS)
        return "Only oobrun takes a file of programs, once, on its command line.";
    return value_text(use->values[0], &use->parser->program_file);
}

const char *take_option_files(const struct option_use *use)
{
    if (use->parser->file)
        return "A file of options can be named only on the command line.";
    return value_add_list(&use->parser->option_files, use->values[0]);
}

static bool refuse_line(struct parser *parser, const char *problem)
{
    *parser->error =
        help_report("file-line-invalid", HELP_ARGS("file", parser->file, "line",
                                                   HELP_NUMBER(parser->line), "problem", problem));
    return false;
}

/* Options point into their words, so these are kept. The list is for free(). */
static char **keep_words(struct parser *parser, const struct strv *words, uint64_t line)
{
    char **kept = memory_new(words->count + 1, sizeof *kept);

    for (size_t i = 0; i < words->count; i++)
        kept[i] = (char *)options_keep(parser->options, memory_copy(words->items[i]));
    parser->next = kept;
    parser->line = line;
    return kept;
}

/* NAME = VALUE, with or without the blanks. */
static bool read_parameter(struct parser *parser, const struct strv *words)
{
    char *text;
    size_t size;
    FILE *stream = memory_check(open_memstream(&text, &size));

    for (size_t i = 0; i < words->count; i++)
        fprintf(stream, "%s%s", i ? " " : "", words->items[i]);
    memory_close(stream);

    char *value = text;
    char *name = strsep(&value, "=");
    size_t length = strcspn(name, " ");
    bool valid = value && length > 0 && strlen(name) <= length + 1;

    if (valid)
        strv_take(&parser->options->request.all.environment,
                  memory_format("OMPI_MCA_%.*s=%s", (int)length, name, value + (*value == ' ')));
    free(text);
    return valid || refuse_line(parser, "A line holds options, or a parameter as NAME = VALUE.");
}

static bool read_option_line(void *context, const struct strv *words, uint64_t line)
{
    struct parser *parser = context;
    char **kept = keep_words(parser, words, line);
    bool valid = words->items[0][0] == '-' ? read_options(parser) : read_parameter(parser, words);

    if (valid && words->items[0][0] == '-' && *parser->next && !wants_no_job(parser->options))
        valid = refuse_line(parser, "It has a word that is no option and no option's value.");
    free(kept);
    return valid;
}

static bool read_file(struct parser *parser, const char *path, argfile_visitor *visit)
{
    char *const *next = parser->next;

    parser->file = path;

    bool valid = argfile_read(path, visit, parser, parser->error);

    parser->file = NULL;
    parser->next = next;
    return valid;
}

/* ---- Programs ---- */

static struct app_request *last_program(const struct parser *parser)
{
    return &parser->options->request.apps[parser->options->request.app_count - 1];
}

static void add_program(struct plan_request *request)
{
    request->apps = memory_grow(request->apps, request->app_count, sizeof *request->apps);
    request->apps[request->app_count++] = (struct app_request){0};
}

/* Reads options and programs up to the end of the words. The last options may lack their program.
 */
static bool read_programs(struct parser *parser)
{
    bool has_colons = parser->syntax->operands == OPERANDS_PROGRAMS;

    for (;; parser->next++) {
        if (last_program(parser)->arguments.count > 0)
            add_program(&parser->options->request);

        bool valid = read_options(parser);

        for (size_t i = 0; valid && !parser->file && i < parser->option_files.count; i++)
            valid = read_file(parser, parser->option_files.items[i], read_option_line);
        strv_clear(&parser->option_files);
        if (!valid || wants_no_job(parser->options))
            return valid;

        while (*parser->next && !(has_colons && strcmp(*parser->next, ":") == 0))
            strv_add(&last_program(parser)->arguments, *parser->next++);
        if (!*parser->next || last_program(parser)->arguments.count == 0)
            return true;
    }
}

static bool read_program_line(void *context, const struct strv *words, uint64_t line)
{
    struct parser *parser = context;
    char **kept = keep_words(parser, words, line);

    /* Colons between the lines are allowed, but not needed. */
    parser->next += strcmp(kept[0], ":") == 0;
    if (strcmp(kept[words->count - 1], ":") == 0)
        kept[words->count - 1] = NULL;

    bool valid = !*parser->next || read_programs(parser);

    if (valid && *parser->next && !wants_no_job(parser->options))
        valid = refuse_line(parser, "It has no program before a colon.");
    free(kept);
    return valid;
}

static bool read_command_line(struct parser *parser)
{
    const struct plan_request *request = &parser->options->request;
    const char *where = "was given";

    if (!read_programs(parser))
        return false;
    if (wants_no_job(parser->options) || parser->syntax->operands != OPERANDS_PROGRAMS)
        return true;

    if (parser->program_file) {
        if (request->apps[0].arguments.count > 0 || *parser->next)
            return options_refuse_value(
                parser->error, "the file of programs", parser->program_file,
                "The command line names a program too. Put them all in one place.");
        if (!read_file(parser, parser->program_file, read_program_line))
            return false;
        where =
            options_keep(parser->options, memory_format("at the end of %s", parser->program_file));
    } else if (request->app_count > 1) {
        where = "after a colon";
    }

    if (last_program(parser)->arguments.count > 0 || wants_no_job(parser->options))
        return true;
    *parser->error = help_report("program-missing", HELP_ARGS("where", where));
    return false;
}

static bool finish(struct parser *parser)
{
    struct option_use use = find_use(parser, "--help");
    const struct option_group *group;

    use.shared = &parser->options->request.all;
    use.is_setting = true;
    options_check_variables(parser->environment);
    if (!settings_apply(&use, parser->environment, parser->error))
        return false;

    for (size_t i = 0; (group = options_group(parser->syntax, i)); i++) {
        if (group->finish && !group->finish(parser->options, parser->environment, parser->error))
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
        .environment = environment,
        .error = error,
    };

    *options = (struct options){0};
    for (const struct option_group *const *group = oobrun_syntax.groups; *group; group++) {
        if ((*group)->set_defaults)
            (*group)->set_defaults(options);
    }
    add_program(&options->request);

    bool valid = read_command_line(&parser) && (wants_no_job(options) || finish(&parser));

    free(parser.used);
    return valid;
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
    strv_clear(&options->request.excluded);
    strv_clear(&options->request.withheld);
    strv_clear(&options->preload);
    strv_clear(&options->kept);
    *options = (struct options){0};
}
