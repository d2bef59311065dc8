#include "runtime/bootstrap/transport.h"

#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <utlist.h>

#include "runtime/hosts/devices.h"
#include "runtime/util/memory.h"

/* Up to here, liboob's copy is cheaper than a loan and its event. */
#define COPY_BYTES_MAX 4096

/* Of an empty message that only asks liboob for an answer. No frame has this tag. */
#define PROBE_TAG UINT32_MAX

/* No handle of liboob's has this bit. */
#define TUNNEL_BIT ((tree_peer)1 << 63)

/* Listed, because oob_close() gives loans back without a word. */
struct loan {
    struct msgbuf *msgbuf;
    struct loan *prev, *next;
};

static void end_loan(struct transport *transport, struct loan *loan)
{
    DL_DELETE(transport->loans, loan);
    msgbuf_release(loan->msgbuf);
    free(loan);
}

static void hear_end(struct transport *transport, const oob_event *event)
{
    bool closed = oob_event_status(event) == OOB_CLOSED;
    const char *cause =
        closed ? "it closed the connection" : oob_error_text(oob_event_error(event));

    if (oob_event_peer(event) == transport->sought)
        transport->events->unreachable(transport->context, cause);
    else
        transport->events->ended(transport->context, oob_event_peer(event),
                                 closed ? LOSS_DIED : LOSS_CUT_OFF, cause);
}

static void hear(struct transport *transport, const oob_event *event)
{
    const struct transport_events *events = transport->events;
    oob_peer peer = oob_event_peer(event);
    int type = oob_event_type(event);

    if (type == OOB_EVENT_SENT) {
        end_loan(transport, oob_event_context(event));
    } else if (type == OOB_EVENT_MESSAGE && oob_event_tag(event) != PROBE_TAG) {
        events->message(transport->context, peer, oob_event_tag(event), oob_event_data(event),
                        oob_event_size(event));
    } else if (type == OOB_EVENT_WRITABLE) {
        events->writable(transport->context);
    } else if (type == OOB_EVENT_DISCONNECTED) {
        hear_end(transport, event);
    } else if (type == OOB_EVENT_NOTICE) {
        events->notice(transport->context, oob_error_topic(oob_event_error(event)),
                       oob_error_text(oob_event_error(event)));
    } else if (type == OOB_EVENT_CONNECTED && peer == transport->sought) {
        /* From here on, the welcome takes as long as the parent's own start does. */
        transport->sought = OOB_PEER_NONE;
        oob_watch(transport->endpoint, peer, OOB_WATCH_SUSPENDED);
        events->reached(transport->context, peer);
    }
}

static void on_lifeline(struct ev_loop *loop, ev_io *watcher, int events)
{
    struct transport *transport = watcher->data;
    char ignored[PIPE_BUF];
    ssize_t size = read(watcher->fd, ignored, sizeof ignored);

    (void)events;
    if (size == 0 || (size < 0 && errno != EINTR && errno != EAGAIN)) {
        ev_io_stop(loop, watcher);
        transport->events->lifeline_ended(transport->context);
    }
}

/* Every event is taken and freed at once: pushing back is the business of the tree's own credit. */
static void on_work(struct ev_loop *loop, ev_io *watcher, int events)
{
    struct transport *transport = watcher->data;
    oob_event *event;

    (void)loop;
    (void)events;
    oob_process(transport->endpoint);
    while ((event = oob_next_event(transport->endpoint))) {
        hear(transport, event);
        oob_event_free(event);
    }
}

static bool configure(oob_config *config, const struct bootstrap_info *info, oob_error **error)
{
    const char *link = json_string_value(json_object_get(info->options, "link"));
    const char *name;
    json_t *value;

    /* The event loop never leaves the endpoint waiting, so a thread would only cost memory. */
    if (oob_config_set(config, "progress", "manual", error) != OOB_OK)
        return false;
    json_object_foreach (info->options, name, value)
        if (oob_config_set(config, name, json_string_value(value), error) != OOB_OK)
            return false;

    if (!json_object_get(info->options, "device") && !getenv("OOB_DEVICE") &&
        !(link && strcasecmp(link, "udp") == 0)) {
        char *devices = devices_nearest_first();
        int status = devices ? oob_config_set(config, "device", devices, error) : OOB_OK;

        free(devices);
        if (status != OOB_OK)
            return false;
    }
    return oob_config_set_key(config, info->key, sizeof info->key, error) == OOB_OK;
}

