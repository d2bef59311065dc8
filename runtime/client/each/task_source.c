#include "runtime/client/each/task_source.h"

#include <errno.h>
#include <fcntl.h>
#include <paths.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "runtime/client/each/array.h"
#include "runtime/client/each/lines.h"
#include "runtime/client/stdin_reader.h"
#include "runtime/util/memory.h"
#include "runtime/util/number.h"

#define PLACEHOLDER "{}"
#define SHOWN_BYTES_MAX 200
#define PLAIN_CHARACTERS DIGITS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_-+=/.,:@%"

struct task_source {
    struct task_source_settings settings;
    void (*readable)(void *);
    void *context;
    uint64_t count;
    uint64_t total;

    struct array array;

    const char *name;
    struct stdin_reader *reader;
    struct lines lines;
    bool reading;
    int read_error;
};

/* ---- Commands ---- */

/* What the input holds is never looked at again, so a {} in it stays. */
static char *substitute(const char *argument, const char *input)
{
    char *text;
    size_t size;
    FILE *stream = memory_check(open_memstream(&text, &size));
    for (const char *mark; (mark = strstr(argument, PLACEHOLDER));
         argument = mark + strlen(PLACEHOLDER))
        fprintf(stream, "%.*s%s", (int)(mark - argument), argument, input);
    fputs(argument, stream);
    memory_close(stream);
    return text;
}

static void make_arguments(const struct task_source_settings *settings,
                           struct task_command *command)
{
    if (settings->commands_file) {
        strv_add(&command->arguments, _PATH_BSHELL);
        strv_add(&command->arguments, "-c");
        strv_add(&command->arguments, command->input);
        return;
    }

    bool placed = false;
    for (size_t i = 0; i < settings->command->count; i++) {
        placed |= strstr(settings->command->items[i], PLACEHOLDER) != NULL;
        strv_take(&command->arguments, substitute(settings->command->items[i], command->input));
    }
    if (!placed)
        strv_add(&command->arguments, command->input);
}

static void show_word(FILE *stream, const char *word)
{
    bool plain = *word && !word[strspn(word, PLAIN_CHARACTERS)];
    fputs(plain ? "" : "'", stream);
    for (; *word; word++) {
        if (*word == '\'')
            fputs("'\\'", stream);
        fputc(*word, stream);
    }
    fputs(plain ? "" : "'", stream);
}

char *task_command_show(const struct task_command *command)
{
    char *text;
    size_t size;
    FILE *stream = memory_check(open_memstream(&text, &size));
    for (size_t i = 0; i < command->arguments.count; i++) {
        fputs(i ? " " : "", stream);
        show_word(stream, command->arguments.items[i]);
    }
    memory_close(stream);

    /* Both ends of a long one are kept, as the input is most often last. */
    const int half = SHOWN_BYTES_MAX / 2;
    char *cut = size > SHOWN_BYTES_MAX ? memory_format("%.*s...%s", half, text, text + size - half)
                                       : memory_copy(text);
    char *shown = memory_check(help_escape(cut, strlen(cut)));
    free(cut);
    free(text);
    return shown;
}

void task_command_clear(struct task_command *command)
{
    free(command->input);
    strv_clear(&command->arguments);
    *command = (struct task_command){0};
}

/* ---- Reading ---- */

static struct help_report *describe_unreadable(const char *name, int error)
{
    return help_report("tasks-unreadable", HELP_ARGS("source", name, "cause", strerror(error)));
}

static void on_read(void *context, const char *bytes, ssize_t size)
{
    struct task_source *source = context;
    source->reading = false;
    if (size < 0)
        source->read_error = (int)-size;
    else
        lines_feed(&source->lines, bytes, (size_t)size);
    source->readable(source->context);
}

static bool is_comment(const struct task_source *source)
{
    const char *start = source->lines.line + strspn(source->lines.line, " \t");
    return source->settings.commands_file && *start == '#' && !strchr(start, '\n');
}

static enum task_result next_line(struct task_source *source, char **input,
                                  struct help_report **error)
{
    if (source->read_error) {
        *error = describe_unreadable(source->name, source->read_error);
        return TASK_NONE;
    }

    enum line_result result = lines_next(&source->lines);
    while (result == LINE_READY && is_comment(source))
        result = lines_next(&source->lines);

    if (result == LINE_READY) {
        *input = memory_copy(source->lines.line);
        return TASK_READY;
    }
    if (result == LINE_NEEDS_BYTES) {
        if (!source->reading)
            stdin_reader_request(source->reader, false);
        source->reading = true;
        return TASK_LATER;
    }
    if (result == LINE_INVALID)
        *error = help_report("task-line-invalid", HELP_ARGS("source", source->name, "line",
                                                            HELP_NUMBER(source->lines.number),
                                                            "problem", source->lines.problem));
    return TASK_NONE;
}

enum task_result task_source_next(struct task_source *source, struct task_command *command,
                                  struct help_report **error)
{
    char *input = source->reader ? NULL : array_next(&source->array);
    enum task_result result = input ? TASK_READY : TASK_NONE;
    if (source->reader)
        result = next_line(source, &input, error);

    if (result == TASK_READY) {
        *command = (struct task_command){.number = ++source->count, .input = input};
        make_arguments(&source->settings, command);
    } else if (result == TASK_NONE) {
        source->total = source->count;
    }
    return result;
}

uint64_t task_source_total(const struct task_source *source)
{
    return source->total;
}

static bool has_file(const struct task_source_settings *settings)
{
    return settings->commands_file && strcmp(settings->commands_file, "-") != 0;
}

struct help_report *task_source_open(const struct task_source_settings *settings)
{
    if (!has_file(settings))
        return NULL;

    int file = open(settings->commands_file, O_RDONLY | O_CLOEXEC);
    if (file < 0)
        return describe_unreadable(settings->commands_file, errno);

    (void)dup2(file, STDIN_FILENO);
    close(file);
    return NULL;
}

struct task_source *task_source_new(struct ev_loop *loop,
                                    const struct task_source_settings *settings,
                                    void (*readable)(void *), void *context)
{
    struct task_source *source = memory_new(1, sizeof *source);
    *source = (struct task_source){.settings = *settings,
                                   .readable = readable,
                                   .context = context,
                                   .array.rest = settings->array,
                                   .name = has_file(settings) ? settings->commands_file
                                                              : "standard input",
                                   .lines.null_ended = settings->null_ended};
    if (settings->array)
        source->total = array_count(settings->array);
    else
        source->reader = stdin_reader_new(loop, on_read, source);
    return source;
}

void task_source_free(struct task_source *source)
{
    if (!source)
        return;

    stdin_reader_free(source->reader);
    lines_clear(&source->lines);
    free(source);
}
