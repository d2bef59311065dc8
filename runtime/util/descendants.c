#include "runtime/util/descendants.h"

#include <glob.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "runtime/util/clock.h"
#include "runtime/util/memory.h"
#include "runtime/util/process_status.h"

/* A process that is stuck in the kernel dies when it comes out; we do not wait for that. */
#define KILL_ROUNDS 100
#define KILL_ROUND_S 0.05

struct processes {
    pid_t *items;
    size_t count;
};

static void add_listed(struct processes *found, const char *path)
{
    FILE *list = fopen(path, "re");
    if (!list)
        return;

    char *word = NULL;
    size_t capacity = 0;
    while (getdelim(&word, &capacity, ' ', list) > 0) {
        pid_t child = (pid_t)strtol(word, NULL, 10);
        if (child > 0) {
            found->items = memory_grow(found->items, found->count, sizeof *found->items);
            found->items[found->count++] = child;
        }
    }
    free(word);
    (void)fclose(list);
}

static void add_children(struct processes *found, pid_t parent)
{
    char *pattern = memory_format("/proc/%d/task/*/children", (int)parent);
    glob_t lists;
    if (glob(pattern, GLOB_NOSORT, NULL, &lists) == 0) {
        for (size_t i = 0; i < lists.gl_pathc; i++)
            add_listed(found, lists.gl_pathv[i]);
        globfree(&lists);
    }
    free(pattern);
}

static pid_t *add_all_below(struct processes *found, size_t *count)
{
    for (size_t i = 0; i < found->count; i++)
        add_children(found, found->items[i]);

    *count = found->count;
    return found->items;
}

pid_t *descendants_list(size_t *count)
{
    struct processes found = {0};
    add_children(&found, getpid());
    return add_all_below(&found, count);
}

pid_t *descendants_of(pid_t process, size_t *count)
{
    struct processes found = {memory_grow(NULL, 0, sizeof process), 1};
    found.items[0] = process;
    return add_all_below(&found, count);
}

bool descendants_exist(void)
{
    siginfo_t child;
    return waitid(P_ALL, 0, &child, WEXITED | WNOHANG | WNOWAIT | __WALL) == 0;
}

static bool is_child(pid_t process)
{
    siginfo_t state;
    return waitid(P_PID, (id_t)process, &state, WEXITED | WNOHANG | WNOWAIT | __WALL) == 0;
}

static bool is_daemon(pid_t process)
{
    struct process_status status;
    return process_status_read(process, &status) && strcmp(status.name, "oobd") == 0;
}

bool descendants_signal(int number, descendants_spare *spare, void *context)
{
    bool any = false;
    struct processes found = {0};
    add_children(&found, getpid());

    /* The kernel confirms each child, since a /proc of another PID namespace would name strangers.
     */
    size_t children = found.count;
    for (size_t i = 0; i < found.count; i++) {
        pid_t process = found.items[i];
        if (i < children &&
            (!is_child(process) || (spare && spare(context, process)) || is_daemon(process)))
            continue;

        any = true;
        (void)kill(process, number);
        add_children(&found, process);
    }
    free(found.items);
    return any;
}

static bool reap_all(void)
{
    pid_t reaped;
    do
        reaped = waitpid(-1, NULL, WNOHANG | __WALL);
    while (reaped > 0);
    return reaped < 0;
}

/* True once no child is left. */
static bool await_deaths(const sigset_t *deaths)
{
    double deadline_s = clock_now_s() + KILL_ROUND_S;
    while (!reap_all()) {
        double left_s = deadline_s - clock_now_s();
        if (left_s <= 0)
            return false;
        (void)sigtimedwait(deaths, NULL, &(struct timespec){.tv_nsec = (long)(left_s * 1e9)});
    }
    return true;
}

void descendants_kill(void)
{
    if (reap_all())
        return;

    sigset_t deaths;
    sigset_t previous;
    sigemptyset(&deaths);
    sigaddset(&deaths, SIGCHLD);
    pthread_sigmask(SIG_BLOCK, &deaths, &previous);

    bool gone = false;
    for (int round = 0; !gone && round < KILL_ROUNDS; round++)
        gone = !descendants_signal(SIGKILL, NULL, NULL) || await_deaths(&deaths);
    pthread_sigmask(SIG_SETMASK, &previous, NULL);
}
