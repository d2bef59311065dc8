#include "runtime/shell/survivors.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "runtime/util/descendants.h"
#include "runtime/util/memory.h"
#include "runtime/util/process_status.h"

#define IGNORED_FIELD "SigIgn:"

struct survivor {
    pid_t process;
    pid_t unsignalled_group; /* or 0 */
};

static bool ignores(pid_t process, int number)
{
    char *path = memory_format("/proc/%d/status", (int)process);
    FILE *stream = fopen(path, "re");
    char *line = NULL;
    size_t capacity = 0;
    uint64_t ignored = 0;

    while (stream && getline(&line, &capacity, stream) > 0)
        if (strncmp(line, IGNORED_FIELD, strlen(IGNORED_FIELD)) == 0)
            ignored = strtoull(line + strlen(IGNORED_FIELD), NULL, 16);
    if (stream)
        (void)fclose(stream);
    free(line);
    free(path);
    return ignored >> (number - 1) & 1;
}

static bool is_noted(const struct survivors *survivors, pid_t process)
{
    for (size_t i = 0; i < survivors->count; i++)
        if (survivors->items[i].process == process)
            return true;
    return false;
}

void survivors_note(struct survivors *survivors, int number,
                    enum session_state (*state_of)(void *context, pid_t session), void *context)
{
    size_t count;
    pid_t *processes = descendants_list(&count);

    for (size_t i = 0; i < count; i++) {
        pid_t process = processes[i];
        pid_t group = getpgid(process);
        pid_t session = getsid(process);
        enum session_state state =
            group > 0 && session != process ? state_of(context, session) : SESSION_OTHER;

        if (state == SESSION_OTHER || is_noted(survivors, process) ||
            (state == SESSION_RUNNING && ignores(process, number)))
            continue;
        survivors->items =
            memory_grow(survivors->items, survivors->count, sizeof *survivors->items);
        survivors->items[survivors->count++] =
            (struct survivor){process, group == session ? 0 : group};
    }
    free(processes);
}

/* We are the subreaper. */
static bool is_orphan(pid_t process)
{
    siginfo_t state;
    return waitid(P_PID, (id_t)process, &state, WEXITED | WNOHANG | WNOWAIT) == 0;
}

static void signal_group(struct survivors *survivors, pid_t group, int number)
{
    (void)kill(-group, number);
    (void)kill(-group, SIGCONT);
    for (size_t i = 0; i < survivors->count; i++)
        if (survivors->items[i].unsignalled_group == group)
            survivors->items[i].unsignalled_group = 0;
}

void survivors_review(struct survivors *survivors, int number)
{
    for (size_t i = survivors->count; i-- > 0;) {
        struct survivor *survivor = &survivors->items[i];
        struct process_status status;

        if (!process_status_read(survivor->process, &status) || status.state == 'Z')
            *survivor = survivors->items[--survivors->count];
        else if (number && survivor->unsignalled_group && is_orphan(survivor->process))
            signal_group(survivors, survivor->unsignalled_group, number);
    }
}

void survivors_clear(struct survivors *survivors)
{
    free(survivors->items);
    *survivors = (struct survivors){0};
}
