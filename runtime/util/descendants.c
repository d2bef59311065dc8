#include "runtime/util/descendants.h"

#include <glob.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "runtime/util/memory.h"

/* A process that is stuck in the kernel dies when it comes out; we do not wait for that. */
#define KILL_ROUNDS 100
#define KILL_ROUND_MS 50

#define MS_PER_S 1000
#define NS_PER_MS 1000000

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

pid_t *descendants_list(size_t *count)
{
    struct processes found = {0};
    add_children(&found, getpid());
    for (size_t i = 0; i < found.count; i++)
        add_children(&found, found.items[i]);

    *count = found.count;
    return found.items;
}

static bool is_child(pid_t process)
{
    siginfo_t state;
    return waitid(P_PID, (id_t)process, &state, WEXITED | WNOHANG | WNOWAIT | __WALL) == 0;
}

static bool is_daemon(pid_t process)
{
    char *path = memory_format("/proc/%d/comm", (int)process);
    FILE *file = fopen(path, "re");
    char name[sizeof "oob-keeper\n"] = "";

    free(path);
    if (!file)
        return false;

    bool named = fgets(name, sizeof name, file) != NULL;

    (void)fclose(file);
    return named && (strcmp(name, "oobd\n") == 0 || strcmp(name, "oob-keeper\n") == 0);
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

static long long now_ms(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (long long)now.tv_sec * MS_PER_S + now.tv_nsec / NS_PER_MS;
}

bool descendants_await(int patience_ms)
{
    sigset_t deaths;
    sigemptyset(&deaths);
    sigaddset(&deaths, SIGCHLD);
    pthread_sigmask(SIG_BLOCK, &deaths, NULL);

    long long deadline_ms = now_ms() + patience_ms;
    while (!reap_all()) {
        long long left_ms = deadline_ms - now_ms();
        if (left_ms <= 0)
            return false;

        struct timespec left = {left_ms / MS_PER_S, left_ms % MS_PER_S * NS_PER_MS};
        (void)sigtimedwait(&deaths, NULL, &left);
    }
    return true;
}

void descendants_kill(void)
{
    bool gone = reap_all();
    for (int round = 0; !gone && round < KILL_ROUNDS; round++)
        gone = !descendants_signal(SIGKILL, NULL, NULL) || descendants_await(KILL_ROUND_MS);
}
