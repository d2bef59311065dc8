#include "runtime/plan/rankfile.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "runtime/hosts/hostline.h"
#include "runtime/plan/cpulist.h"
#include "runtime/util/memory.h"
#include "runtime/util/number.h"
#include "runtime/util/textfile.h"

#define BLANKS " \t\f\v"

struct entry {
    uint32_t rank;
    uint32_t host;
    uint64_t line;
    char *cpus;
};

struct rankfile {
    const char *path;
    struct hostlist *known;
    struct hostsource *source;
    struct hostlist *hosts;
    struct help_report **error;
    struct entry *entries;
    uint32_t count;
};

static bool refuse(const struct rankfile *file, uint64_t line, const char *problem)
{
    *file->error =
        help_report("file-line-invalid",
                    HELP_ARGS("file", file->path, "line", HELP_NUMBER(line), "problem", problem));
    return false;
}

/* Moves past the word and the blanks round it, if it is next. */
static bool skip(char **text, const char *word)
{
    *text += strspn(*text, BLANKS);
    if (strncasecmp(*text, word, strlen(word)) != 0)
        return false;
    *text += strlen(word);
    *text += strspn(*text, BLANKS);
    return true;
}

/* Blanks may pad a sign, but do not part two numbers. */
static void drop_padding(char *text)
{
    char *kept = text;

    for (const char *next = text; *next; next++) {
        if (!strchr(BLANKS, *next) ||
            (kept > text && isdigit((unsigned char)kept[-1]) && isdigit((unsigned char)next[1])))
            *kept++ = *next;
    }
    *kept = '\0';
}

static const char *add_host(struct rankfile *file, const struct host *host, struct entry *entry)
{
    entry->host = hostlist_find(file->hosts, host->name);
    if (entry->host != HOST_NONE)
        return NULL;
    if (hostsource_excludes(file->source, host))
        return "Its host is left out by --exclude or --nolocal.";
    if (file->hosts->count == HOSTS_MAX)
        return "A job has 262144 hosts at most.";

    entry->host = hostlist_append(file->hosts, host);
    file->hosts->hosts[entry->host].slots = 0;
    return NULL;
}

static const char *read_host(struct rankfile *file, const char *word, struct entry *entry)
{
    uint32_t number;

    if (strncasecmp(word, "+n", 2) == 0) {
        if (!number_parse(word + 2, &number) || !file->known || number >= file->known->count)
            return "+nN counts from 0 among the hosts of -H, -f or the allocation, and there is no "
                   "such host.";
        return add_host(file, &file->known->hosts[number], entry);
    }

    struct hostlist named = {0};
    struct help_report *error = NULL;
    struct host_reader reader = {
        .list = &named, .error = &error, .aliases = &file->source->aliases, .source = file->path};
    const char *problem = "A host's name must follow the rank, as in rank 0=node1.";

    if (!strpbrk(word, ",=") && (word[0] == '[' || !strchr(word, '[')) &&
        hostline_read(&reader, word) && named.count == 1 && !named.hosts->slots_given) {
        number = file->known ? hostlist_find(file->known, named.hosts->name) : 0;
        if (number == HOST_NONE || (file->known && file->known->hosts[number].slots == 0))
            problem = "Its host is not among the job's hosts.";
        else
            problem =
                add_host(file, file->known ? &file->known->hosts[number] : named.hosts, entry);
    }
    if (error)
        help_report_free(error);
    hostlist_clear(&named);
    return problem;
}

static const char *read_entry(struct rankfile *file, char *text, struct entry *entry)
{
    static const char form[] = "A line reads like this: rank 0=node1 slot=0-3";

    if (!skip(&text, "rank") || !isdigit((unsigned char)*text))
        return form;

    unsigned long rank = strtoul(text, &text, 10);

    if (rank >= RANKS_MAX || file->count == RANKS_MAX)
        return "A job has 16777216 ranks at most.";
    if (!skip(&text, "="))
        return form;

    const char *host = strsep(&text, BLANKS);

    if (!text || !(skip(&text, "slots") || skip(&text, "slot")) || !skip(&text, "="))
        return form;
    drop_padding(text);

    const char *problem = cpulist_logical(text, NULL, LEVEL_CORE, NULL);

    entry->rank = (uint32_t)rank;
    entry->cpus = text;
    return problem ? problem : read_host(file, host, entry);
}

static bool read_line(void *context, char *line, uint64_t number)
{
    struct rankfile *file = context;
    struct entry entry = {.line = number};

    line[strcspn(line, "#")] = '\0';
    if (!line[strspn(line, BLANKS)])
        return true;

    const char *problem = read_entry(file, line, &entry);

    if (problem)
        return refuse(file, number, problem);

    entry.cpus = memory_copy(entry.cpus);
    file->entries = memory_grow(file->entries, file->count, sizeof entry);
    file->entries[file->count++] = entry;
    return true;
}

static int compare_entries(const void *left, const void *right)
{
    const struct entry *a = left;
    const struct entry *b = right;

    if (a->rank != b->rank)
        return a->rank > b->rank ? 1 : -1;
    return (a->line > b->line) - (a->line < b->line);
}

static bool take_in_order(struct rankfile *file, struct strv *cpus)
{
    if (file->count == 0)
        return refuse(file, 1, "The file places no rank.");

    qsort(file->entries, file->count, sizeof *file->entries, compare_entries);
    for (uint32_t rank = 0; rank < file->count; rank++) {
        const struct entry *entry = &file->entries[rank];

        if (entry->rank != rank) {
            char *problem = entry->rank < rank
                                ? memory_format("Rank %u was placed before.", entry->rank)
                                : memory_format("It places rank %u, but no line places rank %u.",
                                                entry->rank, rank);

            refuse(file, entry->line, problem);
            free(problem);
            return false;
        }
        file->hosts->hosts[entry->host].slots++;
        hostlist_add_turn(file->hosts, entry->host, 1);
        strv_add(cpus, entry->cpus);
    }
    return true;
}

bool rankfile_read(const char *path, struct hostlist *known, struct hostsource *source,
                   struct hostlist *hosts, struct strv *cpus, struct help_report **error)
{
    struct rankfile file = {
        .path = path, .known = known, .source = source, .hosts = hosts, .error = error};
    const char *cause;
    bool valid = textfile_read(path, read_line, &file, &cause) && take_in_order(&file, cpus);

    if (cause)
        *error = help_report("file-unreadable",
                             HELP_ARGS("kind", "rank file", "file", path, "cause", cause));

    for (uint32_t i = 0; i < file.count; i++)
        free(file.entries[i].cpus);
    free(file.entries);
    return valid;
}
