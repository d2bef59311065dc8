#include "runtime/util/thread.h"

#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>

#include "help/help.h"
#include "runtime/util/status.h"

void thread_start(void *(*run)(void *), void *context)
{
    sigset_t all;
    sigset_t previous;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &previous);

    pthread_t thread;
    int error = pthread_create(&thread, NULL, run, context);
    if (error) {
        help_show("no-resources", HELP_ARGS("what", "a thread", "cause", strerror(error)));
        exit(STATUS_LAUNCHER);
    }

    pthread_detach(thread);
    pthread_sigmask(SIG_SETMASK, &previous, NULL);
}

void thread_await(int descriptor, short events)
{
    struct pollfd awaited = {.fd = descriptor, .events = events};
    (void)poll(&awaited, 1, -1);
}
