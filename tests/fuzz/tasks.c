/* Any bytes as the inputs of `oob each`, as its --array, and as its job log. Inputs must not depend
 * on how the bytes are split, and a log that is accepted must still be so with one more entry. */
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "runtime/client/each/array.h"
#include "runtime/client/each/joblog.h"
#include "runtime/client/each/lines.h"
#include "runtime/util/memory.h"
#include "tests/fuzz/fuzz.h"

#define NUMBERS_LISTED_MAX 100

static struct strv split(const char *bytes, size_t size, size_t piece, bool null_ended)
{
    struct lines lines = {.null_ended = null_ended};
    struct strv inputs = {0};

    for (enum line_result result; (result = lines_next(&lines)) < LINE_END;) {
        if (result == LINE_READY) {
            check(null_ended || (lines.line[0] && !strpbrk(lines.line, "\r\n")));
            strv_add(&inputs, lines.line);
            continue;
        }

        size_t fed = piece < size ? piece : size;
        lines_feed(&lines, bytes, fed);
        bytes += fed;
        size -= fed;
    }
    lines_clear(&lines);
    return inputs;
}

static void try_inputs(const char *bytes, size_t size, bool null_ended)
{
    struct strv whole = split(bytes, size, size, null_ended);
    struct strv bytewise = split(bytes, size, 1, null_ended);

    check(whole.count == bytewise.count);
    for (size_t i = 0; i < whole.count; i++)
        check(strcmp(whole.items[i], bytewise.items[i]) == 0);
    strv_clear(&whole);
    strv_clear(&bytewise);
}

static void try_array(const char *text)
{
    uint64_t count = array_count(text);
    if (count == 0 || count > NUMBERS_LISTED_MAX)
        return;

    struct array array = {.rest = text};
    for (char *number; (number = array_next(&array)); count--)
        free(number);
    check(count == 0);
}

static void try_log(const char *bytes, size_t size, char *text)
{
    int file = memfd_create("log", MFD_CLOEXEC);
    check(write(file, bytes, size) == (ssize_t)size);
    char *path = memory_format("/proc/self/fd/%d", file);
    struct help_report *error = NULL;
    struct joblog *log = joblog_open(path, true, &error);

    if (log) {
        struct strv command = {(char *[]){"task", text, NULL}, 2};
        char *line = joblog_format(&(struct joblog_entry){.command = &command, .hosts = "a"});

        check(!joblog_append(log, &(const char *){line}));
        joblog_close(log);
        log = joblog_open(path, true, &error);
        check(log && joblog_claim(log, &command));
        joblog_close(log);
        free(line);
    } else {
        check(lseek(file, 0, SEEK_END) == (off_t)size);
        help_report_free(error);
    }
    free(path);
    close(file);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    const char *bytes = (const char *)data;
    char *text = memory_check(strndup(bytes, size));

    try_inputs(bytes, size, false);
    try_inputs(bytes, size, true);
    try_array(text);
    try_log(bytes, size, text);
    free(text);
    return 0;
}
