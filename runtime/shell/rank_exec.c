#include "runtime/shell/rank_exec.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "runtime/plan/environment.h"
#include "runtime/shell/process.h"
#include "runtime/shell/rank_stdio.h"
#include "runtime/util/descriptors.h"
#include "runtime/util/memory.h"

/* For either process's own use, and the daemon's for those that it starts. */
#define DESCRIPTORS_BESIDE_RANKS 96

/* The ends of the ranks' streams pass through here on their way to the daemon, and may queue. */
static rlim_t descriptors_needed(const struct rank_exec *exec, uint32_t count)
{
    rlim_t each = STREAMS + (exec->settings.stdio.input_rank == INPUT_TO_ALL);
    if (exec->settings.protocols & WIREUP_PMIX)
        each += WIREUP_DESCRIPTORS_PER_RANK;
    else if (exec->settings.protocols & WIREUP_PMI1)
        each++;

    return DESCRIPTORS_BESIDE_RANKS + each * count;
}

bool rank_exec_prepare(struct rank_exec *exec, uint32_t count, struct help_report **error)
{
    const char *host = channel_name(exec->channel);
    rlim_t needed = descriptors_needed(exec, count);

    if (!descriptors_reserve(needed)) {
        *error = help_report("descriptor-limit",
                             HELP_ARGS("host", host, "ranks", HELP_NUMBER(count), "needed",
                                       HELP_NUMBER(needed), "limit",
                                       HELP_NUMBER(descriptors_given_limit()->rlim_max)));
        return false;
    }

    return binding_make(exec->plan, (uint32_t)channel_self(exec->channel), &exec->share,
                        exec->host_environment.items, &exec->binding, error);
}

void rank_exec_clear(struct rank_exec *exec)
{
    binding_free(exec->binding);
    free((void *)exec->share.slots);
    strv_clear(&exec->host_environment);
    strv_clear(&exec->meeting_point);
}

void rank_exec_say(const struct rank_exec *exec, uint32_t rank, const char *lines, bool droppable)
{
    message_send(exec->channel, CHANNEL_PEER, MESSAGE_RANK_SAYS,
                 memory_check(json_pack("{si sb}", "rank", (int)rank, "droppable", droppable)),
                 lines);
}

/* A folder that nobody asked for may be missing on a host with other file systems. */
static const char *choose_folder(struct rank_exec *exec, const struct app *app)
{
    if (app->folder_given || access(app->folder, X_OK) == 0)
        return app->folder;
    if (exec->preload_folder)
        return exec->preload_folder;

    const char *cause = strerror(errno);
    const char *home = getenv("HOME");
    if (!home || access(home, X_OK) < 0)
        return app->folder;

    if (!exec->folder_noticed) {
        struct help_report *notice =
            help_report("folder-replaced", HELP_ARGS("host", channel_name(exec->channel), "folder",
                                                     app->folder, "cause", cause, "home", home));
        message_send(exec->channel, CHANNEL_ROOT, MESSAGE_WARNING,
                     memory_check(json_pack("{ss}", "topic", notice->topic)), notice->text);
        help_report_free(notice);
    }
    exec->folder_noticed = true;
    return home;
}

static char *find_program(const struct rank_exec *exec, const struct app *app,
                          const struct process_request *request)
{
    const char *name = app->arguments.items[0];
    if (exec->settings.programs_preloaded)
        return memory_format("%s/%s", exec->preload_folder, basename(name));
    return process_find(name, app->path, environment_get(request->environment, "PATH"),
                        request->folder);
}

static void hand_over_streams(const struct rank_exec *exec, uint32_t rank, struct rank_stdio *stdio)
{
    int ends[STANDARD_DESCRIPTORS];
    size_t count = 0;
    int present = 0;

    for (int i = 0; i < STANDARD_DESCRIPTORS; i++) {
        if (stdio->daemon_ends[i] >= 0) {
            ends[count++] = stdio->daemon_ends[i];
            present |= 1 << i;
        }
        stdio->daemon_ends[i] = -1;
    }

    json_t *head = memory_check(json_pack("{si si}", "rank", (int)rank, "present", present));

    ipc_send_descriptors(
        exec->channel, &(struct message){.kind = MESSAGE_RANK_STREAMS, .head = head}, ends, count);
}

