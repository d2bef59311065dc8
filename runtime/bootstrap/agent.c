#include "runtime/bootstrap/agent.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "runtime/util/memory.h"

#define DESCRIPTORS_PER_AGENT 4 /* two of them for a tunnel */

#define LINGER_S 0.2

#define LINE_BYTES_MAX 2048
#define KEPT_BYTES_MAX 2048
#define KEPT_LINES_MAX 16 /* holds ssh's warning about a changed host key */
#define READ_BYTES 4096
#define LAST_READS_MAX 32 /* empty a pipe, but do not follow a survivor that writes on */

struct agent {
    struct ev_loop *loop;
    const struct agent_events *events;
    void *context;
    pid_t process;
    int lifeline; /* or -1 */
    int pipes[2]; /* for agent_take_pipes() */
    enum agent_lingering lingering;
    int daemon_status; /* from its last note */
    ev_timer linger;
    ev_io errors;
    ev_child exit;
    ev_timer deadline;
    char *line; /* unfinished; allocated on the first byte, since most agents say nothing */
    size_t line_size;
    char *words;
};

static void keep_line(struct agent *agent, const char *line)
{
    char *words = agent->words ? memory_format("%s\n%s", agent->words, line) : memory_copy(line);
    size_t size = strlen(words);
    size_t start = size;

    for (int lines = 0; start > 0 && size - start < KEPT_BYTES_MAX; start--)
        if (words[start - 1] == '\n' && ++lines == KEPT_LINES_MAX)
            break;
    memmove(words, words + start, size - start + 1);

    free(agent->words);
    agent->words = words;
}

static void end_line(struct agent *agent)
{
    struct note note;
    struct claim claim;

    if (agent->line_size == 0)
        return;
    agent->line[agent->line_size] = '\0';
    agent->line_size = 0;

    if (note_parse_exit(agent->line, &agent->daemon_status)) {
        if (agent->lingering != AGENT_AWAITED)
            ev_timer_start(agent->loop, &agent->linger);
    } else if (agent->events->claimed && note_parse_claim(agent->line, &claim)) {
        agent->events->claimed(agent->context, &claim);
    } else if (note_parse(agent->line, &note)) {
        agent->events->noted(agent->context, &note);
    } else {
        keep_line(agent, agent->line);
    }
}

static bool read_errors(struct agent *agent)
{
    char bytes[READ_BYTES];
    ssize_t size = read(agent->errors.fd, bytes, sizeof bytes);

    if (size == 0)
        ev_io_stop(agent->loop, &agent->errors);
    if (size > 0 && !agent->line)
        agent->line = memory_new(LINE_BYTES_MAX + 1, 1);

    for (ssize_t index = 0; index < size; index++) {
        bool ends = bytes[index] == '\n' || bytes[index] == '\r' || bytes[index] == '\0';

        if (!ends)
            agent->line[agent->line_size++] = bytes[index];
        if (ends || agent->line_size == LINE_BYTES_MAX)
            end_line(agent);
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
    struct agent *agent = watcher->data;

    (void)events;
    ev_child_stop(loop, watcher);
    for (int reads = 0; reads < LAST_READS_MAX && ev_is_active(&agent->errors); reads++)
        if (!read_errors(agent))
            break;
    end_line(agent);
    agent->events->exited(agent->context, watcher->rstatus);
}

/* Once the process is reaped, its number may be somebody else's. */
static void signal_group(struct agent *agent, int number)
{
    if (ev_is_active(&agent->exit) && !ev_is_pending(&agent->exit))
        kill(-agent->process, number);
}

static void on_deadline(struct ev_loop *loop, ev_timer *watcher, int events)
{
    (void)loop;
    (void)events;
    signal_group(watcher->data, SIGKILL);
}

static void on_lingering(struct ev_loop *loop, ev_timer *watcher, int events)
{
    struct agent *agent = watcher->data;

    (void)loop;
    (void)events;
    if (agent->lingering == AGENT_ENDED)
        signal_group(agent, SIGTERM);
    agent->events->exited(agent->context, W_EXITCODE(agent->daemon_status, 0));
}

/* In a session of its own, it has no terminal on which to ask for a password unseen. */
static int spawn(pid_t *process, const struct agent_request *request, int input, int output,
                 int errors)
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
        (output >= 0 ? posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO)
                     : posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, "/dev/null",
                                                        O_WRONLY, 0)) ||
        posix_spawn_file_actions_addclosefrom_np(&actions, STDERR_FILENO + 1))
        memory_exhausted();
    posix_spawnattr_setsigmask(&attributes, &none);
    posix_spawnattr_setsigdefault(&attributes, &all);
    posix_spawnattr_setflags(&attributes,
                             POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF);

    int error = posix_spawnp(process, request->command[0], &actions, &attributes, request->command,
                             request->environment ? request->environment : environ);

    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&actions);
    return error;
}

