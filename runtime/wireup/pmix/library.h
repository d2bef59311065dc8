/* libpmix, loaded at run time: its calls, and starting its server for this job. */
#ifndef RUNTIME_WIREUP_PMIX_LIBRARY_H
#define RUNTIME_WIREUP_PMIX_LIBRARY_H

#include <stdbool.h>
#include <stdint.h>

#include <pmix.h>
#include <pmix_server.h>

#include "runtime/wireup/service.h"

/* libpmix's macros call into the library, so they cannot be used here. */
#define LIBRARY_CALLS(CALL)      \
    CALL(Data_array_destruct)    \
    CALL(Data_pack)              \
    CALL(Data_unpack)            \
    CALL(Error_string)           \
    CALL(Info_list_add)          \
    CALL(Info_list_convert)      \
    CALL(Info_list_release)      \
    CALL(Info_list_start)        \
    CALL(Value_destruct)         \
    CALL(server_dmodex_request)  \
    CALL(server_finalize)        \
    CALL(server_init)            \
    CALL(server_register_client) \
    CALL(server_register_nspace) \
    CALL(server_setup_fork)

#define LIBRARY_MEMBER(name) __typeof__(PMIx_##name) *(name);

struct library {
    LIBRARY_CALLS(LIBRARY_MEMBER)
    bool running;
    uint16_t port; /* on 127.0.0.1 */
};

/* The server's own namespace, for free(). Its rank there is its host's number. */
char *library_server_name(const struct service *service);

/* Loads the library, starts its thread, and tells it of the job and of this host's ranks.
 * `upcalls` must outlive it. False with a report. */
bool library_start(struct library *library, const struct service *service,
                   pmix_server_module_t *upcalls, struct help_report **error);

/* Also after a failed start, or none. No upcall comes after this. */
void library_stop(struct library *library);

struct help_report *library_failure(const struct service *service, const char *step,
                                    const char *cause);

pmix_proc_t library_process(const struct service *service, pmix_rank_t rank);

#endif
