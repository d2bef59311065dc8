#include "runtime/copy/sender.h"

#include <endian.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#include <sodium.h>

#include "runtime/copy/wire.h"
#include "runtime/util/memory.h"

#define PIECES_PER_TURN 16

enum round {
    ROUND_SIMILAR,
    ROUND_SAME,
    ROUNDS
};

struct copy_sender {
    struct ev_loop *loop;
    struct channel *channel;
    const struct copy_source *source;
    const struct manifest *manifest;
    copy_sender_failed *failed;
    void *context;
    unsigned char key[COPY_KEY_SIZE];

    /* The hosts answer in two rounds, with a bit for each entry. Pieces wait for the second. */
    unsigned char *answers_of; /* how many rounds each host has answered, or has been excused */
    int awaited[ROUNDS];       /* hosts */
    unsigned char *similar;    /* on some host */
    unsigned char *had;        /* by every host */
    struct digests *digests;

    ev_timer turn;
    bool over;
    struct seal_place next;
    int file; /* of that entry, or -1 */
    unsigned char piece[COPY_PIECE_BYTES];
};

static void send_sealed(struct copy_sender *sender, const char *kind, struct seal_place place,
                        const void *bytes, size_t size)
{
    void *sealed = memory_check(malloc(size + SEAL_OVERHEAD_BYTES));

    copy_seal(sealed, bytes, size, place, sender->key);
    channel_send(
        sender->channel, CHANNEL_ALL,
        &(struct message){
            .kind = kind, .lane = LANE_FILES, .data = sealed, .size = size + SEAL_OVERHEAD_BYTES});
    free(sealed);
}

/* ---- The pieces ---- */

