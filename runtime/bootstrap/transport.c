#include "runtime/bootstrap/transport.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <utlist.h>

#include "help/help.h"
#include "runtime/bootstrap/tunnel.h"
#include "runtime/hosts/devices.h"
#include "runtime/util/memory.h"
#include "runtime/util/table.h"

/* Up to here, liboob's copy is cheaper than a loan and its event. */
#define COPY_BYTES_MAX 4096

/* Of an empty message that only asks liboob for an answer. No frame has this tag. */
#define PROBE_TAG UINT32_MAX

/* No handle of liboob's has this bit. */
#define TUNNEL_BIT ((tree_peer)1 << 63)

/* How long liboob has to itself, and then once the other node is known to be awake. */
#define DIRECT_S 2.0
#define UNLIKELY_DIRECT_S 0.1
#define LAST_CHANCE_S 0.5

struct tunnel_peer {
    tree_peer handle;
    struct transport *transport;
    struct tunnel *tunnel;
    int input;
    int output;
    bool used;
    UT_hash_handle hh;
};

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

/* ---- A daemon's search for the node that launched it ---- */

static void enter_stage(struct transport *transport, int stage, double seconds)
{
    transport->search.stage = stage;
    transport->search.timer.repeat = seconds;
    ev_timer_again(transport->loop, &transport->search.timer);
}

/* The peer is not watched: the welcome takes as long as the parent's own start does. */
static void end_search(struct transport *transport, tree_peer peer)
{
    enter_stage(transport, SEARCH_OVER, 0);
    transport->lifeline->used = transport_is_tunnel(peer);
    transport_watch(transport, peer, OOB_WATCH_SUSPENDED);
    transport->events->reached(transport->context, peer);
}

static void fail_search(struct transport *transport, const char *cause)
{
    enter_stage(transport, SEARCH_OVER, 0);
    transport->events->unreachable(transport->context, cause);
}

static void choose_tunnel(struct transport *transport)
{
    struct help_report *notice =
        help_report("ssh-tunnel", HELP_ARGS("host", transport->search.info->host));

    if (!transport->search.failure)
        oob_disconnect(transport->endpoint, transport->search.peer);
    transport->events->notice(transport->context, notice->topic, notice->text);
    help_report_free(notice);
    end_search(transport, transport->lifeline->handle);
}

static void on_search_timer(struct ev_loop *loop, ev_timer *timer, int events)
{
    struct transport *transport = timer->data;

    (void)loop;
    (void)events;
    if (transport->search.stage == SEARCH_DIRECT) {
        tunnel_ping(transport->lifeline->tunnel);
        enter_stage(transport, SEARCH_TUNNEL, transport->search.info->timeout_ms / 1e3);
    } else if (transport->search.stage == SEARCH_LAST_CHANCE) {
        choose_tunnel(transport);
    } else if (transport->search.failure) {
        fail_search(transport, transport->search.failure);
    }
}

static void lose_direct_route(struct transport *transport, const char *cause)
{
    transport->search.failure = memory_copy(cause);
    if (transport->search.stage == SEARCH_DIRECT)
        ev_feed_event(transport->loop, &transport->search.timer, EV_TIMER);
}

static bool is_sought(const struct transport *transport, oob_peer peer)
{
    return transport->search.stage != SEARCH_OVER && peer == transport->search.peer;
}

/* ---- Tunnels ---- */

static void on_tunnel_frame(void *context, uint32_t tag, const void *data, size_t size)
{
    struct tunnel_peer *peer = context;

    peer->used = true;
    peer->transport->events->message(peer->transport->context, peer->handle, tag, data, size);
}

static void on_tunnel_writable(void *context)
{
    const struct transport *transport = ((struct tunnel_peer *)context)->transport;

    transport->events->writable(transport->context);
}

static void on_tunnel_answer(void *context)
{
    struct transport *transport = ((struct tunnel_peer *)context)->transport;

    if (transport->search.stage == SEARCH_TUNNEL)
        enter_stage(transport, SEARCH_LAST_CHANCE, LAST_CHANCE_S);
}

static void on_tunnel_end(void *context, enum loss_reason reason, const char *cause)
{
    const struct tunnel_peer *peer = context;

    if (peer->used)
        peer->transport->events->ended(peer->transport->context, peer->handle, reason, cause);
}

static void on_input_end(void *context)
{
    const struct tunnel_peer *peer = context;

    if (peer == peer->transport->lifeline)
        peer->transport->events->lifeline_ended(peer->transport->context);
}

static struct tunnel_peer *add_tunnel(struct transport *transport, int input, int output)
{
    static const struct tunnel_events events = {on_tunnel_frame, on_tunnel_writable,
                                                on_tunnel_answer, on_tunnel_end, on_input_end};
    struct tunnel_peer *peer = memory_new(1, sizeof *peer);

