#include "runtime/shell/real_program.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "runtime/util/descendants.h"
#include "runtime/util/memory.h"
#include "runtime/util/process_status.h"

static const char *const shells[] = {"sh", "bash", "dash", "zsh", "ksh", "csh", "tcsh", "busybox"};

static bool mentions(pid_t process, const char *file, const char *word)
{
    char *path = memory_format("/proc/%d/%s", (int)process, file);
    FILE *stream = fopen(path, "re");
    char *line = NULL;
    size_t capacity = 0;
    bool found = false;

    while (stream && !found && getline(&line, &capacity, stream) > 0)
        found = strstr(line, word) != NULL;
    if (stream)
        (void)fclose(stream);
    free(line);
    free(path);
    return found;
}

static bool is_wrapper(pid_t process)
{
    char *path = memory_format("/proc/%d/exe", (int)process);
    char program[PATH_MAX] = "";
    bool named = readlink(path, program, sizeof program - 1) > 0;

    free(path);
    for (size_t index = 0; named && index < sizeof shells / sizeof *shells; index++)
        if (strcmp(basename(program), shells[index]) == 0)
            return true;
    return mentions(process, "wchan", "do_wait") || mentions(process, "wchan", "sigsuspend");
}

/* Takes a program's own helpers off the list, and returns whether it is a program. */
static bool claim_helpers(pid_t process, pid_t *processes, size_t count)
{
    size_t family_count;
    pid_t *family = descendants_of(process, &family_count);
    bool is_program = family_count == 1 || !is_wrapper(process);

    for (size_t member = 1; is_program && member < family_count; member++)
        for (size_t index = 0; index < count; index++)
            if (processes[index] == family[member])
                processes[index] = 0;
    free(family);
    return is_program;
}

static pid_t find_busiest(pid_t *processes, size_t count)
{
    pid_t busiest = processes[0];
    double most_s = -1;

    for (size_t index = 0; index < count; index++) {
        struct process_status status;

        if (processes[index] && process_status_read(processes[index], &status) &&
            status.state != 'Z' && claim_helpers(processes[index], processes, count) &&
            status.processor_s > most_s) {
            busiest = processes[index];
            most_s = status.processor_s;
        }
    }
    return busiest;
}

pid_t real_program_of(pid_t rank)
{
    size_t count;
    pid_t *processes = descendants_of(rank, &count);
    pid_t program = count > 1 ? 0 : rank;

    for (size_t index = 0; !program && index < count; index++)
        if (mentions(processes[index], "maps", "/libmpi"))
            program = processes[index];
    if (!program)
        program = find_busiest(processes, count);
    free(processes);
    return program;
}
