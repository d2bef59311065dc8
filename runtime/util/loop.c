#include "runtime/util/loop.h"

#include <errno.h>
#include <fcntl.h>
#include <malloc.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "help/help.h"
#include "runtime/util/status.h"

/* Bulk data passes through blocks that malloc() would otherwise map and unmap one by one. */
#define HEAP_BLOCK_BYTES_MAX (4 << 20)
#define HEAP_SPARE_BYTES_MAX (16 << 20)

/* Left closed, they would be taken by our own sockets. Writing to them still fails. */
static void fill_standard_descriptors(void)
{
    for (int descriptor = 0; descriptor <= STDERR_FILENO; descriptor++) {
        if (fcntl(descriptor, F_GETFD) < 0)
            (void)open("/dev/null", O_RDONLY); // NOLINT(android-cloexec-open)
    }
}

struct ev_loop *loop_open(void)
{
    fill_standard_descriptors();
    (void)signal(SIGPIPE, SIG_IGN);
    (void)signal(SIGXFSZ, SIG_IGN);
    mallopt(M_MMAP_THRESHOLD, HEAP_BLOCK_BYTES_MAX);
    mallopt(M_TRIM_THRESHOLD, HEAP_SPARE_BYTES_MAX);

    struct ev_loop *loop = ev_default_loop(EVBACKEND_EPOLL | EVFLAG_NOENV);
    if (!loop) {
        help_show("no-resources", HELP_ARGS("what", "an event loop", "cause", strerror(errno)));
        exit(STATUS_LAUNCHER);
    }
    return loop;
}

void loop_unblock_signals(void)
{
    sigset_t none;
    sigemptyset(&none);
    pthread_sigmask(SIG_SETMASK, &none, NULL);
}

/* Present in a build with the leak sanitizer, which otherwise runs among the exit handlers. */
__attribute__((weak)) void __lsan_do_leak_check(void); // NOLINT(*-reserved-identifier,cert-dcl*)

void loop_exit(int status)
{
    if (__lsan_do_leak_check)
        __lsan_do_leak_check();
    _exit(status);
}