bool transport_open(struct transport *transport, struct ev_loop *loop,
                    const struct bootstrap_info *info, oob_error **error)
{
    oob_config *config = memory_check(oob_config_new());
    bool open =
        configure(config, info, error) && oob_open(config, &transport->endpoint, error) == OOB_OK;

    oob_config_free(config);
    if (!open)
        return false;

    transport->loop = loop;
    ev_io_init(&transport->work, on_work, oob_fd(transport->endpoint), EV_READ);
    transport->work.data = transport;
    ev_io_start(loop, &transport->work);
    return true;
}

bool transport_reach(struct transport *transport, const struct bootstrap_info *info,
                     oob_error **error)
{
    if (oob_connect(transport->endpoint, info->address, &transport->sought, error) != OOB_OK)
        return false;

    oob_watch(transport->endpoint, transport->sought, info->timeout_ms);
    oob_send(transport->endpoint, transport->sought, PROBE_TAG, NULL, 0, 0);
    ev_io_init(&transport->lifeline, on_lifeline, STDIN_FILENO, EV_READ);
    transport->lifeline.data = transport;
    ev_io_start(transport->loop, &transport->lifeline);
    return true;
}

const char *transport_address(const struct transport *transport)
{
    return oob_address(transport->endpoint);
}

tree_peer transport_connect(struct transport *transport, const char *address)
{
    oob_peer peer = OOB_PEER_NONE;

    oob_connect(transport->endpoint, address, &peer, NULL);
    return peer;
}

void transport_disconnect(struct transport *transport, tree_peer peer)
{
    oob_disconnect(transport->endpoint, peer);
}

void transport_watch(struct transport *transport, tree_peer peer, int timeout_ms)
{
    oob_watch(transport->endpoint, peer, timeout_ms);
}

bool transport_is_tunnel(tree_peer peer)
{
    return peer & TUNNEL_BIT;
}

static int lend(struct transport *transport, tree_peer peer, const struct tree_frame *frame,
                unsigned flags)
{
    struct loan *loan = memory_new(1, sizeof *loan);
    int status = oob_sendv(transport->endpoint, peer, frame->tag, frame->parts, frame->part_count,
                           flags, loan);

    if (status != OOB_OK) {
        free(loan);
        return status;
    }
    loan->msgbuf = msgbuf_share(frame->msgbuf);
    DL_APPEND(transport->loans, loan);
    return status;
}

/* A frame for a connection that has ended counts as sent: the event that says so is on its way. */
bool transport_send(struct transport *transport, tree_peer peer, const struct tree_frame *frame)
{
    unsigned flags = frame->secret ? OOB_ENCRYPT : 0;
    const struct iovec *first = &frame->parts[0];
    int status = frame->part_count == 1 && first->iov_len <= COPY_BYTES_MAX
                     ? oob_send(transport->endpoint, peer, frame->tag, first->iov_base,
                                first->iov_len, flags)
                     : lend(transport, peer, frame, flags);

    if (status == OOB_NO_MEMORY)
        memory_exhausted();

    /* A stream with a hole in it is worse than none. The neighbour sees the end and reports it. */
    if (status != OOB_OK && status != OOB_AGAIN && status != OOB_CLOSED)
        oob_disconnect(transport->endpoint, peer);
    return status != OOB_AGAIN;
}

json_t *transport_counters(const struct transport *transport)
{
    json_t *counters = memory_check(json_object());
    oob_table *table;

    if (oob_list_counters(transport->endpoint, &table) != OOB_OK)
        memory_exhausted();

    for (size_t row = 0; row < oob_table_rows(table); row++) {
        json_t *value = json_integer(strtoll(oob_table_get(table, row, "value"), NULL, 10));

        if (json_object_set_new(counters, oob_table_get(table, row, "name"), value) != 0)
            memory_exhausted();
    }
    oob_table_free(table);
    return counters;
}

void transport_flush(struct transport *transport, int timeout_ms)
{
    oob_shutdown(transport->endpoint, timeout_ms, NULL);
}

void transport_close(struct transport *transport)
{
    if (!transport->endpoint)
        return;

    ev_io_stop(transport->loop, &transport->work);
    ev_io_stop(transport->loop, &transport->lifeline);
    oob_close(transport->endpoint);
    transport->endpoint = NULL;
    while (transport->loans)
        end_loan(transport, transport->loans);
}
