/* The way from libpmix's thread to the daemon's loop.
 *
 * libpmix calls its host on a thread of its own, where nothing of the daemon may be touched. So
 * each upcall copies what it needs and posts itself, and its `run` is then called on the loop.
 * libpmix passes no context, which is why this module has global state. */
#ifndef RUNTIME_WIREUP_PMIX_UPCALL_H
#define RUNTIME_WIREUP_PMIX_UPCALL_H

#include <stdbool.h>
#include <stddef.h>

#include "runtime/wireup/pmix/library.h"

/* The first member of each kind of upcall. `run` and `discard` take it over. */
struct upcall {
    void (*run)(struct upcall *upcall);
    void (*discard)(void *upcall); /* when the daemon ends first */
    struct upcall *prev, *next;
};

/* On the loop. Both must outlive upcalls_close(), which comes after the library has stopped. */
void upcalls_open(struct service *service, const struct library *library);
void upcalls_run(void);
void upcalls_close(void);

/* On either thread. libpmix's may read the service's name, settings and ranks, and no more. */
void upcall_post(struct upcall *upcall);
struct service *upcall_service(void);
const struct library *upcall_library(void);

bool upcall_is_of_job(const pmix_proc_t *process);

/* The value of a directive, or NULL. */
const pmix_value_t *upcall_directive(const pmix_info_t *directives, size_t count, const char *key);
bool upcall_flag(const pmix_info_t *directives, size_t count, const char *key);

/* A copy for free(). */
char *upcall_copy(const void *data, size_t size);

/* Each fills in its upcalls. */
void lifecycle_add_upcalls(pmix_server_module_t *upcalls);
void collectives_add_upcalls(pmix_server_module_t *upcalls);
void log_add_upcalls(pmix_server_module_t *upcalls);
void modex_add_upcalls(pmix_server_module_t *upcalls);
void publish_add_upcalls(pmix_server_module_t *upcalls);

/* Another host asks for the data of a rank of this one. False if the message is malformed. */
#define MODEX_CALL "wireup.modex"
bool modex_serve(const struct message *message);

#endif
