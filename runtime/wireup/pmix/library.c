#include "runtime/wireup/pmix/library.h"

#include <dlfcn.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "runtime/plan/environment.h"
#include "runtime/util/memory.h"
#include "runtime/util/number.h"
#include "runtime/util/scratch.h"
#include "runtime/wireup/pmix/facts.h"

#define LIBRARY_FILE "libpmix.so.2"

/* The server has no use for this host's topology, and finding it would be most of its start. The
 * next two, for versions before 6 and after, pass up what ranks log, which libpmix would drop. The
 * last two match what pmix_host_prepare_rank() tells the ranks. */
static const char *const start_variables[] = {
    "HWLOC_PLUGINS_PATH=",           "HWLOC_COMPONENTS=no_os,stop", "PMIX_MCA_plog=^stdfd",
    "PMIX_MCA_pmix_log_host_only=1", "PMIX_MCA_gds=hash",           "PMIX_MCA_psec=native",
};

struct help_report *library_failure(const struct service *service, const char *step,
                                    const char *cause)
{
    return help_report("pmix-start-failed",
                       HELP_ARGS("host", service_host(service), "step", step, "cause", cause));
}

static bool succeeded(const struct library *library, const struct service *service,
                      const char *step, pmix_status_t status, struct help_report **error)
{
    if (status == PMIX_SUCCESS || status == PMIX_OPERATION_SUCCEEDED)
        return true;

    *error = library_failure(service, step, library->Error_string(status));
    return false;
}

char *library_server_name(const struct service *service)
{
    return memory_format("%s-servers", service->name);
}

pmix_proc_t library_process(const struct service *service, pmix_rank_t rank)
{
    pmix_proc_t process = {.rank = rank};
    memcpy(process.nspace, service->name, sizeof service->name);
    return process;
}

/* False with dlerror(). The library is never unloaded. */
static bool load(struct library *library)
{
    void *handle = dlopen(PMIX_LIBRARY_FOLDER "/" LIBRARY_FILE, RTLD_LAZY | RTLD_GLOBAL);
    if (!handle)
        return false;

#define FIND(name) &&(library->name = (__typeof__(library->name))dlsym(handle, "PMIx_" #name))
    return true LIBRARY_CALLS(FIND);
#undef FIND
}

static bool start_server(struct library *library, const struct service *service,
                         pmix_server_module_t *upcalls, const char *folder,
                         struct help_report **error)
{
    if (!load(library)) {
        *error = library_failure(service, "loading libpmix", dlerror());
        return false;
    }

    pmix_data_array_t facts = facts_of_server(library, service, folder);
    pmix_status_t status = library->server_init(upcalls, facts.array, facts.size);
    library->Data_array_destruct(&facts);
    library->running = succeeded(library, service, "PMIx_server_init", status, error);
    return library->running;
}

/* The daemon's environment with start_variables in front. It is never freed, since another thread
 * may be reading it at any time. */
static char **start_environment(void)
{
    static struct strv variables;
    for (size_t i = 0; i < sizeof start_variables / sizeof *start_variables; i++)
        strv_add(&variables, start_variables[i]);
    for (char **variable = environ; *variable; variable++)
        strv_add(&variables, *variable);
    return variables.items;
}

/* Ranks that start later must not inherit the variables, nor libpmix's thread take our signals. */
static bool start_server_apart(struct library *library, const struct service *service,
                               pmix_server_module_t *upcalls, const char *folder,
                               struct help_report **error)
{
    sigset_t all;
    sigset_t mask;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &mask);
    char **environment = environ;
    environ = start_environment();

    bool started = start_server(library, service, upcalls, folder, error);

    environ = environment;
    pthread_sigmask(SIG_SETMASK, &mask, NULL);
    return started;
}

static bool register_job(const struct library *library, const struct service *service,
                         const char *folder, struct help_report **error)
{
    pmix_proc_t job = library_process(service, PMIX_RANK_WILDCARD);
    pmix_data_array_t facts = facts_of_job(library, service, folder);
    pmix_status_t status = library->server_register_nspace(job.nspace, (int)service->rank_count,
                                                           facts.array, facts.size, NULL, NULL);
    library->Data_array_destruct(&facts);
    if (!succeeded(library, service, "PMIx_server_register_nspace", status, error))
        return false;

    for (uint32_t local = 0; local < service->rank_count; local++) {
        pmix_proc_t rank = library_process(service, service->ranks[local]);
        status = library->server_register_client(&rank, geteuid(), getegid(), NULL, NULL, NULL);
        if (!succeeded(library, service, "PMIx_server_register_client", status, error))
            return false;
    }
    return true;
}

/* libpmix tells its address only as a variable for a rank: "NAME.RANK;tcp4://127.0.0.1:PORT". */
static bool find_port(struct library *library, const struct service *service,
                      struct help_report **error)
{
    pmix_proc_t rank = library_process(service, service->ranks[0]);
    char **variables = NULL;
    pmix_status_t status = library->server_setup_fork(&rank, &variables);

    const char *address = variables ? environment_get(variables, "PMIX_SERVER_URI41") : NULL;
    const char *colon = address ? strrchr(address, ':') : NULL;
    uint32_t port = 0;
    if (status == PMIX_SUCCESS && !(colon && number_parse(colon + 1, &port)))
        status = PMIX_ERR_NOT_FOUND;
    library->port = (uint16_t)port;

    for (char **variable = variables; variable && *variable; variable++)
        free(*variable);
    free((void *)variables);
    return succeeded(library, service, "PMIx_server_setup_fork", status, error);
}

bool library_start(struct library *library, const struct service *service,
                   pmix_server_module_t *upcalls, struct help_report **error)
{
    const char *folder = scratch_folder(SCRATCH_DISK, error);
    return folder && start_server_apart(library, service, upcalls, folder, error) &&
           register_job(library, service, folder, error) && find_port(library, service, error);
}

void library_stop(struct library *library)
{
    if (library->running)
        library->server_finalize();
    library->running = false;
}
