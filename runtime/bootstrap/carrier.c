#include "runtime/bootstrap/carrier.h"

#include <stdlib.h>
#include <string.h>

#include <utlist.h>

#include "runtime/hosts/devices.h"
#include "runtime/util/memory.h"

/* Up to here, liboob's copy is cheaper than a loan and its event. */
#define COPY_BYTES_MAX 4096

/* Listed, because oob_close() gives loans back without a word. */
struct loan {
    struct parcel *parcel;
    struct loan *prev, *next;
};

static void end_loan(struct carrier *carrier, struct loan *loan)
{
    DL_DELETE(carrier->loans, loan);
    parcel_release(loan->parcel);
    free(loan);
}

/* Every event is taken and freed at once: pushing back is the business of the tree's own credit. */
static void on_work(struct ev_loop *loop, ev_io *watcher, int events)
{
    struct carrier *carrier = watcher->data;
    oob_event *event;

    (void)loop;
    (void)events;
    oob_process(carrier->endpoint);
    while ((event = oob_next_event(carrier->endpoint))) {
        if (oob_event_type(event) == OOB_EVENT_SENT)
            end_loan(carrier, oob_event_context(event));
        else
            carrier->heard(carrier->context, event);
        oob_event_free(event);
    }
}

static bool configure(oob_config *config, const struct ticket *ticket, oob_error **error)
{
    const char *link = json_string_value(json_object_get(ticket->options, "link"));
    const char *name;
    json_t *value;

    json_object_foreach (ticket->options, name, value)
        if (oob_config_set(config, name, json_string_value(value), error) != OOB_OK)
            return false;

    if (!json_object_get(ticket->options, "device") && !getenv("OOB_DEVICE") &&
        !(link && strcasecmp(link, "udp") == 0)) {
        char *devices = devices_nearest_first();
        int status = devices ? oob_config_set(config, "device", devices, error) : OOB_OK;

        free(devices);
        if (status != OOB_OK)
            return false;
    }
    return oob_config_set_key(config, ticket->key, sizeof ticket->key, error) == OOB_OK;
}

bool carrier_open(struct carrier *carrier, struct ev_loop *loop, const struct ticket *ticket,
                  oob_error **error)
{
    oob_config *config = memory_check(oob_config_new());
    bool open =
        configure(config, ticket, error) && oob_open(config, &carrier->endpoint, error) == OOB_OK;

    oob_config_free(config);
    if (!open)
        return false;

    carrier->loop = loop;
    ev_io_init(&carrier->work, on_work, oob_fd(carrier->endpoint), EV_READ);
    carrier->work.data = carrier;
    ev_io_start(loop, &carrier->work);
    return true;
}

static int lend(struct carrier *carrier, tree_peer peer, const struct tree_frame *frame,
                unsigned flags)
{
    struct loan *loan = memory_new(1, sizeof *loan);
    int status = oob_sendv(carrier->endpoint, peer, frame->tag, frame->parts, frame->part_count,
                           flags, loan);

    if (status != OOB_OK) {
        free(loan);
        return status;
    }
    loan->parcel = parcel_share(frame->parcel);
    DL_APPEND(carrier->loans, loan);
    return status;
}

/* A frame for a connection that has ended counts as sent: the event that says so is on its way. */
bool carrier_send(struct carrier *carrier, tree_peer peer, const struct tree_frame *frame)
{
    unsigned flags = frame->secret ? OOB_ENCRYPT : 0;
    const struct iovec *first = &frame->parts[0];
    int status =
        frame->part_count == 1 && first->iov_len <= COPY_BYTES_MAX
            ? oob_send(carrier->endpoint, peer, frame->tag, first->iov_base, first->iov_len, flags)
            : lend(carrier, peer, frame, flags);

    if (status == OOB_NO_MEMORY)
        memory_exhausted();

    /* A stream with a hole in it is worse than none. The neighbour sees the end and reports it. */
    if (status != OOB_OK && status != OOB_AGAIN && status != OOB_CLOSED)
        oob_disconnect(carrier->endpoint, peer);
    return status != OOB_AGAIN;
}

json_t *carrier_counters(const struct carrier *carrier)
{
    json_t *counters = memory_check(json_object());
    oob_table *table;

    if (oob_list_counters(carrier->endpoint, &table) != OOB_OK)
        memory_exhausted();

    for (size_t row = 0; row < oob_table_rows(table); row++) {
        json_t *value = json_integer(strtoll(oob_table_get(table, row, "value"), NULL, 10));

        if (json_object_set_new(counters, oob_table_get(table, row, "name"), value) != 0)
            memory_exhausted();
    }
    oob_table_free(table);
    return counters;
}

void carrier_close(struct carrier *carrier)
{
    if (!carrier->endpoint)
        return;

    ev_io_stop(carrier->loop, &carrier->work);
    oob_close(carrier->endpoint);
    carrier->endpoint = NULL;
    while (carrier->loans)
        end_loan(carrier, carrier->loans);
}
