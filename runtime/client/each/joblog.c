#include "runtime/client/each/joblog.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <jansson.h>
#include <sodium.h>

#include "runtime/client/each/lines.h"
#include "runtime/util/memory.h"

#define LINE_START "{\"version\":"
#define TIME_DIGITS 13 /* of a time since 1970, to the millisecond */

/* Among a billion commands, two share a digest with a chance under one in 10^11. */
#define DIGEST_BYTES 12

/* A command that has succeeded. Its digest stands for it, so that a long log takes little room. */
struct success {
    unsigned char digest[DIGEST_BYTES];
    uint32_t unclaimed;
};

struct joblog {
    const char *path;
    FILE *stream;
    struct success *successes; /* sorted, once all are read */
    size_t success_count;
};

/* ---- Commands ---- */

/* The arguments, each with its NUL, for free(). */
static char *join(const struct strv *command, size_t *size)
{
    char *bytes;
    FILE *stream = memory_check(open_memstream(&bytes, size));
    for (size_t i = 0; i < command->count; i++)
        (void)fwrite(command->items[i], 1, strlen(command->items[i]) + 1, stream);
    memory_close(stream);
    return bytes;
}

static struct success success_of_bytes(const void *bytes, size_t size)
{
    struct success success = {.unclaimed = 1};
    unsigned char digest[crypto_generichash_BYTES_MIN];
    crypto_generichash(digest, sizeof digest, bytes, size, NULL, 0);
    memcpy(success.digest, digest, DIGEST_BYTES);
    return success;
}

static struct success success_of(const struct strv *command)
{
    size_t size;
    char *bytes = join(command, &size);
    struct success success = success_of_bytes(bytes, size);
    free(bytes);
    return success;
}

static int compare_successes(const void *one, const void *other)
{
    return memcmp(one, other, DIGEST_BYTES);
}

static struct success *find_success(const struct joblog *log, const struct strv *command)
{
    if (log->success_count == 0)
        return NULL;

    struct success wanted = success_of(command);
    return bsearch(&wanted, log->successes, log->success_count, sizeof wanted, compare_successes);
}

bool joblog_has_success(const struct joblog *log, const struct strv *command)
{
    return find_success(log, command) != NULL;
}

bool joblog_claim(struct joblog *log, const struct strv *command)
{
    struct success *found = find_success(log, command);
    if (!found || found->unclaimed == 0)
        return false;

    found->unclaimed--;
    return true;
}

/* ---- Writing ---- */

static void add_exact_command(json_t *object, const struct strv *command)
{
    size_t size;
    char *bytes = join(command, &size);
    char *hex = memory_new(2 * size + 1, 1);
    sodium_bin2hex(hex, 2 * size + 1, (const unsigned char *)bytes, size);
    json_object_set_new(object, "command_hex", memory_check(json_string(hex)));
    free(hex);
    free(bytes);
}

static double to_milliseconds(double seconds)
{
    return (double)(int64_t)(seconds * 1000) / 1000;
}

char *joblog_format(const struct joblog_entry *entry)
{
    json_t *command = memory_check(json_array());
    bool exact = true;
    for (size_t i = 0; i < entry->command->count; i++) {
        const char *argument = entry->command->items[i];
        json_t *word = json_string(argument);
        if (!word) {
            char *escaped = memory_check(help_escape(argument, strlen(argument)));
            word = memory_check(json_string(escaped));
            free(escaped);
            exact = false;
        }
        json_array_append_new(command, word);
    }

    json_t *object = memory_check(
        json_pack("{si sI so si sI ss sf sf}", "version", JOBLOG_VERSION, "task",
                  (json_int_t)entry->task, "command", command, "status", entry->status, "attempts",
                  (json_int_t)entry->attempts, "hosts", entry->hosts, "start",
                  to_milliseconds(entry->start_s), "seconds", to_milliseconds(entry->seconds)));
    if (!exact)
        add_exact_command(object, entry->command);

    char *text = memory_check(json_dumps(object, JSON_COMPACT | JSON_REAL_PRECISION(TIME_DIGITS)));
    char *line = memory_format("%s\n", text);
    free(text);
    json_decref(object);
    return line;
}

static struct help_report *describe_failure(const struct joblog *log, const char *cause)
{
    return help_report("joblog-unusable", HELP_ARGS("file", log->path, "cause", cause));
}

struct help_report *joblog_append(struct joblog *log, const char **line)
{
    while (**line) {
        ssize_t written = write(fileno(log->stream), *line, strlen(*line));
        if (written >= 0)
            *line += written;
        else if (errno != EINTR)
            return errno == EAGAIN ? NULL : describe_failure(log, strerror(errno));
    }
    return NULL;
}

int joblog_descriptor(const struct joblog *log)
{
    return fileno(log->stream);
}

/* ---- Reading ---- */

static bool read_exact_command(const char *hex, struct success *success)
{
    size_t size = strlen(hex) / 2;
    unsigned char *bytes = memory_new(size + 1, 1);
    bool valid = sodium_hex2bin(bytes, size, hex, strlen(hex), NULL, NULL, NULL) == 0;
    *success = success_of_bytes(bytes, size);
    free(bytes);
    return valid;
}

static bool read_command(json_t *words, struct success *success)
{
    struct strv command = {0};
    while (json_is_string(json_array_get(words, command.count)))
        strv_add(&command, json_string_value(json_array_get(words, command.count)));

    bool valid = command.count > 0 && command.count == json_array_size(words);
    *success = success_of(&command);
    strv_clear(&command);
    return valid;
}

