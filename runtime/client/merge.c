#include "runtime/client/merge.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <utlist.h>

#include "runtime/util/memory.h"

#define WAITING_BYTES_MAX ((size_t)4 << 20)
#define LABEL_SIZE 32

struct kept {
    struct kept *prev, *next;
    struct piece piece;
    double since_s;
    char bytes[];
};

struct queue {
    struct kept *pieces;
    size_t bytes;
};

struct merge {
    struct merge_settings settings;
    int last_source;
    bool within_line;

    int owner; /* of the floor, or SOURCE_NONE */
    double owned_since_s;
    struct queue waiting;

    /* Last lines that have no newline. They go last, where no whole line can run into them. */
    struct queue tails;
};

struct merge *merge_new(const struct merge_settings *settings)
{
    struct merge *merge = memory_new(1, sizeof *merge);
    merge->settings = *settings;
    merge->owner = SOURCE_NONE;
    return merge;
}

static void keep(struct queue *queue, const struct piece *piece, double now_s)
{
    struct kept *kept = memory_check(malloc(sizeof *kept + piece->size));
    *kept = (struct kept){.piece = *piece, .since_s = now_s};
    kept->piece.bytes = kept->bytes;
    if (piece->size)
        memcpy(kept->bytes, piece->bytes, piece->size);

    DL_APPEND(queue->pieces, kept);
    queue->bytes += sizeof *kept + piece->size;
}

static void discard(struct queue *queue, struct kept *kept)
{
    DL_DELETE(queue->pieces, kept);
    queue->bytes -= sizeof *kept + kept->piece.size;
    free(kept);
}

void merge_free(struct merge *merge)
{
    while (merge->waiting.pieces)
        discard(&merge->waiting, merge->waiting.pieces);
    while (merge->tails.pieces)
        discard(&merge->tails, merge->tails.pieces);
    free(merge);
}

/* ---- Writing ---- */

static void put(struct merge *merge, const char *bytes, size_t size)
{
    merge->settings.write(merge->settings.context, bytes, size);
    merge->within_line = bytes[size - 1] != '\n';
}

static void end_line(struct merge *merge)
{
    if (merge->within_line)
        put(merge, "\n", 1);
}

static void put_labelled(struct merge *merge, const struct piece *piece)
{
    char label[LABEL_SIZE];
    int rank = piece->source / STREAMS;
    int length = merge->settings.label == MERGE_LABEL_RANK
                     ? snprintf(label, sizeof label, "[%d] ", rank)
                     : snprintf(label, sizeof label, "[1,%d]<%s>:", rank,
                                piece->source % STREAMS == STREAM_OUTPUT ? "stdout" : "stderr");

    const char *end = piece->bytes + piece->size;
    for (const char *line = piece->bytes, *next; line < end; line = next) {
        const char *newline = memchr(line, '\n', (size_t)(end - line));
        next = newline ? newline + 1 : end;
        if (!merge->within_line)
            put(merge, label, (size_t)length);
        put(merge, line, (size_t)(next - line));
    }
}

static void put_piece(struct merge *merge, const struct piece *piece)
{
    if (piece->size == 0)
        return;

    bool own = piece->source == SOURCE_LAUNCHER;
    if (piece->source != merge->last_source && (own || merge->settings.tidy))
        end_line(merge);
    merge->last_source = piece->source;

    if (own || merge->settings.label == MERGE_LABEL_NONE)
        put(merge, piece->bytes, piece->size);
    else
        put_labelled(merge, piece);
}

/* ---- The floor ---- */

static bool is_crowded(const struct merge *merge)
{
    return merge->waiting.bytes > WAITING_BYTES_MAX;
}

static void show(struct merge *merge, const struct piece *piece, double since_s)
{
    if (piece->ending == PIECE_LAST && piece->size > 0 && !merge->settings.tidy &&
        merge->tails.bytes <= WAITING_BYTES_MAX)
        keep(&merge->tails, piece, since_s);
    else
        put_piece(merge, piece);

    if (merge->owner == SOURCE_NONE)
        merge->owned_since_s = since_s;
    merge->owner = piece->ending == PIECE_OPEN ? piece->source : SOURCE_NONE;
}

static struct kept *next_to_show(const struct merge *merge)
{
    struct kept *kept = merge->waiting.pieces;
    while (kept && merge->owner != SOURCE_NONE && kept->piece.source != merge->owner)
        kept = kept->next;
    return kept;
}

/* A source that was not read because of the crowd is not to blame for its line's age. */
static void show_waiting(struct merge *merge, double now_s)
{
    bool was_crowded = is_crowded(merge);
    for (struct kept *kept; (kept = next_to_show(merge));) {
        show(merge, &kept->piece, was_crowded ? now_s : kept->since_s);
        discard(&merge->waiting, kept);
    }
}

void merge_add(struct merge *merge, const struct piece *piece, double now_s)
{
    if (merge->owner != SOURCE_NONE && merge->owner != piece->source) {
        keep(&merge->waiting, piece, now_s);
        return;
    }

    show(merge, piece, now_s);
    if (merge->owner == SOURCE_NONE)
        show_waiting(merge, now_s);
}

double merge_deadline(const struct merge *merge)
{
    return merge->waiting.pieces ? merge->owned_since_s + merge->settings.patience_s : 0;
}

void merge_expire(struct merge *merge, double now_s)
{
    while (merge->waiting.pieces && merge_deadline(merge) <= now_s) {
        end_line(merge);
        merge->owner = SOURCE_NONE;
        show_waiting(merge, now_s);
    }
}

void merge_excuse(struct merge *merge, double now_s)
{
    merge->owned_since_s = now_s;
    struct kept *kept;
    DL_FOREACH (merge->waiting.pieces, kept)
        kept->since_s = now_s;
}

int merge_floor(const struct merge *merge)
{
    return is_crowded(merge) ? merge->owner : SOURCE_NONE;
}

void merge_flush(struct merge *merge)
{
    while (merge->owner != SOURCE_NONE) {
        merge->owner = SOURCE_NONE;
        show_waiting(merge, 0);
    }

    while (merge->tails.pieces) {
        put_piece(merge, &merge->tails.pieces->piece);
        discard(&merge->tails, merge->tails.pieces);
    }
}
