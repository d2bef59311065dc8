#include "runtime/hosts/batch.h"

#include <stdlib.h>
#include <string.h>

#include "runtime/hosts/hostfile.h"
#include "runtime/util/memory.h"
#include "runtime/util/number.h"
#include "runtime/util/strv.h"

/* The value of a variable that is set and not empty, which then is the source in reports. */
static const char *take_source(struct host_reader *reader, char *const *environment,
                               const char *name)
{
    const char *value = environment_get(environment, name);

    if (!value || !*value)
        return NULL;
    reader->source = name;
    return value;
}

/* Reads "2" or "2(x3)". */
static bool read_slurm_count(const char *word, uint32_t *slots, uint32_t *hosts)
{
    char *copy = memory_copy(word);
    char *repeat = strstr(copy, "(x");
    bool sound = true;

    *hosts = 1;
    if (repeat) {
        char *last = repeat + strlen(repeat) - 1;

        sound = *last == ')';
        *repeat = *last = '\0';
        sound = sound && number_parse(repeat + 2, hosts);
    }

    sound = sound && number_parse(copy, slots);
    free(copy);
    return sound;
}

static bool read_slurm_slots(struct host_reader *reader, const char *value)
{
    static const char mismatch[] = "It must give one count for each host of SLURM_JOB_NODELIST.";
    struct hostlist *list = reader->list;
    char *copy = memory_copy(value);
    char *rest = copy;
    const char *problem = NULL;
    uint64_t total = 0;
    uint32_t next = 0;

    while (rest && !problem) {
        uint32_t slots;
        uint32_t hosts;

        if (!read_slurm_count(strsep(&rest, ","), &slots, &hosts))
            problem = "Counts are written as 2(x3),1.";
        else if (hosts > list->count - next)
            problem = mismatch;
        else if ((total += (uint64_t)slots * hosts) > RANKS_MAX)
            problem = "A job may have 16777216 slots at most.";

        while (!problem && hosts-- > 0)
            list->hosts[next++].slots = slots;
    }
    free(copy);

    if (!problem && next < list->count)
        problem = mismatch;
    return !problem || hostline_refuse(reader, value, problem);
}

/* Names and slots in turn: "a 4 b 2". */
static bool read_lsf(struct host_reader *reader, const char *value)
{
    char *copy = memory_copy(value);
    char *rest;
    bool sound = true;

    for (char *name = strtok_r(copy, " ", &rest); name && sound;
         name = strtok_r(NULL, " ", &rest)) {
        const char *slots = strtok_r(NULL, " ", &rest);
        char *line = memory_format("%s slots=%s", name, slots ? slots : "");

        sound = slots ? hostline_read(reader, line)
                      : hostline_refuse(reader, name, "Its number of slots must follow each name.");
        free(line);
    }

    free(copy);
    return sound;
}

bool batch_is_slurm(char *const *environment)
{
    return take_source(&(struct host_reader){0}, environment, "SLURM_JOB_NODELIST") != NULL;
}

bool batch_read(struct host_reader *reader, char *const *environment)
{
    const char *value = take_source(reader, environment, "SLURM_JOB_NODELIST");

    if (value) {
        if (!hostline_read(reader, value))
            return false;
        value = take_source(reader, environment, "SLURM_TASKS_PER_NODE");
        return !value || read_slurm_slots(reader, value);
    }

    value = take_source(reader, environment, "PBS_NODEFILE");
    if (value) {
        reader->source = value;
        return hostfile_read(reader);
    }

    value = take_source(reader, environment, "LSB_MCPU_HOSTS");
    return !value || read_lsf(reader, value);
}
