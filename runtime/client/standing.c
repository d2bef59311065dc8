#include "runtime/client/standing.h"

#include <errno.h>
#include <paths.h>
#include <signal.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "runtime/client/progress.h"
#include "runtime/client/signals.h"
#include "runtime/ipc/listener.h"
#include "runtime/messages/fault.h"
#include "runtime/util/descendants.h"
#include "runtime/util/memory.h"
#include "runtime/util/status.h"

/* What the command left running in the background may be an oobrun that has yet to connect. */
#define LATECOMER_S 2.0

struct standing {
    const struct standing_settings *settings;
    struct ev_loop *loop;
    struct signals signals;
    struct progress progress;
    ev_child children;
    pid_t command; /* while it runs */
    bool began;
    bool over;
    int status;
    int own_status;
};

static bool is_root(void *context, pid_t child)
{
    return child == ((const struct standing *)context)->settings->root;
}

/* May be called again, as what the command left running ends. */
static void wind_up(struct standing *standing)
{
    standing->began = true;
    if (standing->over)
        ev_break(standing->loop, EVBREAK_ALL);
    else
        session_stop(standing->settings->session,
                     descendants_signal(0, is_root, standing) ? LATECOMER_S : 0);
}

static void on_child(struct ev_loop *loop, ev_child *watcher, int events)
{
    (void)loop, (void)events;
    struct standing *standing = watcher->data;

    if (watcher->rpid == standing->command) {
        standing->command = 0;
        standing->status = status_of_process(watcher->rstatus);
    }
    if (standing->began && !standing->command)
        wind_up(standing);
}

/* It gets the signals and descriptors that we were given. */
static int spawn_command(struct standing *standing, char *const *command)
{
    posix_spawnattr_t attributes;
    sigset_t none;
    sigset_t ignored;

    sigemptyset(&none);
    sigemptyset(&ignored);
    sigaddset(&ignored, SIGPIPE);
    sigaddset(&ignored, SIGXFSZ);
    if (setenv(INSTANCE_VARIABLE, standing->settings->path, true) ||
        posix_spawnattr_init(&attributes))
        memory_exhausted();
    posix_spawnattr_setsigmask(&attributes, &none);
    posix_spawnattr_setsigdefault(&attributes, &ignored);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF);

    int error = posix_spawnp(&standing->command, command[0], NULL, &attributes, command, environ);

    /* A script with no #! line, as a shell would run it. */
    if (error == ENOEXEC) {
        struct strv words = {0};

        strv_add(&words, _PATH_BSHELL);
        strv_add(&words, "-c");
        strv_add(&words, "\"$0\" \"$@\"");
        for (char *const *word = command; *word; word++)
            strv_add(&words, *word);
        error =
            posix_spawn(&standing->command, _PATH_BSHELL, NULL, &attributes, words.items, environ);
        strv_clear(&words);
    }
    posix_spawnattr_destroy(&attributes);
    return error;
}

static void run_command(struct standing *standing)
{
    char *shell = getenv("SHELL");
    char *const fallback[] = {shell && shell[0] ? shell : _PATH_BSHELL, NULL};
    char *const *command = standing->settings->command ? standing->settings->command : fallback;
    int error = spawn_command(standing, command);

    standing->began = true;
    if (error == 0)
        return;

    help_show("command-not-runnable", HELP_ARGS("program", command[0], "cause", strerror(error)));
    standing->command = 0;
    standing->status = fault_status(&(struct fault){.kind = FAULT_PROGRAM, .code = error});
    wind_up(standing);
}

/* ---- News of the instance ---- */

static void on_ready(void *context, uint32_t lost_hosts)
{
    struct standing *standing = context;
    const struct standing_settings *settings = standing->settings;

    progress_end(&standing->progress);
    if (standing->began)
        return;

    if (lost_hosts == 0 ||
        (settings->keep_going && lost_hosts < session_hosts(settings->session)->count)) {
        run_command(standing);
    } else {
        standing->own_status = STATUS_LAUNCHER;
        wind_up(standing);
    }
}

static void on_news(void *context, const char *text)
{
    progress_end(&((struct standing *)context)->progress);
    help_print(text);
}

static void on_growth(void *context, int joined, int hosts)
{
    progress_show(&((struct standing *)context)->progress, joined, hosts);
}

/* A command that still runs is left to find that its jobs fail. */
static void on_stopped(void *context, json_t *counters)
{
    struct standing *standing = context;

    standing->over = true;
    if ((!counters || !standing->began || standing->command) && !standing->own_status)
        standing->own_status = STATUS_LAUNCHER;
    if (!standing->command)
        ev_break(standing->loop, EVBREAK_ALL);
}

static void on_lost(void *context)
{
    help_show("instance-lost", NULL);
    on_stopped(context, NULL);
}

/* The command is in our process group, so it has had the terminal's signals itself. */
static void on_order(void *context, enum job_order order, int number)
{
    struct standing *standing = context;

    progress_end(&standing->progress);
    if (standing->command && order != ORDER_INTERRUPT && number != SIGSTOP && number != SIGCONT)
        (void)kill(standing->command, number);
    if (order == ORDER_SIGNAL || (order == ORDER_INTERRUPT && standing->command))
        return;

    bool repeated = standing->own_status > STATUS_SIGNAL;

    if (!standing->own_status)
        standing->own_status = STATUS_SIGNAL + number;
    session_cancel(standing->settings->session, repeated ? SIGKILL : number);
    if (!standing->command)
        wind_up(standing);
}

int standing_run(struct ev_loop *loop, const struct standing_settings *settings)
{
    struct standing standing = {.settings = settings, .loop = loop};

    (void)prctl(PR_SET_CHILD_SUBREAPER, 1);
    standing.signals =
        (struct signals){.session = settings->session, .order = on_order, .context = &standing};
    signals_watch(&standing.signals, loop);
    progress_begin(&standing.progress);
    ev_child_init(&standing.children, on_child, 0, 0);
    standing.children.data = &standing;
    ev_child_start(loop, &standing.children);
    session_listen(settings->session, &(struct session_events){.lost = on_lost,
                                                               .news = on_news,
                                                               .growth = on_growth,
                                                               .ready = on_ready,
                                                               .stopped = on_stopped,
                                                               .context = &standing});
    ev_run(loop, 0);
    ev_child_stop(loop, &standing.children);
    return standing.status ? standing.status : standing.own_status;
}
