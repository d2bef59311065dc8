#include "runtime/wireup/pmix/library.h"

#include <dlfcn.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "runtime/util/memory.h"
#include "runtime/util/number.h"
#include "runtime/wireup/pmix/ranks_library.h"

#define USUAL_LIBRARY PMIX_LIBRARY_FOLDER "/libpmix.so.2"

struct library libpmix;

/* The first two, for versions before 6 and after, pass up what ranks log, which libpmix would drop.
 * The other two match what pmix_host_prepare_rank() tells the ranks. */
static const char *const start_variables[] = {
    "PMIX_MCA_plog=^stdfd",
    "PMIX_MCA_pmix_log_host_only=1",
    "PMIX_MCA_gds=hash",
    "PMIX_MCA_psec=native",
};

static struct help_report *describe_failure(const char *host, const char *step, const char *cause)
{
    return help_report("pmix-start-failed", HELP_ARGS("host", host, "step", step, "cause", cause));
}

bool library_succeeded(const char *host, const char *step, pmix_status_t status,
                       struct help_report **error)
{
    if (status == PMIX_SUCCESS || status == PMIX_OPERATION_SUCCEEDED)
        return true;

    *error = describe_failure(host, step, libpmix.Error_string(status));
    return false;
}

pmix_proc_t library_process(const char *name, pmix_rank_t rank)
{
    pmix_proc_t process = {.rank = rank};
    snprintf(process.nspace, sizeof process.nspace, "%s", name);
    return process;
}

pmix_data_buffer_t library_buffer(const void *data, size_t size)
{
    char *bytes = (char *)data;
    return (pmix_data_buffer_t){.base_ptr = bytes,
                                .unpack_ptr = bytes,
                                .pack_ptr = bytes + size,
                                .bytes_allocated = size,
                                .bytes_used = size};
}

/* ---- Loading ---- */

static bool find_calls(void *handle)
{
#define FIND(name) &&(libpmix.name = (__typeof__(libpmix.name))dlsym(handle, "PMIx_" #name))
    return true LIBRARY_CALLS(FIND);
#undef FIND
}

/* A library that has all the calls is never unloaded. False with dlerror(). */
static bool load(const char *file)
{
    void *handle = dlopen(file, RTLD_LAZY | RTLD_GLOBAL);
    return handle && find_calls(handle);
}

/* Some features need the same version on both sides. One that is too old for a server still makes
 * a good client of the usual library. */
static bool load_that_of_ranks(void)
{
    char *file = ranks_library_find();
    void *handle = file ? dlopen(file, RTLD_LAZY | RTLD_LOCAL) : NULL;
    bool loaded = handle && find_calls(handle) && load(file);
    if (handle)
        dlclose(handle);
    free(file);
    return loaded;
}

/* ---- Starting ---- */

static bool start_server(const struct pmix_service_settings *settings,
                         pmix_server_module_t *upcalls, const char *folder,
                         struct help_report **error)
{
    if (settings->library ? !load(settings->library)
                          : !load_that_of_ranks() && !load(USUAL_LIBRARY)) {
        *error = describe_failure(settings->host, "loading libpmix", dlerror());
        return false;
    }

    pmix_info_t attributes[] = {
        {PMIX_SERVER_NSPACE, 0, {PMIX_STRING, .data.string = settings->name}},
        {PMIX_SERVER_RANK, 0, {PMIX_PROC_RANK, .data.rank = settings->rank}},
        {PMIX_NODEID, 0, {PMIX_UINT32, .data.uint32 = settings->rank}},
        {PMIX_HOSTNAME, 0, {PMIX_STRING, .data.string = settings->host}},
        {PMIX_SERVER_TMPDIR, 0, {PMIX_STRING, .data.string = (char *)folder}},
        {PMIX_SYSTEM_TMPDIR, 0, {PMIX_STRING, .data.string = (char *)folder}},
    };
    pmix_status_t status =
        libpmix.server_init(upcalls, attributes, sizeof attributes / sizeof *attributes);
    return library_succeeded(settings->host, "PMIx_server_init", status, error);
}

/* Of two with one name, the first counts. It is never freed, since another thread may be reading it
 * at any time. */
static char **start_environment(const char *folder, bool with_topology)
{
    static struct strv variables;
    for (size_t i = 0; i < sizeof start_variables / sizeof *start_variables; i++)
        strv_add(&variables, start_variables[i]);

    strv_add(&variables, "HWLOC_PLUGINS_PATH=");
    if (!with_topology)
        strv_add(&variables, "HWLOC_COMPONENTS=no_os,stop");
    for (char **variable = environ; *variable; variable++)
        strv_add(&variables, *variable);

    /* libpmix crashes for a user who has neither this nor an entry in /etc/passwd. */
    strv_take(&variables, memory_format("HOME=%s", folder));
    return variables.items;
}

/* Ranks that start later must not inherit the variables, nor libpmix's thread take our signals. */
bool library_start(const struct pmix_service_settings *settings, pmix_server_module_t *upcalls,
                   const char *folder, bool with_topology, struct help_report **error)
{
    sigset_t all;
    sigset_t mask;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &mask);
    char **environment = environ;
    environ = start_environment(folder, with_topology);

    bool started = start_server(settings, upcalls, folder, error);

    environ = environment;
    pthread_sigmask(SIG_SETMASK, &mask, NULL);
    return started;
}

/* libpmix tells its address only as a variable for a rank: "NAME.RANK;tcp4://127.0.0.1:PORT". */
uint16_t library_port(const char *host, const pmix_proc_t *rank, struct help_report **error)
{
    char **variables = NULL;
    pmix_status_t status = libpmix.server_setup_fork(rank, &variables);

    const char *address = environment_get(variables, "PMIX_SERVER_URI41");
    const char *colon = address ? strrchr(address, ':') : NULL;
    uint32_t port = 0;
    if (status == PMIX_SUCCESS && !(colon && number_parse(colon + 1, &port) && port > 0))
        status = PMIX_ERR_NOT_FOUND;

    for (char **variable = variables; variable && *variable; variable++)
        free(*variable);
    free((void *)variables);
    return library_succeeded(host, "PMIx_server_setup_fork", status, error) ? (uint16_t)port : 0;
}