/* O_NONBLOCK, in case a FIFO has taken the file's place. */
static int open_file(const struct copy_sender *sender, uint32_t index)
{
    return open(sender->source->files[index].path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
}

static void close_file(struct copy_sender *sender)
{
    if (sender->file >= 0)
        close(sender->file);
    sender->file = -1;
}

/* Returns what is wrong with the current file, or NULL. */
static const char *check_file(const struct copy_sender *sender)
{
    struct stat status;

    if (fstat(sender->file, &status) != 0)
        return strerror(errno);
    if (!copy_source_is_unchanged(sender->source, sender->next.entry, &status))
        return "It was written to or replaced";
    return NULL;
}

/* A file is checked after each read, so no host gets the last piece of one that has changed. */
static const char *send_piece(struct copy_sender *sender, size_t size)
{
    for (size_t filled = 0; filled < size;) {
        ssize_t got = read(sender->file, sender->piece + filled, size - filled);

        if (got <= 0)
            return got < 0 ? strerror(errno) : "It was cut short";
        filled += (size_t)got;
    }

    const char *cause = check_file(sender);

    if (!cause)
        send_sealed(sender, COPY_PIECE, sender->next, sender->piece, size);
    sender->next.offset += size;
    return cause;
}

/* Sends one piece or passes over one entry. Returns what is wrong with that entry, or NULL. */
static const char *advance(struct copy_sender *sender)
{
    const struct entry *entry = &sender->manifest->entries[sender->next.entry];
    bool had = isset(sender->had, sender->next.entry);

    if (entry->type == ENTRY_FILE) {
        if (sender->file < 0 && (sender->file = open_file(sender, sender->next.entry)) < 0)
            return strerror(errno);

        const char *cause =
            had ? check_file(sender)
                : send_piece(sender, MIN(entry->size - sender->next.offset, COPY_PIECE_BYTES));

        if (cause || (!had && sender->next.offset < entry->size))
            return cause;
        close_file(sender);
    }
    sender->next = (struct seal_place){sender->next.entry + 1, 0};
    return NULL;
}

static void fail(struct copy_sender *sender, const char *cause)
{
    const char *path = sender->source->files[sender->next.entry].path;
    struct help_report *failure =
        sender->manifest->destination
            ? help_report("copy-source-changed", HELP_ARGS("file", path, "cause", cause))
            : help_report("preload-cut-short", HELP_ARGS("file", path, "cause", cause));

    sender->over = true;
    sender->failed(sender->context, failure);
    help_report_free(failure);
}

static void go_on(void *context)
{
    struct copy_sender *sender = context;

    if (sender->awaited[ROUND_SAME] == 0 && !sender->over)
        ev_timer_start(sender->loop, &sender->turn);
}

static void on_turn(struct ev_loop *loop, ev_timer *timer, int events)
{
    struct copy_sender *sender = timer->data;

    (void)loop;
    (void)events;
    for (int pieces = 0; pieces < PIECES_PER_TURN; pieces++) {
        if (sender->over || !channel_has_room(sender->channel, CHANNEL_ALL, LANE_FILES))
            return;

        if (sender->next.entry == sender->manifest->count) {
            sender->over = true;
            channel_send(sender->channel, CHANNEL_ALL,
                         &(struct message){.kind = COPY_END, .lane = LANE_FILES});
            return;
        }

        const char *cause = advance(sender);

        if (cause) {
            fail(sender, cause);
            return;
        }
    }
    go_on(sender);
}

/* ---- What the hosts have ---- */

static int open_if_similar(void *context, uint32_t index)
{
    const struct copy_sender *sender = context;

    return isset(sender->similar, index) ? open_file(sender, index) : -1;
}

static void on_digests(void *context)
{
    struct copy_sender *sender = context;
    struct wire_digest *list = memory_new(sender->manifest->count, sizeof *list);
    size_t count = 0;

    for (uint32_t index = 0; index < sender->manifest->count; index++) {
        const unsigned char *digest = digests_get(sender->digests, index);

        if (digest) {
            list[count].entry = htobe32(index);
            memcpy(list[count++].digest, digest, DIGEST_SIZE);
        }
    }
    send_sealed(sender, COPY_DIGESTS, PLACE_OF_DIGESTS, list, count * sizeof *list);
    free(list);
}

static void count_answer(struct copy_sender *sender, int host)
{
    static const struct digests_events events = {open_if_similar, on_digests};
    enum round round = sender->answers_of[host]++;

    if (--sender->awaited[round] > 0)
        return;
    if (round == ROUND_SIMILAR)
        sender->digests = digests_start(sender->loop, sender->manifest->count, &events, sender);
    else
        go_on(sender);
}

void copy_sender_lose_host(struct copy_sender *sender, int host)
{
    while (sender->answers_of && sender->answers_of[host] < ROUNDS)
        count_answer(sender, host);
}

static bool on_answer(void *context, const struct message *message)
{
    struct copy_sender *sender = context;
    enum round round = strcmp(message->kind, COPY_SAME) == 0 ? ROUND_SAME : ROUND_SIMILAR;
    const unsigned char *bits = message->data;

    if (!sender->answers_of || message->source < 0)
        return false;
    if (strcmp(message->kind, COPY_QUIT) == 0)
        copy_sender_lose_host(sender, message->source);
    if (sender->answers_of[message->source] == ROUNDS)
        return true;
    if (sender->answers_of[message->source] != round ||
        message->size != bitmap_size(sender->manifest->count))
        return false;

    for (size_t at = 0; at < message->size; at++) {
        if (round == ROUND_SIMILAR)
            sender->similar[at] |= bits[at];
        else
            sender->had[at] &= bits[at];
    }
    count_answer(sender, message->source);
    return true;
}

static void await_answers(struct copy_sender *sender)
{
    size_t size = bitmap_size(sender->manifest->count);
    int hosts = channel_host_count(sender->channel);

    sender->answers_of = memory_new((size_t)hosts, sizeof *sender->answers_of);
    sender->awaited[ROUND_SIMILAR] = sender->awaited[ROUND_SAME] = hosts;
    sender->similar = memory_new(size, 1);
    memset(sender->had, UCHAR_MAX, size);
}

static void set_handlers(struct copy_sender *sender, bool on)
{
    channel_on_room(sender->channel, LANE_FILES, on ? go_on : NULL, sender);
    channel_handle(sender->channel, COPY_SIMILAR, on ? on_answer : NULL, sender);
    channel_handle(sender->channel, COPY_SAME, on ? on_answer : NULL, sender);
    channel_handle(sender->channel, COPY_QUIT, on ? on_answer : NULL, sender);
}

/* ---- Beginning and end ---- */

struct copy_sender *copy_sender_new(struct ev_loop *loop, struct channel *channel,
                                    const struct copy_source *source, copy_sender_failed *failed,
                                    void *context)
{
    struct copy_sender *sender = memory_new(1, sizeof *sender);

    sender->loop = loop;
    sender->channel = channel;
    sender->source = source;
    sender->manifest = &source->manifest;
    sender->failed = failed;
    sender->context = context;
    sender->file = -1;
    ev_timer_init(&sender->turn, on_turn, 0, 0);
    sender->turn.data = sender;

    /* It picks the fastest code for this processor. */
    if (sodium_init() < 0)
        memory_exhausted();
    randombytes_buf(sender->key, sizeof sender->key);

    sender->had = memory_new(bitmap_size(sender->manifest->count), 1);
    if (sender->manifest->destination)
        await_answers(sender);
    set_handlers(sender, true);
    channel_send(channel, CHANNEL_ALL,
                 &(struct message){.kind = COPY_KEY, .data = sender->key, .size = COPY_KEY_SIZE});

    size_t size;
    void *manifest = manifest_encode(sender->manifest, &size);

    send_sealed(sender, COPY_MANIFEST, PLACE_OF_MANIFEST, manifest, size);
    free(manifest);
    go_on(sender);
    return sender;
}

void copy_sender_free(struct copy_sender *sender)
{
    if (!sender)
        return;

    set_handlers(sender, false);
    ev_timer_stop(sender->loop, &sender->turn);
    close_file(sender);
    digests_free(sender->digests);
    free(sender->answers_of);
    free(sender->similar);
    free(sender->had);
    sodium_memzero(sender->key, sizeof sender->key);
    free(sender);
}
