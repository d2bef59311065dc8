#include "help/help.h"

#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "help/escape.h"

#define LINE_INDENT "  "
#define VALUE_INDENT "    "
#define NAME_LETTERS "abcdefghijklmnopqrstuvwxyz0123456789_-"

/* "NAME\0BODY\0" for each topic, made from help-*.txt by compile.awk. */
static const char topics[] =
#include "help/topics.inc"
    ;

static struct help_report out_of_memory = {
    .topic = "out-of-memory",
    .text = "out of memory\n" LINE_INDENT "More: oob-info --explain out-of-memory",
};

static const char *after(const char *string)
{
    return string + strlen(string) + 1;
}

static const char *find_body(const char *topic)
{
    for (const char *name = topics; name < topics + sizeof topics; name = after(after(name)))
        if (strcmp(name, topic) == 0)
            return after(name);
    return NULL;
}

/* Closes a memory stream; false if any write to it ran out of memory. */
static bool close_intact(FILE *stream)
{
    bool intact = !ferror(stream);

    return fclose(stream) == 0 && intact;
}

/* ---- Rendering ---- */

/* Indentation is written only once a line has text, which is how empty lines are left out. */
struct writer {
    FILE *stream;
    const char *indent; /* what the next text must start a new line with, or NULL to go on */
};

static void write_text(struct writer *writer, const char *text, size_t size)
{
    if (size == 0)
        return;
    if (writer->indent)
        fprintf(writer->stream, "\n%s", writer->indent);
    writer->indent = NULL;
    help_write_escaped(writer->stream, text, size);
}

static void write_value(struct writer *writer, const char *value)
{
    /* A value that starts a line keeps all its lines in that column. */
    const char *indent = writer->indent ? writer->indent : VALUE_INDENT;

    for (bool started = false; *value; value += strspn(value, "\n")) {
        size_t length = strcspn(value, "\n");
        size_t shown = length;

        /* ssh ends its lines with CR LF. */
        if (shown > 0 && value[shown - 1] == '\r' && value[shown] == '\n')
            shown--;
        if (shown > 0) {
            if (started)
                writer->indent = indent;
            started = true;
            write_text(writer, value, shown);
        }
        value += length;
    }
}

static bool is_name(const char *name, const char *text, size_t length)
{
    return strlen(name) == length && memcmp(name, text, length) == 0;
}

static void write_argument(struct writer *writer, const char *name, size_t length,
                           const char *const *arguments)
{
    char host[HOST_NAME_MAX + 1];

    for (; arguments && arguments[0]; arguments += 2) {
        if (is_name(arguments[0], name, length)) {
            write_value(writer, arguments[1] ? arguments[1] : "");
            return;
        }
    }
    write_value(writer,
                is_name("host", name, length) && gethostname(host, sizeof host) == 0 ? host : "?");
}

/* Writes a body up to its first blank line. */
static void write_body(struct writer *writer, const char *body, const char *const *arguments)
{
    while (*body && strncmp(body, "\n\n", 2) != 0) {
        size_t name_length = *body == '{' ? strspn(body + 1, NAME_LETTERS) : 0;

        if (*body == '\n') {
            writer->indent = body[1] == ' ' ? VALUE_INDENT : LINE_INDENT;
            body += 1 + strspn(body + 1, " ");
        } else if (name_length > 0 && body[name_length + 1] == '}') {
            write_argument(writer, body + 1, name_length, arguments);
            body += name_length + 2;
        } else {
            size_t length = 1 + strcspn(body + 1, "{\n");

            write_text(writer, body, length);
            body += length;
        }
    }
}

struct help_report *help_report(const char *topic, const char *const *arguments)
{
    const struct help_report header = {0};
    const char *body = find_body(topic);
    char *block = NULL;
    size_t size = 0;
    struct writer writer = {.stream = open_memstream(&block, &size)};

    if (!writer.stream)
        return &out_of_memory;

    /* One block holds the structure, then the topic, then the text. */
    fwrite(&header, sizeof header, 1, writer.stream);
    fwrite(topic, strlen(topic) + 1, 1, writer.stream);
    write_body(&writer, body ? body : topic, arguments);
    fputs("\n" LINE_INDENT "More: oob-info --explain ", writer.stream);
    help_write_escaped(writer.stream, topic, strlen(topic));
    if (!close_intact(writer.stream) || !block) {
        free(block);
        return &out_of_memory;
    }

    struct help_report *report = (struct help_report *)block;
    report->topic = block + sizeof header;
    report->text = after(report->topic);
    return report;
}

void help_report_free(struct help_report *report)
{
    if (report != &out_of_memory)
        free(report);
}

const char *help_format_number(char text[HELP_NUMBER_SIZE], long long number)
{
    snprintf(text, HELP_NUMBER_SIZE, "%lld", number);
    return text;
}

char *help_escape(const char *bytes, size_t size)
{
    char *text = NULL;
    size_t length = 0;
    FILE *stream = open_memstream(&text, &length);

    if (!stream)
        return NULL;

    help_write_escaped(stream, bytes, size);
    if (!close_intact(stream)) {
        free(text);
        return NULL;
    }
    return text;
}

/* ---- Showing ---- */

void help_print(const char *text)
{
    fprintf(stderr, "%s: %s\n", program_invocation_short_name, text);
}

void help_show(const char *topic, const char *const *arguments)
{
    struct help_report *report = help_report(topic, arguments);

    help_print(report->text);
    help_report_free(report);
}

void help_list(FILE *stream)
{
    for (const char *name = topics; name < topics + sizeof topics; name = after(after(name)))
        fprintf(stream, "%s\n", name);
}

bool help_explain(FILE *stream, const char *topic)
{
    const char *body = find_body(topic);

    if (body)
        fputs(body, stream);
    return body != NULL;
}
