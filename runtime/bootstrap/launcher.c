#include "runtime/bootstrap/launcher.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/resource.h>
#include <unistd.h>

#include "runtime/util/memory.h"

#define DESCRIPTORS_A_LAUNCHER 2

#define LINE_BYTES_MAX 2048
#define KEPT_BYTES_MAX 2048
#define KEPT_LINES_MAX 16 /* holds ssh's warning about a changed host key */
#define READ_BYTES 4096
#define LAST_READS_MAX 32 /* empty a pipe, but do not follow a survivor that writes on */

struct launcher {
    struct ev_loop *loop;
    const struct launcher_events *events;
    void *context;
    pid_t process;
    int lifeline; /* or -1 */
    ev_io errors;
    ev_child exit;
    ev_timer deadline;
    char *line; /* unfinished; allocated on the first byte, since most launchers say nothing */
    size_t line_size;
    char *words;
};

static void keep_line(struct launcher *launcher, const char *line)
{
    char *words =
        launcher->words ? memory_format("%s\n%s", launcher->words, line) : memory_copy(line);
    size_t size = strlen(words);
    size_t start = size;

    for (int lines = 0; start > 0 && size - start < KEPT_BYTES_MAX; start--)
        if (words[start - 1] == '\n' && ++lines == KEPT_LINES_MAX)
            break;
    memmove(words, words + start, size - start + 1);

    free(launcher->words);
    launcher->words = words;
}

static void end_line(struct launcher *launcher)
{
    struct note note;

    if (launcher->line_size == 0)
        return;
    launcher->line[launcher->line_size] = '\0';
    launcher->line_size = 0;

    if (note_parse(launcher->line, &note))
        launcher->events->noted(launcher->context, &note);
    else
        keep_line(launcher, launcher->line);
}

static bool read_errors(struct launcher *launcher)
{
    char bytes[READ_BYTES];
    ssize_t size = read(launcher->errors.fd, bytes, sizeof bytes);

    if (size == 0)
        ev_io_stop(launcher->loop, &launcher->errors);
    if (size > 0 && !launcher->line)
        launcher->line = memory_new(LINE_BYTES_MAX + 1, 1);

    for (ssize_t index = 0; index < size; index++) {
        bool ends = bytes[index] == '\n' || bytes[index] == '\r' || bytes[index] == '\0';

        if (!ends)
            launcher->line[launcher->line_size++] = bytes[index];
        if (ends || launcher->line_size == LINE_BYTES_MAX)
            end_line(launcher);
    }
    return size > 0;
}

static void on_errors(struct ev_loop *loop, ev_io *watcher, int events)
{
    (void)loop;
    (void)events;
    read_errors(watcher->data);
}

/* The exit counts, not the pipe's end: ssh may leave a connection master that holds it open. */
static void on_child(struct ev_loop *loop, ev_child *watcher, int events)
{
    struct launcher *launcher = watcher->data;

    (void)events;
    ev_child_stop(loop, watcher);
    for (int reads = 0; reads < LAST_READS_MAX && ev_is_active(&launcher->errors); reads++)
        if (!read_errors(launcher))
            break;
    end_line(launcher);
    launcher->events->exited(launcher->context, watcher->rstatus);
}

/* Once the process is reaped, its number may be somebody else's. */
static void signal_group(struct launcher *launcher, int number)
{
    if (ev_is_active(&launcher->exit) && !ev_is_pending(&launcher->exit))
        kill(-launcher->process, number);
}

static void on_deadline(struct ev_loop *loop, ev_timer *watcher, int events)
{
    (void)loop;
    (void)events;
    signal_group(watcher->data, SIGKILL);
}

