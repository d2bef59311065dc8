#include "runtime/hosts/batch.h"

#include <stdlib.h>
#include <string.h>

#include "runtime/hosts/hostfile.h"
#include "runtime/hosts/slurm.h"
#include "runtime/util/memory.h"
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

/* Names and slots in turn: "a 4 b 2". */
static bool read_lsf(struct host_reader *reader, const char *value)
{
    char *copy = memory_copy(value);
    char *rest;
    bool valid = true;

    for (char *name = strtok_r(copy, " ", &rest); name && valid;
         name = strtok_r(NULL, " ", &rest)) {
        const char *slots = strtok_r(NULL, " ", &rest);
        char *line = memory_format("%s slots=%s", name, slots ? slots : "");

        valid = slots ? hostline_read(reader, line)
                      : hostline_refuse(reader, name, "Its number of slots must follow each name.");
        free(line);
    }

    free(copy);
    return valid;
}

bool batch_read(struct host_reader *reader, char *const *environment)
{
    /* PBS and Torque, Grid Engine, LoadLeveler, Cobalt and OAR each name a file. */
    static const char *const files[] = {"PBS_NODEFILE", "PE_HOSTFILE", "LOADL_HOSTFILE",
                                        "COBALT_NODEFILE", "OAR_NODEFILE"};

    if (slurm_in_allocation(environment))
        return slurm_read(reader, environment);

    for (size_t i = 0; i < sizeof files / sizeof *files; i++) {
        const char *path = take_source(reader, environment, files[i]);

        if (path) {
            reader->source = path;
            return hostfile_read(reader);
        }
    }

    const char *value = take_source(reader, environment, "LSB_MCPU_HOSTS");

    return !value || read_lsf(reader, value);
}
