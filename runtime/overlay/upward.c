/* Gets each host's messages to the root once and in order, whichever relays die on the way.
 *
 * A host numbers its messages on each lane and keeps them until the root acknowledges them. When a
 * path changes, the root begins a new epoch of the channel. It then drops what the hosts on that
 * path sent in older ones, since there may be gaps before it, and they send all that they keep
 * again. The root's own children have no relay to lose, and keep nothing. */
#include <utlist.h>

#include "runtime/overlay/state.h"

/* Short exchanges end before this much has come, and so are never acknowledged. */
#define ACK_BYTES ((size_t)512 << 10)

/* ---- On a daemon ---- */

void upward_send(struct tree_channel *channel, enum lane lane, struct msgbuf *msgbuf)
{
    uint64_t sequence = ++channel->sent[lane];

    msgbuf_stamp(msgbuf, channel->epoch, sequence);
    if (channel->tree->relayed)
        history_add(&channel->histories[lane],
                    (struct history_entry){.msgbuf = msgbuf, .sequence = sequence});
    port_send(channel->up, lane, msgbuf);
}

bool upward_hear_ack(struct tree_channel *channel, const struct message *message)
{
    json_int_t sequence;
    int lane;

    if (json_unpack(message->head, "{si sI}", "lane", &lane, "sequence", &sequence) != 0 ||
        lane < 0 || lane >= LANES)
        return false;

    history_trim(&channel->histories[lane], (uint64_t)sequence);
    return true;
}

/* The control lane is first, so that nothing overtakes it this time either. */
static void send_again(struct tree_channel *channel)
{
    struct history_entry *entry;

    for (enum lane lane = LANE_CONTROL; lane < LANES; lane++) {
        DL_FOREACH (channel->histories[lane].entries, entry) {
            struct msgbuf *copy = msgbuf_copy(entry->msgbuf);

            msgbuf_stamp(copy, channel->epoch, entry->sequence);
            port_send(channel->up, lane, copy);
            msgbuf_release(copy);
        }
    }
}

/* A daemon that joined late has its epoch from its welcome, and hears of older ones afterwards. */
bool upward_hear_restart(struct tree_channel *channel, const struct message *message)
{
    json_int_t epoch;
    int first;
    int last;

    if (json_unpack(message->head, "{sI si si}", "epoch", &epoch, "first", &first, "last", &last))
        return false;
    if (epoch <= channel->epoch)
        return true;

    channel->epoch = (uint32_t)epoch;
    if (channel->tree->self >= first && channel->tree->self <= last)
        send_again(channel);
    gather_restart(channel);
    return true;
}

/* ---- On the root ---- */

bool upward_accept(struct tree_channel *channel, enum lane lane, struct envelope envelope,
                   size_t size)
{
    struct source *source = &channel->sources[envelope.source];

    if (envelope.epoch < source->epoch || envelope.sequence != source->received[lane] + 1)
        return false;

    source->received[lane]++;
    source->unacknowledged_bytes[lane] += size + MSGBUF_OVERHEAD_BYTES;
    if (source->unacknowledged_bytes[lane] < ACK_BYTES)
        return true;

    source->unacknowledged_bytes[lane] = 0;
    if (tree_first_parent(channel->tree, hostmap_host(&channel->map, envelope.source)) !=
        CHANNEL_ROOT)
        channels_tell(
            channel, envelope.source, "tree.ack",
            json_pack("{si sI}", "lane", lane, "sequence", (json_int_t)envelope.sequence));
    return true;
}

static void restart(struct tree_channel *channel, struct span hosts)
{
    channel->epoch++;
    for (size_t index = 0; index < channel->map.run_count; index++) {
        const struct hostmap_run *run = &channel->map.runs[index];
        struct span touched = span_overlap(run->hosts, hosts);

        for (int host = touched.first; span_holds(touched, host); host++)
            channel->sources[run->number + host - run->hosts.first].epoch = channel->epoch;
    }

    gather_restart(channel);
    channels_tell(channel, CHANNEL_ALL, "tree.restart",
                  json_pack("{sI si si}", "epoch", (json_int_t)channel->epoch, "first", hosts.first,
                            "last", hosts.first + hosts.count - 1));
}

void upward_restart(struct tree *tree, struct span hosts)
{
    for (struct tree_channel *channel = tree->channels; channel; channel = channel->hh.next)
        if (channel->announced && hostmap_overlaps(&channel->map, hosts))
            restart(channel, hosts);
}