static void close_if_open(int descriptor)
{
    if (descriptor >= 0)
        close(descriptor);
}

/* The line is far smaller than a pipe, so writing it cannot block. */
static bool write_info(int descriptor, const struct bootstrap_info *info)
{
    char *line = bootstrap_info_format(info);
    bool written = write(descriptor, line, strlen(line)) >= 0;

    bootstrap_line_free(line);
    return written;
}

/* Pipes, because bash takes a socket on its input for a sign that it should read ~/.bashrc. */
struct agent *agent_start(struct ev_loop *loop, const struct agent_request *request,
                          const struct agent_events *events, void *context)
{
    int input[2] = {-1, -1};
    int output[2] = {-1, -1};
    int errors[2] = {-1, -1};
    int input_copy = -1;
    pid_t process = 0;
    bool prepared = pipe2(input, O_CLOEXEC) == 0 && pipe2(errors, O_CLOEXEC) == 0 &&
                    fcntl(errors[0], F_SETFL, O_NONBLOCK) == 0 &&
                    write_info(input[1], request->info);

    if (prepared && request->info->may_tunnel)
        prepared = pipe2(output, O_CLOEXEC) == 0 &&
                   (input_copy = fcntl(input[1], F_DUPFD_CLOEXEC, 0)) >= 0;

    int error = prepared ? spawn(&process, request, input[0], output[1], errors[1]) : errno;

    close_if_open(input[0]);
    close_if_open(output[1]);
    close_if_open(errors[1]);
    if (error) {
        close_if_open(input[1]);
        close_if_open(input_copy);
        close_if_open(output[0]);
        close_if_open(errors[0]);
        errno = error;
        return NULL;
    }

    struct agent *agent = memory_new(1, sizeof *agent);

    *agent = (struct agent){
        .loop = loop,
        .events = events,
        .context = context,
        .process = process,
        .lifeline = input[1],
        .pipes = {output[0], input_copy},
        .lingering = request->lingering,
    };
    ev_io_init(&agent->errors, on_errors, errors[0], EV_READ);
    ev_child_init(&agent->exit, on_child, process, 0);
    ev_init(&agent->deadline, on_deadline);
    ev_timer_init(&agent->linger, on_lingering, LINGER_S, 0);
    agent->linger.data = agent->errors.data = agent->exit.data = agent->deadline.data = agent;
    ev_io_start(loop, &agent->errors);
    ev_child_start(loop, &agent->exit);
    return agent;
}

/* Only when they would take half of the limit, because a local daemon's ranks inherit it. */
void agent_reserve(size_t agents)
{
    rlim_t needed = DESCRIPTORS_PER_AGENT * agents;
    struct rlimit limit;

    if (getrlimit(RLIMIT_NOFILE, &limit) != 0 || needed < limit.rlim_cur / 2)
        return;
    limit.rlim_cur = MIN(limit.rlim_cur + needed, limit.rlim_max);
    setrlimit(RLIMIT_NOFILE, &limit);
}

void agent_take_pipes(struct agent *agent, int *input, int *output)
{
    *input = agent->pipes[0];
    *output = agent->pipes[1];
}

pid_t agent_process(const struct agent *agent)
{
    return agent->process;
}

const char *agent_last_lines(const struct agent *agent)
{
    return agent->words ? agent->words : "";
}

void agent_cut_lifeline(struct agent *agent)
{
    close_if_open(agent->lifeline);
    agent->lifeline = -1;
}

void agent_terminate(struct agent *agent)
{
    signal_group(agent, SIGTERM);
}

void agent_kill_after(struct agent *agent, double seconds)
{
    ev_timer_stop(agent->loop, &agent->deadline);
    ev_timer_set(&agent->deadline, seconds, 0);
    ev_timer_start(agent->loop, &agent->deadline);
}

void agent_free(struct agent *agent)
{
    if (!agent)
        return;

    ev_io_stop(agent->loop, &agent->errors);
    ev_child_stop(agent->loop, &agent->exit);
    ev_timer_stop(agent->loop, &agent->deadline);
    ev_timer_stop(agent->loop, &agent->linger);
    agent_cut_lifeline(agent);
    close(agent->errors.fd);
    free(agent->line);
    free(agent->words);
    free(agent);
}
