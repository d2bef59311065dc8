#include "runtime/shell/launch.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "runtime/plan/environment.h"
#include "runtime/shell/process.h"
#include "runtime/shell/rank_stdio.h"
#include "runtime/util/memory.h"

#define DESCRIPTORS_OF_DAEMON 48
#define DESCRIPTORS_PER_CHILD 3 /* for a daemon that this one starts */

static rlim_t descriptors_needed(const struct launch *launch, uint32_t count)
{
    rlim_t each = STREAMS + (launch->settings.stdio.input_rank == INPUT_TO_ALL);
    if (launch->settings.protocols & WIREUP_PMIX)
        each += WIREUP_DESCRIPTORS_PER_RANK;
    else if (launch->settings.protocols & WIREUP_PMI1)
        each++;

    return DESCRIPTORS_OF_DAEMON +
           DESCRIPTORS_PER_CHILD * (rlim_t)tree_child_count(node_tree(launch->node)) + each * count;
}

bool launch_prepare(struct launch *launch, uint32_t count, struct help_report **error)
{
    const char *host = channel_name(launch->channel);
    rlim_t needed = descriptors_needed(launch, count);
    struct rlimit *given = &launch->descriptor_limit;
    (void)getrlimit(RLIMIT_NOFILE, given);

    launch->limit_raised = given->rlim_cur < needed;
    if (launch->limit_raised &&
        (given->rlim_max < needed ||
         setrlimit(RLIMIT_NOFILE, &(struct rlimit){needed, given->rlim_max}) < 0)) {
        *error = help_report("descriptor-limit",
                             HELP_ARGS("host", host, "ranks", HELP_NUMBER(count), "needed",
                                       HELP_NUMBER(needed), "limit", HELP_NUMBER(given->rlim_max)));
        return false;
    }

    return binding_make(launch->plan, (uint32_t)channel_self(launch->channel), NULL,
                        &launch->binding, error);
}

void launch_clear(struct launch *launch)
{
    binding_free(launch->binding);
}

/* A folder that nobody asked for may be missing on a host with other file systems. */
static const char *choose_folder(struct launch *launch, const struct app *app)
{
    if (app->folder_given || access(app->folder, X_OK) == 0)
        return app->folder;
    if (launch->preload_folder)
        return launch->preload_folder;

    const char *cause = strerror(errno);
    const char *home = getenv("HOME");
    if (!home || access(home, X_OK) < 0)
        return app->folder;

    if (!launch->folder_noticed) {
        struct help_report *notice = help_report(
            "folder-replaced", HELP_ARGS("host", channel_name(launch->channel), "folder",
                                         app->folder, "cause", cause, "home", home));
        node_notify(launch->node, notice);
        help_report_free(notice);
    }
    launch->folder_noticed = true;
    return home;
}

static char *find_program(const struct launch *launch, const struct app *app,
                          const struct process_request *request)
{
    const char *name = app->arguments.items[0];
    if (launch->settings.programs_preloaded)
        return memory_format("%s/%s", launch->preload_folder, basename(name));
    return process_find(name, app->path, environment_get(request->environment, "PATH"),
                        request->folder);
}

static pid_t start_with_streams(struct launch *launch, uint32_t rank, struct strv *environment,
                                struct process_request *request, struct fault *fault)
{
    struct rank_stdio stdio;
    struct rank_program program = {request->path, request->arguments, request->folder, environment};
    if (!rank_stdio_open(&stdio, &launch->settings.stdio, rank, &program)) {
        fault->kind = FAULT_SPAWN;
        fault->code = errno;
        return -1;
    }

    job_stdio_adopt(launch->stdio, rank, stdio.daemon_ends);
    memset(stdio.daemon_ends, -1, sizeof stdio.daemon_ends);
    memcpy(request->standard, stdio.rank_ends, sizeof request->standard);
    request->controlling = stdio.controlling;
    request->environment = environment->items;

    pid_t process = process_start(request, fault);
    rank_stdio_close(&stdio);
    return process;
}

static void report_binding(struct launch *launch, uint32_t rank, uint32_t local_rank)
{
    char *line = binding_report(launch->binding, local_rank, rank);
    if (line)
        (void)job_stdio_say(launch->stdio, rank, line, false);
    free(line);
}

pid_t launch_rank(struct launch *launch, uint32_t rank, uint32_t local_rank, struct fault *fault,
                  struct help_report **error)
{
    struct wireup_rank wired;
    wireup_bind(launch->wireup, launch->binding);
    if (!wireup_prepare_rank(launch->wireup, rank, PROCESS_PMI_DESCRIPTOR, &wired, error)) {
        fault->kind = FAULT_HOST;
        return -1;
    }

    const struct app *app = &launch->plan->apps[rankmap_app(&launch->plan->map, rank)];
    const char *folder = choose_folder(launch, app);
    if (folder != app->folder)
        strv_take(&wired.overrides, memory_format("PWD=%s", folder));
    if (launch->preload_folder)
        strv_take(&wired.overrides, memory_format("OOB_PRELOAD_DIR=%s", launch->preload_folder));
    binding_add_variables(launch->binding, local_rank, &wired.overrides);
    struct strv environment = environment_for_rank(launch->plan, rank, environ,
                                                   wired.defaults.items, wired.overrides.items);
    report_binding(launch, rank, local_rank);

    struct process_request request = {.arguments = app->arguments.items,
                                      .environment = environment.items,
                                      .folder = folder,
                                      .pmi_descriptor = wired.descriptor,
                                      .descriptor_limit =
                                          launch->limit_raised ? &launch->descriptor_limit : NULL,
                                      .binding = launch->binding,
                                      .local_rank = local_rank};
    char *path = find_program(launch, app, &request);
    request.path = path;
    fault->kind = FAULT_PROGRAM;
    fault->code = errno;
    pid_t process = path ? start_with_streams(launch, rank, &environment, &request, fault) : -1;

    free(path);
    strv_clear(&environment);
    wireup_rank_clear(&wired);
    if (process > 0)
        wireup_rank_started(launch->wireup, rank, process);
    return process;
}
