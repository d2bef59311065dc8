#include "runtime/shell/inspect.h"

#include <dirent.h>
#include <stdlib.h>
#include <string.h>

#include "runtime/shell/stacks.h"
#include "runtime/util/descendants.h"
#include "runtime/util/memory.h"
#include "runtime/util/process_status.h"

/* The last of these that any of a rank's threads is in stands for the rank. */
static const struct {
    const char *letters;
    const char *word;
} states[] = {
    {"ZX", "ended"}, {"SI", "sleeping"}, {"Tt", "stopped"}, {"D", "blocked"}, {"R", "running"}};
#define STATES (sizeof states / sizeof *states)

struct usage {
    size_t state;
    double processor_s;
    uint64_t resident_bytes;
};

/* A process's own state is only its main thread's, which often waits for the others. */
static void weigh_threads(struct usage *usage, pid_t process)
{
    char *path = memory_format("/proc/%d/task", (int)process);
    DIR *threads = opendir(path);

    for (const struct dirent *entry; threads && (entry = readdir(threads));) {
        struct process_status status;

        if (!process_status_read((pid_t)strtol(entry->d_name, NULL, 10), &status))
            continue;
        for (size_t state = usage->state; state < STATES; state++)
            usage->state = strchr(states[state].letters, status.state) ? state : usage->state;
    }
    if (threads)
        closedir(threads);
    free(path);
}

/* A rank is often a wrapper script, so all that is below it counts. */
static struct usage measure(pid_t process)
{
    struct usage usage = {0};
    size_t count;
    pid_t *processes = descendants_of(process, &count);

    for (size_t i = 0; i < count; i++) {
        struct process_status status;

        if (!process_status_read(processes[i], &status))
            continue;
        weigh_threads(&usage, processes[i]);
        usage.processor_s += status.processor_s;
        usage.resident_bytes += status.resident_bytes;
    }
    free(processes);
    return usage;
}

static void describe_rank(FILE *stream, struct rank_process rank, json_int_t first_rank,
                          const char *host)
{
    struct usage usage = rank.process && !rank.ended ? measure(rank.process) : (struct usage){0};
    const char *state = rank.process || rank.ended ? states[usage.state].word : "starting";
    json_t *row =
        json_pack("{sI ss so? ss sf sI}", "rank", first_rank + rank.rank, "host", host, "pid",
                  rank.process ? json_integer(rank.process) : NULL, "state", state, "cpu_s",
                  usage.processor_s, "memory_bytes", (json_int_t)usage.resident_bytes);

    json_dumpf(memory_check(row), stream, JSON_COMPACT);
    fputc('\n', stream);
    json_decref(row);
}

bool inspect_ranks(const struct ranks *ranks, struct channel *channel,
                   const struct message *message)
{
    char *lines;
    size_t size;
    FILE *stream = memory_check(open_memstream(&lines, &size));
    json_int_t first_rank = message_number(message, "first_rank");
    const char *what = json_string_value(json_object_get(message->head, "what"));

    if (what && strcmp(what, MESSAGE_STACKS) == 0)
        stacks_take(stream, ranks, first_rank, channel_name(channel));
    else
        for (uint32_t local = 0; local < ranks_count(ranks); local++)
            describe_rank(stream, ranks_get(ranks, local), first_rank, channel_name(channel));
    memory_close(stream);

    bool valid = message_answer_inspection(channel, message->head, lines, size);

    free(lines);
    return valid;
}
