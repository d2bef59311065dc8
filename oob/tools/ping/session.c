#include "oob/tools/ping/session.h"

#include <math.h>
#include <signal.h>
#include <time.h>

#include "help/help.h"
#include "oob/tools/command.h"

/* With --poll, how long to spin between looks at signals and other descriptors. */
#define SPIN_MS 5

double session_now(void)
{
    struct timespec now;

    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

static void on_work(struct ev_loop *loop, ev_io *watcher, int events)
{
    const struct session *session = ev_userdata(loop);

    (void)watcher, (void)events;
    command_check(oob_process(session->endpoint), "oob_process");
}

static void on_alarm(struct ev_loop *loop, ev_timer *watcher, int events)
{
    struct session *session = ev_userdata(loop);

    (void)watcher, (void)events;
    session->alarm_at = INFINITY;
}

static void on_signal(struct ev_loop *loop, ev_signal *watcher, int events)
{
    struct session *session = ev_userdata(loop);

    (void)watcher, (void)events;
    session->interrupts++;
    session->woken = true;
}

static void on_input(struct ev_loop *loop, ev_io *watcher, int events)
{
    struct session *session = ev_userdata(loop);

    (void)events;
    ev_io_stop(loop, watcher);
    session->woken = true;
}

void session_open(struct session *session, const struct ping_options *options)
{
    oob_error *error;

    *session = (struct session){.options = options, .alarm_at = INFINITY};
    if (oob_open(options->config, &session->endpoint, &error) != OOB_OK)
        command_fail_with(error);
    session->responder.endpoint = session->endpoint;

    session->loop = command_need(ev_loop_new(EVFLAG_NOENV));
    ev_set_userdata(session->loop, session);
    ev_init(&session->alarm, on_alarm);
    ev_io_init(&session->work, on_work, oob_fd(session->endpoint), EV_READ);
    if (!options->poll)
        ev_io_start(session->loop, &session->work);

    ev_signal_init(&session->signals[0], on_signal, SIGINT);
    ev_signal_init(&session->signals[1], on_signal, SIGTERM);
    ev_signal_start(session->loop, &session->signals[0]);
    ev_signal_start(session->loop, &session->signals[1]);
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

    ev_signal_stop(session->loop, &session->signals[0]);
    ev_signal_stop(session->loop, &session->signals[1]);
    ev_loop_destroy(session->loop);
    oob_close(session->endpoint);
}

static void spin(struct session *session, double now, double deadline)
{
    int status = deadline - now < SPIN_MS / 1e3 ? oob_process(session->endpoint)
                                                : oob_wait(session->endpoint, SPIN_MS);

    if (status != OOB_TIMED_OUT && status != OOB_AGAIN)
        command_check(status, "oob_wait");
    if (now - session->loop_ran_at >= SPIN_MS / 1e3) {
        ev_run(session->loop, EVRUN_NOWAIT);
        session->loop_ran_at = now;
    }
}

static void sleep_once(struct session *session, double now, double deadline)
{
    /* An alarm that is due earlier stays: waking for nothing is cheaper than moving it. */
    if (deadline > now && deadline < session->alarm_at) {
        ev_timer_stop(session->loop, &session->alarm);
        ev_now_update(session->loop);
        ev_timer_set(&session->alarm, deadline - now, 0);
        ev_timer_start(session->loop, &session->alarm);
        session->alarm_at = deadline;
    }
    ev_run(session->loop, deadline > now ? EVRUN_ONCE : EVRUN_NOWAIT);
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

oob_event *session_next(struct session *session, double deadline)
{
    for (bool expired = false;;) {
        oob_event *event = take_queued(session);

        if (event)
            return event;
        if (expired || session->woken) {
            session->woken = false;
            return NULL;
        }

        double now = session_now();
        expired = now >= deadline;
        if (session->options->poll)
            spin(session, now, deadline);
        else
            sleep_once(session, now, deadline);
    }
}

bool session_await_input(struct session *session, int descriptor)
{
    ev_io input;

    ev_io_init(&input, on_input, descriptor, EV_READ);
    ev_io_start(session->loop, &input);
    while (ev_is_active(&input) && !session->interrupts)
        oob_event_free(session_next(session, INFINITY));
    ev_io_stop(session->loop, &input);
    return !session->interrupts;
}

uint64_t session_counter(const struct session *session, const char *name)
{
    uint64_t value;

    command_check(oob_counter(session->endpoint, name, &value), "oob_counter");
    return value;
}
