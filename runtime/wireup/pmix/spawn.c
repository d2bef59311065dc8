/* The upcall behind MPI_Comm_spawn. */
#include <stdlib.h>
#include <string.h>

#include "runtime/wireup/pmix/open_mpi.h"
#include "runtime/wireup/pmix/state.h"

struct spawning {
    struct upcall upcall;
    pmix_proc_t parent;
    pmix_nspace_t child;
    struct spawn_request request;
    pmix_spawn_cbfunc_t spawned;
    void *token;
};

static void free_spawning(void *context)
{
    struct spawning *spawning = context;
    spawn_request_clear(&spawning->request);
    free(spawning);
}

/* ---- On the loop ---- */

static void finish(struct spawning *spawning, pmix_status_t status)
{
    struct pmi_job *parent = nspaces_job_of(spawning->upcall.service, &spawning->parent);
    if (parent) {
        parent->has_relatives |= status == PMIX_SUCCESS;
        spawning->spawned(status, spawning->child, spawning->token);
    }
    free_spawning(spawning);
}

/* A child that has already ended is not found, but it was spawned all the same. */
static void on_child_resolved(void *context, struct nspace *child)
{
    (void)child;
    finish(context, PMIX_SUCCESS);
}

static void on_answered(void *context, const struct rpc_response *response)
{
    struct spawning *spawning = context;
    if (!response || !response->ok || response->size == 0 || response->size > JOB_NAME_SIZE) {
        finish(spawning, PMIX_ERR_JOB_FAILED_TO_LAUNCH);
        return;
    }

    memcpy(spawning->child, response->data, response->size);
    nspaces_resolve(spawning->upcall.service, spawning->child, on_child_resolved, spawning);
}

static void run(struct upcall *upcall)
{
    struct spawning *spawning = (struct spawning *)upcall;
    const struct pmi_job *parent = nspaces_job_of(upcall->service, &spawning->parent);
    if (!parent) {
        free_spawning(spawning);
        return;
    }

    spawn_request_send(&spawning->request, parent->rpc, on_answered, spawning);
}

/* ---- On libpmix's thread ---- */

struct directives {
    const pmix_app_t *app;
    const pmix_info_t *of_job;
    size_t count;
};

/* A copy of the first that is given of two, for the program or else for the job. */
static char *copy_directive(const struct directives *from, const char *key, const char *other_key)
{
    const char *const keys[] = {key, other_key};
    for (size_t i = 0; i < 2 && keys[i]; i++) {
        const char *text = info_text(from->app->info, from->app->ninfo, keys[i]);
        if (text || (text = info_text(from->of_job, from->count, keys[i])))
            return memory_copy(text);
    }
    return NULL;
}

/* These hold for all of the request's programs. Open MPI 4 gives npernode as a pattern. */
static void add_placement(struct spawn_request *request, const struct directives *from)
{
    char *pattern = copy_directive(from, PMIX_PPR, NULL);
    if (!request->mapping)
        request->mapping =
            pattern ? memory_format("ppr:%s", pattern) : copy_directive(from, PMIX_MAPBY, NULL);
    if (!request->binding)
        request->binding = copy_directive(from, PMIX_BINDTO, NULL);
    free(pattern);
}

static void add_program(struct spawn_request *request, const struct directives *from)
{
    const pmix_app_t *app = from->app;
    struct spawn_program *program = spawn_request_add(request);
    program->count = app->maxprocs > 0 ? (uint32_t)app->maxprocs : 0;
    program->hosts = copy_directive(from, PMIX_HOST, PMIX_ADD_HOST);
    program->host_file = copy_directive(from, PMIX_HOSTFILE, PMIX_ADD_HOSTFILE);
    program->folder = copy_directive(from, PMIX_WDIR, NULL);
    if (!program->folder)
        program->folder = memory_copy(app->cwd);
    add_placement(request, from);

    char *const *arguments = app->argv && app->argv[0] ? app->argv : NULL;
    if (app->cmd || arguments)
        strv_add(&program->arguments, app->cmd ? app->cmd : arguments[0]);
    for (size_t i = 1; arguments && arguments[i]; i++)
        strv_add(&program->arguments, arguments[i]);

    for (char **variable = app->env; variable && *variable; variable++)
        if (strchr(*variable, '=') && !open_mpi_is_of_parent(*variable))
            strv_add(&program->environment, *variable);

    const char *port = environment_get(app->env, "OMPI_PARENT_PORT");
    request->parent_waits |= port && port[0];
}

static pmix_status_t on_spawn(const pmix_proc_t *process, const pmix_info_t directives[],
                              size_t directive_count, const pmix_app_t apps[], size_t app_count,
                              pmix_spawn_cbfunc_t spawned, void *token)
{
    struct spawning *spawning = memory_new(1, sizeof *spawning);
    *spawning = (struct spawning){.upcall = {.run = run, .discard = free_spawning},
                                  .parent = *process,
                                  .request.rank = process->rank,
                                  .spawned = spawned,
                                  .token = token};
    for (size_t i = 0; i < app_count; i++)
        add_program(&spawning->request,
                    &(struct directives){&apps[i], directives, directive_count});
    upcall_post(&spawning->upcall);
    return PMIX_SUCCESS;
}

void spawn_add_upcalls(pmix_server_module_t *upcalls)
{
    upcalls->spawn = on_spawn;
}
