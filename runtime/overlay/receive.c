/* What becomes of a frame that arrives: it is checked, and its message passed on or delivered. */
#include "runtime/overlay/state.h"

/* A whole message that came from a neighbour. */
struct arrival {
    struct child *from; /* NULL for the parent */
    enum lane lane;
    const void *bytes;
    size_t size;
    struct parcel *parcel; /* holds the same bytes, or is NULL */
    struct letter letter;
};

bool tree_tag_is_output(uint32_t tag)
{
    return (tag & EDGE_TAG_LANE) == LANE_OUTPUT || (tag & EDGE_TAG_LANE) == LANE_ERRORS;
}

static bool open_letter(const struct letter *letter, enum lane lane, struct message *message)
{
    *message = (struct message){
        .kind = letter->kind,
        .lane = lane,
        .head = letter_head(letter),
        .data = letter->data,
        .size = letter->data_size,
        .source = letter->envelope.source,
    };
    return message->head != NULL;
}

/* Whether a message could have come this way. Handlers rely on it for `source`. */
static bool is_plausible(const struct tree *tree, const struct child *from, struct envelope sent)
{
    struct span nodes = {CHANNEL_ROOT, tree->host_count + 1};

    if (from) {
        if (!span_holds(from->hosts, sent.source))
            return false;
        return sent.target == TARGET_NEIGHBOUR || sent.target == TARGET_GATHER ||
               (span_holds(nodes, sent.target) && !span_holds(from->hosts, sent.target));
    }

    struct span subtree = {tree->self, tree->below.count + 1};

    return span_holds(nodes, sent.source) && !span_holds(subtree, sent.source) &&
           (sent.target == CHANNEL_ALL || span_holds(subtree, sent.target));
}

static void pass_on(struct tree *tree, struct arrival *arrival)
{
    if (!arrival->parcel) {
        arrival->parcel = parcel_new();
        parcel_append(arrival->parcel, arrival->bytes, arrival->size);
    }
    tree_route(tree, arrival->letter.envelope.target, arrival->lane, arrival->parcel);
}

static bool dispatch(struct tree *tree, struct arrival *arrival)
{
    if (!letter_parse(&arrival->letter, arrival->bytes, arrival->size))
        return false;

    struct envelope envelope = arrival->letter.envelope;

    if (envelope.job != ONLY_JOB || !is_plausible(tree, arrival->from, envelope))
        return false;
    if (envelope.target >= CHANNEL_ROOT && envelope.target != tree->self) {
        pass_on(tree, arrival);
        return true;
    }

    struct message message;
    bool sound;

    if (!open_letter(&arrival->letter, arrival->lane, &message))
        return false;
    if (envelope.target == CHANNEL_ALL && tree->child_count > 0)
        pass_on(tree, arrival);

    if (envelope.target == TARGET_NEIGHBOUR)
        sound = members_hear(tree, arrival->from, &message);
    else if (envelope.target == TARGET_GATHER)
        sound = gather_hear(tree, arrival->from, &message);
    else
        sound = tree_deliver(tree, &message);
    json_decref(message.head);
    return sound;
}

static bool receive_from_neighbour(struct tree *tree, struct child *from, uint32_t tag,
                                   const void *bytes, size_t size)
{
    struct edge *edge = from ? &from->edge : &tree->parent;
    struct arrival arrival = {.from = from, .bytes = bytes, .size = size};
    enum edge_arrival what = edge_receive(edge, tag, bytes, size, &arrival.parcel);

    if (what == EDGE_MALFORMED)
        return false;
    arrival.lane = tag & EDGE_TAG_LANE;

    if (what == EDGE_CREDIT) {
        edge_flush(edge);
        tree_share_room(tree, arrival.lane);
        return true;
    }

    if (arrival.parcel) {
        arrival.bytes = arrival.parcel->bytes;
        arrival.size = arrival.parcel->size;
    }

    bool sound = what == EDGE_PIECE || dispatch(tree, &arrival);

    parcel_release(arrival.parcel);
    tree_offer_credit(tree, edge, arrival.lane);
    return sound;
}

static bool receive_from_stranger(struct tree *tree, tree_peer peer, uint32_t tag,
                                  const void *bytes, size_t size)
{
    struct letter letter;
    struct message message;

    if (tag != (LANE_CONTROL | EDGE_TAG_LAST) || !letter_parse(&letter, bytes, size) ||
        letter.envelope.job != ONLY_JOB || letter.envelope.target != TARGET_NEIGHBOUR ||
        !open_letter(&letter, LANE_CONTROL, &message))
        return false;

    bool sound = join_hear(tree, peer, &message);

    json_decref(message.head);
    return sound;
}

void tree_receive(struct tree *tree, tree_peer peer, uint32_t tag, const void *bytes, size_t size)
{
    struct child *child = tree_child_at(tree, peer);
    bool sound;

    if (tree->stopped)
        return;

    if (child || (tree->placed && peer == tree->parent.peer))
        sound = receive_from_neighbour(tree, child, tag, bytes, size);
    else
        sound = receive_from_stranger(tree, peer, tag, bytes, size);

    if (!sound)
        tree_hang_up(tree, peer, LOSS_GARBLED, "it sent a malformed message");
}
