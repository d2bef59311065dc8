/* libpmix, loaded at run time: which file that is, its calls, and starting its server. */
#ifndef RUNTIME_WIREUP_PMIX_LIBRARY_H
#define RUNTIME_WIREUP_PMIX_LIBRARY_H

#include <pmix.h>
#include <pmix_server.h>

#include "runtime/wireup/pmix/service.h"

/* libpmix's macros call into the library, so they cannot be used here. */
#define LIBRARY_CALLS(CALL)               \
    CALL(Compute_distances)               \
    CALL(Cpuset_destruct)                 \
    CALL(Data_pack)                       \
    CALL(Data_unpack)                     \
    CALL(Error_string)                    \
    CALL(Notify_event)                    \
    CALL(Parse_cpuset_string)             \
    CALL(Store_internal)                  \
    CALL(Value_destruct)                  \
    CALL(server_deregister_nspace)        \
    CALL(server_dmodex_request)           \
    CALL(server_finalize)                 \
    CALL(server_generate_locality_string) \
    CALL(server_init)                     \
    CALL(server_register_client)          \
    CALL(server_register_nspace)          \
    CALL(server_setup_fork)

#define LIBRARY_MEMBER(name) __typeof__(PMIx_##name) *(name);

struct library {
    LIBRARY_CALLS(LIBRARY_MEMBER)
};

/* Set once, by library_start(). */
extern struct library libpmix;

/* Loads the library and starts its thread. `upcalls` must outlive it, and `folder` is for its
 * files. Finding the topology is most of the cost. False with a report. */
bool library_start(const struct pmix_service_settings *settings, pmix_server_module_t *upcalls,
                   const char *folder, bool with_topology, struct help_report **error);

/* The server's port on 127.0.0.1, as it would be told to a registered rank. 0 with a report. */
uint16_t library_port(const char *host, const pmix_proc_t *rank, struct help_report **error);

/* Whether the status of a call is a success. If not, there is a report. */
bool library_succeeded(const char *host, const char *step, pmix_status_t status,
                       struct help_report **error);

pmix_proc_t library_process(const char *name, pmix_rank_t rank);

/* For Data_unpack(), which only reads the bytes. */
pmix_data_buffer_t library_buffer(const void *data, size_t size);

#endif
