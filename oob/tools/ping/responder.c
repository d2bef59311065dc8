#include "oob/tools/ping/responder.h"

#include <endian.h>
#include <stdlib.h>

#include <uthash.h>
#include <utlist.h>

#include "oob/tools/command.h"
#include "oob/tools/payload.h"
#include "oob/tools/ping/protocol.h"

struct stream {
    oob_peer peer;
    uint64_t intact;
    uint64_t damaged;
    UT_hash_handle hh;
};

struct request {
    oob_event *event;
    struct request *next;
};

static struct stream *find_stream(const struct responder *responder, oob_peer peer)
{
    struct stream *stream;

    HASH_FIND(hh, responder->streams, &peer, sizeof peer, stream);
    return stream;
}

__attribute__((noinline)) static struct stream *need_stream(struct responder *responder,
                                                            oob_peer peer)
{
    struct stream *stream = find_stream(responder, peer);

    if (!stream) {
        stream = command_need(calloc(1, sizeof *stream));
        stream->peer = peer;
        HASH_ADD(hh, responder->streams, peer, sizeof stream->peer, stream);
        command_need(stream->hh.tbl);
    }
    return stream;
}

static void count_streamed(struct responder *responder, const oob_event *event, uint32_t sequence)
{
    oob_peer peer = oob_event_peer(event);
    struct stream *stream = responder->streams;

    /* There is nearly always one sender, and hashing would show at small sizes. */
    if (!stream || stream->peer != peer)
        stream = need_stream(responder, peer);

    if (sequence == ((stream->intact + stream->damaged) & TAG_SEQUENCE) &&
        payload_is_intact(oob_event_data(event), oob_event_size(event), sequence))
        stream->intact++;
    else
        stream->damaged++;
}

static void forget_stream(struct responder *responder, oob_peer peer)
{
    struct stream *stream = find_stream(responder, peer);

    if (stream)
        HASH_DEL(responder->streams, stream);
    free(stream);
}

static int send_tally(const struct responder *responder, oob_peer peer, uint32_t tag)
{
    const struct stream *stream = find_stream(responder, peer);
    uint64_t retransmits;

    command_check(oob_counter(responder->endpoint, "retransmits", &retransmits), "oob_counter");
    const struct tally tally = {
        .streamed = htobe64(stream ? stream->intact : 0),
        .damaged = htobe64(stream ? stream->damaged : 0),
        .retransmits = htobe64(retransmits),
    };
    return oob_send(responder->endpoint, peer, tag, &tally, sizeof tally, 0);
}

static void answer(struct responder *responder, oob_event *event)
{
    oob_peer peer = oob_event_peer(event);
    uint32_t rest = oob_event_tag(event) & ~TAG_KIND;
    size_t size = oob_event_size(event);
    bool is_echo = (oob_event_tag(event) & TAG_KIND) == TAG_ECHO;
    int status = is_echo ? send_payload(responder->endpoint, peer, TAG_ECHO_REPLY | rest,
                                        oob_event_data(event), size, event)
                         : send_tally(responder, peer, TAG_TALLY_REPLY | rest);

    if (status == OOB_AGAIN) {
        struct request *request = command_need(malloc(sizeof *request));

        request->event = event;
        LL_APPEND(responder->waiting, request);
        return;
    }

    /* The asker must not wait for an answer that will never come. */
    if (status != OOB_OK) {
        oob_disconnect(responder->endpoint, peer);
        forget_stream(responder, peer);
    }

    bool is_lent = status == OOB_OK && is_echo && size > PAYLOAD_COPY_MAX_BYTES;
    if (!is_lent)
        oob_event_free(event);
}

static void answer_waiting(struct responder *responder)
{
    struct request *waiting = responder->waiting;
    struct request *request;
    struct request *next;

    responder->waiting = NULL;
    LL_FOREACH_SAFE (waiting, request, next) {
        answer(responder, request->event);
        free(request);
    }
}

static bool take_message(struct responder *responder, oob_event *event)
{
    uint32_t tag = oob_event_tag(event);

    switch (tag & TAG_KIND) {
    case TAG_STREAM:
        count_streamed(responder, event, tag & TAG_SEQUENCE);
        oob_event_free(event);
        return true;
    case TAG_ECHO:
    case TAG_TALLY:
        answer(responder, event);
        return true;
    default:
        return false;
    }
}

bool responder_take(struct responder *responder, oob_event *event)
{
    switch (oob_event_type(event)) {
    case OOB_EVENT_MESSAGE:
        return responder->answers && take_message(responder, event);
    case OOB_EVENT_SENT:
        /* An echo's context is the request whose bytes it borrowed; other sends have none. */
        oob_event_free(oob_event_context(event));
        oob_event_free(event);
        return true;
    case OOB_EVENT_WRITABLE:
        answer_waiting(responder);
        return false;
    case OOB_EVENT_DISCONNECTED:
        forget_stream(responder, oob_event_peer(event));
        return false;
    default:
        return false;
    }
}

void responder_clear(struct responder *responder)
{
    struct request *request;
    struct request *next;

    LL_FOREACH_SAFE (responder->waiting, request, next) {
        oob_event_free(request->event);
        free(request);
    }
    responder->waiting = NULL;

    struct stream *stream = responder->streams;
    HASH_CLEAR(hh, responder->streams);
    while (stream) {
        struct stream *following = stream->hh.next;

        free(stream);
        stream = following;
    }
}
