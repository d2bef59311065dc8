/* The way from libpmix's thread to the shell's loop.
 *
 * libpmix calls its host on a thread of its own, where nothing of the shell may be touched. So each
 * upcall copies what it needs and posts itself, and its `run` is then called on the loop. libpmix
 * passes no context, which is why this module has global state. */
#ifndef RUNTIME_WIREUP_PMIX_UPCALL_H
#define RUNTIME_WIREUP_PMIX_UPCALL_H

#include "runtime/wireup/pmix/service.h"

/* The first member of each kind of upcall. `run` and `discard` take it over. */
struct upcall {
    void (*run)(struct upcall *upcall);
    void (*discard)(void *upcall); /* when the shell ends first */
    struct pmix_service *service;  /* set for `run` */
    struct upcall *prev, *next;
};

/* On the loop. Closing comes after the library has stopped. */
void upcalls_open(struct ev_loop *loop, struct pmix_service *service);
void upcalls_run(void);
void upcalls_close(void);

/* On either thread. */
void upcall_post(struct upcall *upcall);

/* A copy for free(). */
void *upcall_copy(const void *data, size_t size);

#endif