/* Returns what is wrong, or NULL. */
static const char *read_entry(struct joblog *log, json_t *entry)
{
    json_t *version = json_object_get(entry, "version");
    if (json_integer_value(version) > JOBLOG_VERSION)
        return "A later release has written it, in a format that this one does not know.";

    json_t *words;
    json_int_t status;
    const char *hex = NULL;
    struct success success;
    if (json_integer_value(version) != JOBLOG_VERSION ||
        json_unpack(entry, "{so sI s?s}", "command", &words, "status", &status, "command_hex",
                    &hex) < 0 ||
        !(hex ? read_exact_command(hex, &success) : read_command(words, &success)))
        return "It is not a task's entry.";

    if (status == 0) {
        log->successes = memory_grow(log->successes, log->success_count, sizeof success);
        log->successes[log->success_count++] = success;
    }
    return NULL;
}

/* After a host has crashed, what had not reached the disk may read as zeros. */
static bool is_cut_entry(const char *line, size_t size, bool is_first)
{
    size_t kept = size;
    while (kept > 0 && line[kept - 1] == '\0')
        kept--;

    size_t compared = kept < strlen(LINE_START) ? kept : strlen(LINE_START);
    return (kept > 0 || !is_first) && line[size - 1] != '\n' && !memchr(line, '\r', size - 1) &&
           memcmp(line, LINE_START, compared) == 0;
}

/* The next entry must start a line of its own, so the last one is ended, or removed if cut. */
static struct help_report *read_line(struct joblog *log, const char *line, size_t size,
                                     uint64_t number)
{
    const char *start = lines_skip_mark(line);
    size_t length = size - (size_t)(start - line);
    const char *problem = NULL;

    if (strspn(start, " \t\r\n") < length) {
        json_t *entry = json_loadb(start, length, 0, NULL);
        if (!entry && is_cut_entry(line, size, number == 1)) {
            bool removed = ftruncate(fileno(log->stream), ftello(log->stream) - (off_t)size) == 0;
            return removed ? NULL : describe_failure(log, strerror(errno));
        }
        problem = read_entry(log, entry);
        json_decref(entry);
    }

    if (problem)
        return help_report("joblog-invalid", HELP_ARGS("file", log->path, "line",
                                                       HELP_NUMBER(number), "problem", problem));
    return line[size - 1] == '\n' ? NULL : joblog_append(log, &(const char *){"\n"});
}

static void index_successes(struct joblog *log)
{
    if (log->success_count == 0)
        return;

    qsort(log->successes, log->success_count, sizeof *log->successes, compare_successes);
    size_t last = 0;
    for (size_t i = 1; i < log->success_count; i++) {
        if (compare_successes(&log->successes[last], &log->successes[i]) == 0)
            log->successes[last].unclaimed++;
        else
            log->successes[++last] = log->successes[i];
    }
    log->success_count = last + 1;
}

static struct help_report *read_entries(struct joblog *log)
{
    struct help_report *error = NULL;
    char *line = NULL;
    size_t capacity = 0;
    for (uint64_t number = 1; !error && !feof(log->stream); number++) {
        ssize_t size = getline(&line, &capacity, log->stream);
        if (size > 0 && !ferror(log->stream))
            error = read_line(log, line, (size_t)size, number);
        else if (ferror(log->stream) || !feof(log->stream))
            error = describe_failure(log, strerror(errno));
    }

    free(line);
    index_successes(log);
    return error;
}

static bool is_open_as(const struct stat *file, int descriptor)
{
    struct stat other;
    return fstat(descriptor, &other) == 0 && other.st_dev == file->st_dev &&
           other.st_ino == file->st_ino;
}

/* Some cluster file systems have no locks, and the log is still of use there. */
static struct help_report *prepare(struct joblog *log, bool resume)
{
    struct stat file;
    log->stream = fopen(log->path, resume ? "a+e" : "ae");
    if (!log->stream || fstat(fileno(log->stream), &file) < 0)
        return describe_failure(log, strerror(errno));
    if (!S_ISREG(file.st_mode)) {
        (void)fcntl(fileno(log->stream), F_SETFL, O_APPEND | O_NONBLOCK);
        return resume ? describe_failure(log, "--resume needs a regular file") : NULL;
    }

    if (is_open_as(&file, STDOUT_FILENO) || is_open_as(&file, STDERR_FILENO))
        return describe_failure(log, "The tasks' output goes to the same file, and would spoil it");
    if (flock(fileno(log->stream), LOCK_EX | LOCK_NB) < 0 && errno == EWOULDBLOCK)
        return describe_failure(log, "Another `oob each` is writing to it");
    if (!resume)
        return file.st_size > 0 ? help_report("joblog-exists", HELP_ARGS("file", log->path)) : NULL;

    rewind(log->stream);
    return read_entries(log);
}

struct joblog *joblog_open(const char *path, bool resume, struct help_report **error)
{
    struct joblog *log = memory_new(1, sizeof *log);
    log->path = path;
    struct help_report *failure = prepare(log, resume);
    if (!failure)
        return log;

    *error = failure;
    joblog_close(log);
    return NULL;
}

void joblog_close(struct joblog *log)
{
    if (!log)
        return;

    if (log->stream)
        (void)fclose(log->stream);
    free(log->successes);
    free(log);
}