    *peer =
        (struct tunnel_peer){.handle = TUNNEL_BIT | ++transport->last_tunnel,
                             .transport = transport,
                             .tunnel = tunnel_new(transport->loop, input, output, &events, peer),
                             .input = input,
                             .output = output};
    HASH_ADD(hh, transport->tunnels, handle, sizeof peer->handle, peer);
    return peer;
}

static struct tunnel_peer *find_tunnel(const struct transport *transport, tree_peer handle)
{
    struct tunnel_peer *peer;

    HASH_FIND(hh, transport->tunnels, &handle, sizeof handle, peer);
    return peer;
}

static void free_tunnel(struct tunnel_peer *peer)
{
    tunnel_free(peer->tunnel);
    if (peer != peer->transport->lifeline) {
        close(peer->input);
        close(peer->output);
    }
    free(peer);
}

static void disconnect_tunnel(struct transport *transport, struct tunnel_peer *peer)
{
    if (peer == transport->lifeline) {
        tunnel_hang_up(peer->tunnel);
    } else {
        HASH_DEL(transport->tunnels, peer);
        free_tunnel(peer);
    }
}

tree_peer transport_offer_tunnel(struct transport *transport, int input, int output)
{
    return add_tunnel(transport, input, output)->handle;
}

void transport_withdraw_tunnel(struct transport *transport, tree_peer peer)
{
    struct tunnel_peer *tunnel = find_tunnel(transport, peer);

    if (tunnel && !tunnel->used)
        disconnect_tunnel(transport, tunnel);
}

/* ---- The endpoint ---- */

static void hear_end(struct transport *transport, const oob_event *event)
{
    bool closed = oob_event_status(event) == OOB_CLOSED;
    const char *cause =
        closed ? "it closed the connection" : oob_error_text(oob_event_error(event));

    if (!is_sought(transport, oob_event_peer(event)))
        transport->events->ended(transport->context, oob_event_peer(event),
                                 closed ? LOSS_DIED : LOSS_CUT_OFF, cause);
    else if (transport->search.info->may_tunnel && !closed)
        lose_direct_route(transport, cause);
    else
        fail_search(transport, cause);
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
    } else if (type == OOB_EVENT_CONNECTED && is_sought(transport, peer)) {
        end_search(transport, peer);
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

bool transport_join(struct transport *transport, struct ev_loop *loop,
                    const struct bootstrap_info *info)
{
    oob_error *error = NULL;
    bool open = transport_open(transport, loop, info, &error);

    if (open)
        oob_connect(transport->endpoint, info->address, &transport->search.peer, &error);
    if (!open || (error && !info->may_tunnel)) {
        note_write(&(struct note){info->host, oob_error_text(error),
                                  open ? LOSS_UNREACHABLE : LOSS_NO_LINK});
        oob_error_free(error);
        return false;
    }

    transport->lifeline = add_tunnel(transport, STDIN_FILENO, STDOUT_FILENO);
    transport->search.info = info;
    ev_init(&transport->search.timer, on_search_timer);
    transport->search.timer.data = transport;
    ev_now_update(loop);

    double direct_s = info->tunnel_likely ? UNLIKELY_DIRECT_S : DIRECT_S;

    enter_stage(transport, SEARCH_DIRECT, info->may_tunnel ? direct_s : 0);

    if (error) {
        lose_direct_route(transport, oob_error_text(error));
        oob_error_free(error);
    } else {
        oob_watch(transport->endpoint, transport->search.peer, info->timeout_ms);
        oob_send(transport->endpoint, transport->search.peer, PROBE_TAG, NULL, 0, 0);
    }
    return true;
}

/* ---- Either kind of peer ---- */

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
    struct tunnel_peer *tunnel = find_tunnel(transport, peer);

    if (tunnel)
        disconnect_tunnel(transport, tunnel);
    else
        oob_disconnect(transport->endpoint, peer);
}

void transport_watch(struct transport *transport, tree_peer peer, int timeout_ms)
{
    const struct tunnel_peer *tunnel = find_tunnel(transport, peer);

    if (tunnel)
        tunnel_watch(tunnel->tunnel, timeout_ms);
    else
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
    if (transport_is_tunnel(peer)) {
        const struct tunnel_peer *tunnel = find_tunnel(transport, peer);

        return !tunnel || tunnel_send(tunnel->tunnel, frame->tag, frame->parts, frame->part_count);
    }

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
    if (transport->lifeline)
        tunnel_flush(transport->lifeline->tunnel, timeout_ms);
    oob_shutdown(transport->endpoint, timeout_ms, NULL);
}

void transport_close(struct transport *transport)
{
    if (!transport->endpoint)
        return;

    ev_io_stop(transport->loop, &transport->work);
    ev_timer_stop(transport->loop, &transport->search.timer);
    TABLE_CLEAR(transport->tunnels, free_tunnel);
    free(transport->search.failure);
    oob_close(transport->endpoint);
    transport->endpoint = NULL;
    while (transport->loans)
        end_loan(transport, transport->loans);
}