/* In a session of its own, it has no terminal on which to ask for a password unseen. */
static int spawn(pid_t *process, char *const *command, int input, int errors)
{
    posix_spawn_file_actions_t actions;
    posix_spawnattr_t attributes;
    sigset_t none;
    sigset_t all;

    sigemptyset(&none);
    sigfillset(&all);
    if (posix_spawn_file_actions_init(&actions) || posix_spawnattr_init(&attributes) ||
        posix_spawn_file_actions_adddup2(&actions, input, STDIN_FILENO) ||
        posix_spawn_file_actions_adddup2(&actions, errors, STDERR_FILENO) ||
        posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, "/dev/null", O_WRONLY, 0) ||
        posix_spawn_file_actions_addclosefrom_np(&actions, STDERR_FILENO + 1))
        memory_exhausted();
    posix_spawnattr_setsigmask(&attributes, &none);
    posix_spawnattr_setsigdefault(&attributes, &all);
    posix_spawnattr_setflags(&attributes,
                             POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF);

    int error = posix_spawnp(process, command[0], &actions, &attributes, command, environ);

    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&actions);
    return error;
}

static void close_if_open(int descriptor)
{
    if (descriptor >= 0)
        close(descriptor);
}

/* Pipes, because bash takes a socket on its input for a sign that it should read ~/.bashrc. A
 * ticket is far smaller than a pipe, so writing it cannot block. */
struct launcher *launcher_start(struct ev_loop *loop, char *const *command, const char *ticket,
                                const struct launcher_events *events, void *context)
{
    int input[2] = {-1, -1};
    int errors[2] = {-1, -1};
    pid_t process = 0;
    bool prepared = pipe2(input, O_CLOEXEC) == 0 && pipe2(errors, O_CLOEXEC) == 0 &&
                    fcntl(errors[0], F_SETFL, O_NONBLOCK) == 0 &&
                    write(input[1], ticket, strlen(ticket)) >= 0;
    int error = prepared ? spawn(&process, command, input[0], errors[1]) : errno;

    close_if_open(input[0]);
    close_if_open(errors[1]);
    if (error) {
        close_if_open(input[1]);
        close_if_open(errors[0]);
        errno = error;
        return NULL;
    }

    struct launcher *launcher = memory_new(1, sizeof *launcher);

    *launcher = (struct launcher){
        .loop = loop,
        .events = events,
        .context = context,
        .process = process,
        .lifeline = input[1],
    };
    ev_io_init(&launcher->errors, on_errors, errors[0], EV_READ);
    ev_child_init(&launcher->exit, on_child, process, 0);
    ev_init(&launcher->deadline, on_deadline);
    launcher->errors.data = launcher->exit.data = launcher->deadline.data = launcher;
    ev_io_start(loop, &launcher->errors);
    ev_child_start(loop, &launcher->exit);
    return launcher;
}

/* Only when they would take half of the limit, because a local daemon's ranks inherit it. */
void launcher_reserve(size_t launchers)
{
    rlim_t needed = DESCRIPTORS_A_LAUNCHER * launchers;
    struct rlimit limit;

    if (getrlimit(RLIMIT_NOFILE, &limit) != 0 || needed < limit.rlim_cur / 2)
        return;
    limit.rlim_cur = MIN(limit.rlim_cur + needed, limit.rlim_max);
    setrlimit(RLIMIT_NOFILE, &limit);
}

pid_t launcher_process(const struct launcher *launcher)
{
    return launcher->process;
}

const char *launcher_words(const struct launcher *launcher)
{
    return launcher->words ? launcher->words : "";
}

void launcher_cut_lifeline(struct launcher *launcher)
{
    close_if_open(launcher->lifeline);
    launcher->lifeline = -1;
}

void launcher_terminate(struct launcher *launcher)
{
    signal_group(launcher, SIGTERM);
}

void launcher_kill_after(struct launcher *launcher, double seconds)
{
    ev_timer_stop(launcher->loop, &launcher->deadline);
    ev_timer_set(&launcher->deadline, seconds, 0);
    ev_timer_start(launcher->loop, &launcher->deadline);
}

void launcher_free(struct launcher *launcher)
{
    if (!launcher)
        return;

    ev_io_stop(launcher->loop, &launcher->errors);
    ev_child_stop(launcher->loop, &launcher->exit);
    ev_timer_stop(launcher->loop, &launcher->deadline);
    launcher_cut_lifeline(launcher);
    close(launcher->errors.fd);
    free(launcher->line);
    free(launcher->words);
    free(launcher);
}
