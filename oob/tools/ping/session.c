#include "oob/tools/ping/session.h"

#include <math.h>
#include <poll.h>
#include <signal.h>
#include <time.h>

#include "help/help.h"
#include "oob/tools/command.h"

/* A wait misses a signal that comes just before it, or while it spins. This bounds the delay. */
#define LONGEST_WAIT_MS 100

static volatile sig_atomic_t signals_caught;

static void on_signal(int number)
{
    (void)number;
    signals_caught++;
}

/* True once for each new signal. */
static bool notice_signal(struct session *session)
{
    unsigned before = session->interrupts;

    session->interrupts = (unsigned)signals_caught;
    return session->interrupts != before;
}

double session_now(void)
{
    struct timespec now;

    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

void session_open(struct session *session, const struct ping_options *options)
{
    struct sigaction action = {.sa_handler = on_signal, .sa_flags = SA_RESTART};
    oob_error *error;

    *session = (struct session){.options = options};
    if (oob_open(options->config, &session->endpoint, &error) != OOB_OK)
        command_fail_with(error);
    session->responder.endpoint = session->endpoint;
    session->responder.answers = !options->target;

    sigfillset(&action.sa_mask);
    sigaction(SIGINT, &action, NULL);
    sigaction(SIGTERM, &action, NULL);
}

void session_close(struct session *session)
{
    oob_event *event;

    /* Shutting down ends every loan with an event, which frees the request that an echo held. */
    oob_shutdown(session->endpoint, 0, NULL);
    while ((event = oob_next_event(session->endpoint)))
        if (!responder_take(&session->responder, event))
            oob_event_free(event);
    responder_clear(&session->responder);
    oob_close(session->endpoint);
}

static oob_event *take_queued(struct session *session)
{
    oob_event *event;

    while ((event = oob_next_event(session->endpoint))) {
        if (oob_event_type(event) == OOB_EVENT_NOTICE) {
            help_print(oob_error_text(oob_event_error(event)));
            oob_event_free(event);
        } else if (!responder_take(&session->responder, event)) {
            break;
        }
    }
    return event;
}

static int milliseconds_to_wait(double deadline)
{
    double left = isinf(deadline) ? INFINITY : (deadline - session_now()) * 1e3;

    return left >= LONGEST_WAIT_MS ? LONGEST_WAIT_MS : left > 0 ? (int)ceil(left) : 0;
}

/* oob_wait() sleeps in the endpoint's own poller. An event loop round oob_fd() would cost one more
 * system call for each wake-up, and that would count in every round trip. */
oob_event *session_next(struct session *session, double deadline)
{
    for (int wait_ms = LONGEST_WAIT_MS;;) {
        oob_event *event = take_queued(session);

        if (event || wait_ms == 0 || notice_signal(session))
            return event;

        wait_ms = milliseconds_to_wait(deadline);
        int status = oob_wait(session->endpoint, wait_ms);
        if (status != OOB_OK && status != OOB_TIMED_OUT && status != OOB_AGAIN)
            command_check(status, "oob_wait");
    }
}

bool session_await_input(struct session *session, int descriptor)
{
    struct pollfd ready[] = {{.fd = descriptor, .events = POLLIN},
                             {.fd = oob_fd(session->endpoint), .events = POLLIN}};

    while (!ready[0].revents && !session->interrupts) {
        oob_event *event = session_next(session, 0);

        if (event)
            oob_event_free(event);
        else
            poll(ready, 2, LONGEST_WAIT_MS);
    }
    return !session->interrupts;
}

uint64_t session_counter(const struct session *session, const char *name)
{
    uint64_t value;

    command_check(oob_counter(session->endpoint, name, &value), "oob_counter");
    return value;
}
