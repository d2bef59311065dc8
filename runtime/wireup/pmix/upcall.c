#include "runtime/wireup/pmix/upcall.h"

#include <pthread.h>
#include <string.h>

#include <utlist.h>

#include "runtime/util/memory.h"

static struct {
    struct ev_loop *loop;
    struct pmix_service *service;
    ev_async wakeup;
    pthread_mutex_t lock;
    struct upcall *queue;
} inbox = {.lock = PTHREAD_MUTEX_INITIALIZER};

void upcall_post(struct upcall *upcall)
{
    upcall->service = inbox.service;
    pthread_mutex_lock(&inbox.lock);
    DL_APPEND(inbox.queue, upcall);
    pthread_mutex_unlock(&inbox.lock);
    ev_async_send(inbox.loop, &inbox.wakeup);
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

void upcalls_open(struct ev_loop *loop, struct pmix_service *service)
{
    inbox.service = service;
    inbox.loop = loop;
    ev_async_init(&inbox.wakeup, on_wakeup);
    ev_async_start(loop, &inbox.wakeup);
}

void upcalls_close(void)
{
    ev_async_stop(inbox.loop, &inbox.wakeup);
    for (struct upcall *upcall = take(); upcall; upcall = take())
        upcall->discard(upcall);
}

void *upcall_copy(const void *data, size_t size)
{
    char *copy = memory_new(size + 1, 1);
    if (size > 0)
        memcpy(copy, data, size);
    return copy;
}
