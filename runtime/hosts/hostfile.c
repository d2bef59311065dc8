#include "runtime/hosts/hostfile.h"

#include <stdlib.h>
#include <string.h>

#include "runtime/util/memory.h"
#include "runtime/util/number.h"
#include "runtime/util/textfile.h"

#define BLANKS " \t\f\v"

struct line {
    char *text;
    uint64_t number;
};

/* The whole file is checked before any range is expanded, so that one past the limits costs
 * nothing. */
struct checker {
    struct host_reader reader;
    struct line *lines;
    size_t count;
};

static char *next_word(char *text)
{
    text += strcspn(text, BLANKS);
    return text + strspn(text, BLANKS);
}

/* Grid Engine writes "HOST SLOTS QUEUE@HOST PROCESSORS". */
static void cut_grid_engine_queue(char *line)
{
    char *slots = next_word(line);
    char *queue = next_word(slots);
    size_t digits = strspn(slots, DIGITS);

    if (digits > 0 && digits == strcspn(slots, BLANKS) &&
        !memchr(line, ',', (size_t)(queue - line)) && queue[strcspn(queue, BLANKS ",=@")] == '@' &&
        !*next_word(next_word(queue)))
        *queue = '\0';
}

static bool check_line(void *context, char *line, uint64_t number)
{
    struct checker *checker = context;

    line[strcspn(line, "#")] = '\0';
    line += strspn(line, BLANKS);
    if (!*line)
        return true;

    cut_grid_engine_queue(line);
    checker->lines = memory_grow(checker->lines, checker->count, sizeof *checker->lines);
    checker->lines[checker->count++] = (struct line){memory_copy(line), number};
    checker->reader.line = number;
    return hostline_check(&checker->reader, line);
}

static bool read_checked(struct host_reader *reader, struct checker *checker, bool valid,
                         const char *cause)
{
    if (cause)
        *reader->error =
            help_report("host-file-unreadable", HELP_ARGS("file", reader->source, "cause", cause));

    for (size_t i = 0; i < checker->count; i++) {
        reader->line = checker->lines[i].number;
        valid = valid && hostline_read(reader, checker->lines[i].text);
        free(checker->lines[i].text);
    }
    free(checker->lines);
    reader->line = 0;
    return valid;
}

bool hostfile_read_stream(struct host_reader *reader, FILE *stream)
{
    struct checker checker = {.reader = *reader};
    const char *cause;
    bool valid = textfile_read_stream(stream, check_line, &checker, &cause);

    return read_checked(reader, &checker, valid, cause);
}

bool hostfile_read(struct host_reader *reader)
{
    struct checker checker = {.reader = *reader};
    const char *cause;
    bool valid = textfile_read(reader->source, check_line, &checker, &cause);

    return read_checked(reader, &checker, valid, cause);
}
