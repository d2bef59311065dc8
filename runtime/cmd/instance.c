#include "runtime/cmd/instance.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "runtime/cmd/command.h"
#include "runtime/daemon/root.h"
#include "runtime/ipc/listener.h"
#include "runtime/plan/planner.h"
#include "runtime/util/memory.h"
#include "runtime/util/status.h"

const char *instance_named(void)
{
    const char *path = getenv(INSTANCE_VARIABLE);

    return path && path[0] ? path : NULL;
}

struct job_settings instance_job_settings(const struct instance *instance,
                                          const struct options *options)
{
    struct job_settings settings = {.protocols = (int)options->pmi,
                                    .stdio = options->stdio,
                                    .limits = instance->limits,
                                    .grace_s = options->grace_s,
                                    .max_restarts = (int)options->max_restarts,
                                    .keep_going = options->keep_going,
                                    .fault_tolerant = options->fault_tolerant,
                                    .preloading =
                                        options->preload.count > 0 || options->preload_binary,
                                    .programs_preloaded = options->preload_binary,
                                    .timed = options->timing,
                                    .exit_codes = options->exit_codes};

    settings.stdio.restartable = options->max_restarts > 0;
    return settings;
}

/* ---- Joining ---- */

/* The options that say how daemons start and what carries their messages, where they were given. */
static json_t *describe_options(const struct options *options, bool with_defaults)
{
    static const char *const launchers[] = {
        [NODE_SSH] = "ssh", [NODE_SLURM] = "slurm", [NODE_FORK] = "fork"};
    const char *const texts[][2] = {
        {"--launcher",
         options->launcher_given || with_defaults ? launchers[options->launcher] : NULL},
        {"--rsh", options->said.rsh},
        {"-bootstrap-exec-args", options->said.rsh_arguments},
        {"--daemon", options->daemon},
        {"--link", options->link || !with_defaults ? options->link : "auto"},
        {"--device", options->device},
        {"--iface", options->iface},
        {"--ports", options->ports}};
    json_t *described = memory_check(json_object());

    for (size_t i = 0; i < sizeof texts / sizeof *texts; i++) {
        char *text =
            texts[i][1] ? memory_check(help_escape(texts[i][1], strlen(texts[i][1]))) : NULL;

        if (text && json_object_set_new(described, texts[i][0], json_string(text)))
            memory_exhausted();
        free(text);
    }
    return described;
}

/* The daemons stand already, so a job can only agree with how they were started. */
static struct help_report *compare_options(const struct options *options, json_t *standing)
{
    json_t *own = describe_options(options, false);
    struct help_report *report = NULL;
    const char *name;
    json_t *value;

    json_object_foreach (own, name, value) {
        if (!report && !json_equal(value, json_object_get(standing, name)))
            report = help_report("instance-option",
                                 HELP_ARGS("option", name, "value", json_string_value(value)));
    }
    json_decref(own);
    return report;
}

int instance_join(struct instance *instance, struct ev_loop *loop, struct options *options)
{
    const char *path = instance_named();
    struct help_report *error = NULL;
    pid_t root;
    int socket = listener_connect(path, &root);

    if (socket < 0)
        return command_refuse(
            help_report("instance-unreachable", HELP_ARGS("path", path, "cause", strerror(errno))),
            STATUS_LAUNCHER);

    instance->session = session_new(loop, socket);
    if (!session_greet(instance->session, &error))
        return command_refuse(error, STATUS_LAUNCHER);

    struct limits standing;

    (void)limits_unpack(&standing, json_object_get(session_options(instance->session), "limits"));
    instance->limits = limits_changed(&standing);
    options->request.instance = session_hosts(instance->session);
    error = compare_options(options, session_options(instance->session));
    return error ? command_refuse(error, STATUS_USAGE) : EXIT_SUCCESS;
}

/* ---- Starting ---- */