static pid_t start_with_streams(struct rank_exec *exec, uint32_t rank, struct strv *environment,
                                struct process_request *request, struct fault *fault)
{
    struct rank_stdio stdio;
    struct rank_program program = {request->path, request->arguments, request->folder, environment};
    if (!rank_stdio_open(&stdio, &exec->settings.stdio, rank, &program)) {
        fault->kind = FAULT_SPAWN;
        fault->code = errno;
        return -1;
    }

    hand_over_streams(exec, rank, &stdio);
    memcpy(request->standard, stdio.rank_ends, sizeof request->standard);
    request->controlling = stdio.controlling;
    request->environment = environment->items;

    pid_t process = process_start(request, fault);
    rank_stdio_close(&stdio);
    return process;
}

static void report_binding(struct rank_exec *exec, uint32_t rank, uint32_t local_rank)
{
    char *line = binding_report(exec->binding, local_rank, rank);
    if (line)
        rank_exec_say(exec, rank, line, false);
    free(line);
}

static void add_torchrun_variables(const struct rank_exec *exec, struct wireup_rank *wired)
{
    for (size_t i = 0; i < exec->meeting_point.count; i++) {
        const char *variable = exec->meeting_point.items[i];
        char *name = memory_check(strndup(variable, strcspn(variable, "=")));

        if (!environment_get(exec->host_environment.items, name))
            strv_add(&wired->defaults, variable);
        free(name);
    }
    strv_take(&wired->overrides, memory_format("TORCHELASTIC_RESTART_COUNT=%d", exec->restarts));
    strv_take(&wired->overrides,
              memory_format("TORCHELASTIC_MAX_RESTARTS=%d", exec->settings.max_restarts));
    strv_take(&wired->overrides, memory_format("TORCHELASTIC_RUN_ID=%s", HELP_NUMBER(exec->id)));
}

pid_t rank_exec_start(struct rank_exec *exec, uint32_t rank, uint32_t local_rank,
                      struct fault *fault, struct help_report **error)
{
    struct wireup_rank wired;
    wireup_bind(exec->wireup, exec->binding);
    if (!wireup_prepare_rank(exec->wireup, rank, PROCESS_PMI_DESCRIPTOR, &wired, error)) {
        fault->kind = FAULT_HOST;
        return -1;
    }

    const struct app *app = &exec->plan->apps[rankmap_app(&exec->plan->map, rank)];
    const char *folder = choose_folder(exec, app);
    if (folder != app->folder)
        strv_take(&wired.overrides, memory_format("PWD=%s", folder));
    if (exec->settings.max_restarts > 0)
        strv_take(&wired.overrides, memory_format("OOB_RESTART_COUNT=%d", exec->restarts));
    if (exec->preload_folder)
        strv_take(&wired.overrides, memory_format("OOB_PRELOAD_DIR=%s", exec->preload_folder));
    if (exec->plan->rank_variables)
        add_torchrun_variables(exec, &wired);
    binding_add_variables(exec->binding, local_rank, &wired.overrides);
    struct strv environment = environment_for_rank(exec->plan, rank, exec->host_environment.items,
                                                   wired.defaults.items, wired.overrides.items);
    report_binding(exec, rank, local_rank);

    /* Open MPI's TCP transport would kill a survivor that writes to a dead rank. */
    struct process_request request = {.ignores_broken_pipes = exec->settings.fault_tolerant,
                                      .arguments = app->arguments.items,
                                      .environment = environment.items,
                                      .folder = folder,
                                      .pmi_descriptor = wired.descriptor,
                                      .descriptor_limit = descriptors_given_limit(),
                                      .limits = exec->settings.limits,
                                      .binding = exec->binding,
                                      .local_rank = local_rank,
                                      .held = exec->settings.held};
    char *path = find_program(exec, app, &request);
    request.path = path;
    fault->kind = FAULT_PROGRAM;
    fault->code = errno;
    pid_t process = path ? start_with_streams(exec, rank, &environment, &request, fault) : -1;

    free(path);
    strv_clear(&environment);
    wireup_rank_clear(&wired);
    if (process > 0)
        wireup_rank_started(exec->wireup, rank, process);
    return process;
}
