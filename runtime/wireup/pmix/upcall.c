#include "runtime/wireup/pmix/upcall.h"

#include <pthread.h>
#include <string.h>

#include <utlist.h>

#include "runtime/util/memory.h"

static struct {
    struct service *service;
    const struct library *library;
    ev_async wakeup;
    pthread_mutex_t lock;
    struct upcall *queue;
} inbox = {.lock = PTHREAD_MUTEX_INITIALIZER};

void upcall_post(struct upcall *upcall)
{
    pthread_mutex_lock(&inbox.lock);
    DL_APPEND(inbox.queue, upcall);
    pthread_mutex_unlock(&inbox.lock);
    ev_async_send(inbox.service->settings.loop, &inbox.wakeup);
}

static struct upcall *take(void)
{
    pthread_mutex_lock(&inbox.lock);
    struct upcall *upcall = inbox.queue;
    if (upcall)
        DL_DELETE(inbox.queue, upcall);
    pthread_mutex_unlock(&inbox.lock);
    return upcall;
}

void upcalls_run(void)
{
    for (struct upcall *upcall = take(); upcall; upcall = take())
        upcall->run(upcall);
}

static void on_wakeup(struct ev_loop *loop, ev_async *wakeup, int events)
{
    (void)loop;
    (void)wakeup;
    (void)events;
    upcalls_run();
}

void upcalls_open(struct service *service, const struct library *library)
{
    inbox.service = service;
    inbox.library = library;
    ev_async_init(&inbox.wakeup, on_wakeup);
    ev_async_start(service->settings.loop, &inbox.wakeup);
}

void upcalls_close(void)
{
    ev_async_stop(inbox.service->settings.loop, &inbox.wakeup);
    for (struct upcall *upcall = take(); upcall; upcall = take())
        upcall->discard(upcall);
}

struct service *upcall_service(void)
{
    return inbox.service;
}

const struct library *upcall_library(void)
{
    return inbox.library;
}

bool upcall_is_of_job(const pmix_proc_t *process)
{
    return strcmp(process->nspace, inbox.service->name) == 0;
}

const pmix_value_t *upcall_directive(const pmix_info_t *directives, size_t count, const char *key)
{
    for (size_t i = 0; i < count; i++)
        if (strcmp(directives[i].key, key) == 0)
            return &directives[i].value;
    return NULL;
}

/* PMIx takes a flag that is given with no value, or with a count, as set. */
bool upcall_flag(const pmix_info_t *directives, size_t count, const char *key)
{
    const pmix_value_t *value = upcall_directive(directives, count, key);
    return value && (value->type != PMIX_BOOL || value->data.flag);
}

char *upcall_copy(const void *data, size_t size)
{
    char *copy = memory_new(size + 1, 1);
    if (size > 0)
        memcpy(copy, data, size);
    return copy;
}