static struct node_settings node_settings(const struct options *options)
{
    return (struct node_settings){.launcher = options->launcher,
                                  .rsh = options->rsh,
                                  .daemon_path = options->daemon,
                                  .fanout = (int)options->fanout,
                                  .root_starts_all = options->start_from_root,
                                  .start_window = (int)options->start_window,
                                  .start_timeout_s = options->start_timeout_s,
                                  .peer_timeout_s = options->peer_timeout_s,
                                  .link = options->link,
                                  .device = options->device,
                                  .iface = options->iface,
                                  .ports = options->ports};
}

static uint32_t provide_host(struct hostlist *list, const struct host *host)
{
    uint32_t number = hostlist_find(list, host->name);

    return number == HOST_NONE ? hostlist_append(list, host) : number;
}

/* The hosts with ranks come first, in the plan's order, and then the spares. For free(). */
static uint32_t *choose_started(struct hostlist *hosts, const struct plan *plan, uint32_t *count)
{
    for (uint32_t i = 0; plan && i < plan->pool.count; i++)
        provide_host(hosts, &plan->pool.hosts[i]);

    *count = plan ? plan->hosts.count + plan->spare_count : hosts->count;

    uint32_t *started = memory_new(*count, sizeof *started);

    for (uint32_t i = 0; i < *count; i++) {
        if (!plan)
            started[i] = i;
        else if (i < plan->hosts.count)
            started[i] = provide_host(hosts, &plan->hosts.hosts[i]);
        else
            started[i] = plan->pool.count - (*count - i);
    }
    return started;
}

/* A job needs no socket, except to be looked at. */
static int fork_root(struct instance *instance, struct ev_loop *loop,
                     struct root_settings *settings)
{
    settings->listener = listener_open(&instance->path);
    settings->path = instance->path;
    if (settings->listener < 0 && settings->standing)
        return command_refuse(
            help_report("instance-no-socket", HELP_ARGS("cause", strerror(errno))),
            STATUS_LAUNCHER);

    int socket = root_fork(settings, &instance->root);
    int error = errno;

    if (settings->listener >= 0)
        close(settings->listener);
    if (socket < 0)
        return command_refuse(
            help_report("no-resources", HELP_ARGS("what", "a process", "cause", strerror(error))),
            STATUS_LAUNCHER);

    instance->session = session_new(loop, socket);
    return EXIT_SUCCESS;
}

int instance_start(struct instance *instance, struct ev_loop *loop, struct options *options,
                   enum instance_kind kind, struct plan *plan)
{
    struct hostlist hosts = {0};
    struct help_report *error = NULL;

    if (!plan && !plan_read_hosts(&options->request, environ, &hosts, &error)) {
        hostlist_clear(&hosts);
        return command_refuse(error, STATUS_USAGE);
    }

    struct root_settings settings = {.node = node_settings(options),
                                     .hosts = &hosts,
                                     .standing = kind == INSTANCE_STANDING,
                                     .single_job = kind == INSTANCE_ONE_JOB,
                                     .options = describe_options(options, true)};
    uint32_t *started = choose_started(&hosts, plan, &settings.started_count);
    struct limits limits = limits_own();

    if (json_object_set_new(settings.options, "limits", limits_pack(&limits)))
        memory_exhausted();
    settings.started = started;
    settings.node.tolerant = kind != INSTANCE_ONE_JOB || options->keep_going ||
                             options->fault_tolerant || options->max_restarts > 0;

    int status = fork_root(instance, loop, &settings);

    if (status == EXIT_SUCCESS) {
        session_own(instance->session, &hosts);
        options->request.instance = session_hosts(instance->session);
    }
    json_decref(settings.options);
    free(started);
    hostlist_clear(&hosts);
    return status;
}

void instance_close(struct instance *instance)
{
    bool answered = !instance->session || session_is_over(instance->session);

    session_free(instance->session);
    if (instance->root > 0)
        (void)waitpid(instance->root, NULL, answered ? 0 : WNOHANG);
    listener_remove(instance->path);
    free(instance->path);
    *instance = (struct instance){0};
}
