/* A job's messages between its root and its hosts: sending, broadcast, gather and credit.
 *
 * Job code sees the overlay only through this, whichever process it runs in. Sends never block and
 * never fail. What cannot leave yet, as to a daemon that is still starting, is queued; what is
 * meant for a lost host is dropped. Handlers may send, but a message to the sender's own end may be
 * delivered before the send returns. */
#ifndef RUNTIME_OVERLAY_CHANNEL_H
#define RUNTIME_OVERLAY_CHANNEL_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include <jansson.h>

#include "runtime/util/span.h"

struct channel;

/* Hosts are named by their number in the job, from 0. There are two other addresses. */
#define CHANNEL_ROOT (-1)
#define CHANNEL_ALL (-2) /* from the root: every host */

#define MESSAGE_DATA_MAX ((size_t)1 << 30) /* bytes in a message's raw part, gathered ones too */

/* Messages between two ends keep their order within a lane. No lane waits for another, and none
 * overtakes an earlier LANE_CONTROL message. All but that lane move in bounded pieces under credit.
 */
enum lane {
    LANE_CONTROL, /* the job, signals, status */
    LANE_WIREUP,  /* fences and other key-value data */
    LANE_OUTPUT,
    LANE_ERRORS,
    LANE_INPUT,
    LANE_FILES,
    LANES
};

struct message {
    const char *kind; /* picks the handler; under 256 bytes; "tree." is taken */
    enum lane lane;
    json_t *head;     /* an object. May be NULL when sending, never in a handler. */
    const void *data; /* any bytes, with no alignment */
    size_t size;

    /* Set for handlers. */
    int source;       /* the end that sent it */
    uint32_t parts;   /* of a gather: how many hosts gave one */
    uint64_t dropped; /* of a gather that was too large: its bytes; otherwise 0 */
};

/* The message lives until the handler returns; json_incref() keeps its head. Return false if it is
 * malformed: the neighbour that it came through is then given up as lost. */
typedef bool message_handler(void *context, const struct message *message);

/* `kind` must outlive the channel. A NULL handler removes the one that was set. */
void channel_handle(struct channel *channel, const char *kind, message_handler *handler,
                    void *context);

/* Takes the kinds that have no handler of their own, which are otherwise dropped. */
void channel_handle_rest(struct channel *channel, message_handler *handler, void *context);

/* Sends to a host, CHANNEL_ROOT or CHANNEL_ALL. Copies the data and takes the head's reference:
 *
 *     channel_send(channel, CHANNEL_ALL, &(struct message){
 *         .kind = "signal", .head = json_pack("{si}", "number", SIGTERM)}); */
void channel_send(struct channel *channel, int target, const struct message *message);

/* As channel_send(), perhaps without the copy: the data must stay as it is until the overlay is
 * freed. */
void channel_lend(struct channel *channel, int target, const struct message *message);

/* ---- Pushing back ---- */

/* A source of bulk data stops reading while its lane has no room towards `target`, and goes on when
 * `room` is called. A lane has one such callback, which may also come when nobody waits. */
bool channel_has_room(const struct channel *channel, int target, enum lane lane);
void channel_on_room(struct channel *channel, enum lane lane, void (*room)(void *), void *context);

/* While a sink holds its lane, senders get no new credit on it. What they have credit for still
 * arrives: about a megabyte from each neighbour, or the one message under way if that is larger. */
void channel_hold(struct channel *channel, enum lane lane, bool held);

/* ---- Gathering ---- */

/* Gives this host's part of the gather named by the message's kind and `id`, a text that is used
 * once. The root's handler for the kind gets the whole, after all that the hosts sent it on that
 * lane before: one of the heads, and the data joined end to end. Lost hosts are not waited for. If
 * the data pass MESSAGE_DATA_MAX, they are all dropped, and the handler gets only their size.
 *
 * `members` are the hosts that take part, in rising order and the same on each; NULL for all. */
void channel_gather(struct channel *channel, const char *id, const struct span *members,
                    size_t member_count, const struct message *message);

/* For a gather that a silent host holds up. The root sends the first kind to the hosts, with the
 * gather's "kind" and "id" in its head. Each answers with the second: that "id", whether it has
 * "given" its part, and the part's data. The gather itself goes on. */
#define CHANNEL_RECALL "tree.recall"
#define CHANNEL_RECALLED "tree.recalled"

/* ---- Where this end stands ---- */

int channel_self(const struct channel *channel);
const char *channel_name(const struct channel *channel); /* this host's, as the user wrote it */
int channel_host_count(const struct channel *channel);

/* Frees a channel that its owner opened, at any moment, even from one of its handlers. Nothing is
 * called for it afterwards. */
void channel_close(struct channel *channel);

#endif
