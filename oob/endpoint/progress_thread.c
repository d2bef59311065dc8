#include "oob/endpoint/progress_thread.h"

#include <signal.h>

#include "oob/endpoint/progress.h"

/* With busy_poll no descriptor announces packets, and spinning would take the program's core. */
#define BUSY_POLL_PAUSE_MS 1

/* Returns whether packets came. */
static bool take_turn(oob_endpoint *endpoint)
{
    uint64_t received = endpoint->input.packets_received;

    progress_enter(endpoint);
    progress_turn(endpoint);
    progress_leave(endpoint);
    return endpoint->input.packets_received != received;
}

static void *run(void *argument)
{
    oob_endpoint *endpoint = argument;
    const struct standby *standby = endpoint->wakeup.standby;
    bool spins = endpoint->settings.link.busy_poll;

    pthread_setname_np(pthread_self(), "oob-progress");
    lock_take(endpoint->lock);
    while (!endpoint->thread.must_stop) {
        bool is_needed = endpoint->turn.waiters == 0 && poller_now() >= standby->ends_at;
        bool watches = is_needed && !spins;

        endpoint->wakeup.thread_watches = watches;
        bool was_busy = is_needed && take_turn(endpoint);
        int timeout_ms = !is_needed || watches ? -1 : was_busy ? 0 : BUSY_POLL_PAUSE_MS;

        lock_release(endpoint->lock);
        standby_sleep(standby, watches, timeout_ms);
        lock_take(endpoint->lock);
        lock_yield(endpoint->lock);
    }
    lock_release(endpoint->lock);
    return NULL;
}

int progress_thread_start(oob_endpoint *endpoint)
{
    sigset_t every_signal;
    sigset_t saved;
    int failure = standby_open(&endpoint->wakeup.standby, poller_fd(endpoint->wakeup.poller));

    if (failure)
        return failure;
    standby_renew(endpoint->wakeup.standby, poller_now());

    sigfillset(&every_signal);
    pthread_sigmask(SIG_SETMASK, &every_signal, &saved);
    failure = pthread_create(&endpoint->thread.id, NULL, run, endpoint);
    pthread_sigmask(SIG_SETMASK, &saved, NULL);
    endpoint->thread.runs = !failure;
    return failure;
}

void progress_thread_stop(oob_endpoint *endpoint)
{
    if (!endpoint->thread.runs)
        return;

    lock_take(endpoint->lock);
    endpoint->thread.must_stop = true;
    standby_end_at(endpoint->wakeup.standby, poller_now());
    lock_release(endpoint->lock);
    pthread_join(endpoint->thread.id, NULL);
}
