#include "runtime/copy/digests.h"

#include <stdbool.h>
#include <stdlib.h>
#include <unistd.h>

#include <sodium.h>

#include "runtime/util/memory.h"

#define READ_BYTES 65536
#define READS_PER_TURN 64

struct result {
    bool known;
    unsigned char digest[DIGEST_SIZE];
};

struct digests {
    crypto_generichash_state state;
    struct ev_loop *loop;
    const struct digests_events *events;
    void *context;
    ev_idle turn;
    struct result *results;
    uint32_t count;
    uint32_t current;
    int file; /* the current one, or -1 */
};

static void advance(struct digests *digests)
{
    unsigned char bytes[READ_BYTES];

    if (digests->file < 0) {
        digests->file = digests->events->open(digests->context, digests->current);
        if (digests->file < 0) {
            digests->current++;
            return;
        }
        crypto_generichash_init(&digests->state, NULL, 0, DIGEST_SIZE);
    }

    ssize_t size = read(digests->file, bytes, sizeof bytes);

    if (size > 0) {
        crypto_generichash_update(&digests->state, bytes, (size_t)size);
        return;
    }

    struct result *result = &digests->results[digests->current++];

    result->known = size == 0;
    crypto_generichash_final(&digests->state, result->digest, DIGEST_SIZE);
    close(digests->file);
    digests->file = -1;
}

static void on_turn(struct ev_loop *loop, ev_idle *watcher, int events)
{
    struct digests *digests = watcher->data;

    (void)events;
    for (int reads = 0; reads < READS_PER_TURN && digests->current < digests->count; reads++)
        advance(digests);

    if (digests->current == digests->count) {
        ev_idle_stop(loop, watcher);
        digests->events->done(digests->context);
    }
}

struct digests *digests_start(struct ev_loop *loop, uint32_t count,
                              const struct digests_events *events, void *context)
{
    /* libsodium's state asks for more alignment than malloc() gives. */
    struct digests *digests =
        memory_check(aligned_alloc(_Alignof(struct digests), sizeof *digests));

    *digests = (struct digests){.loop = loop,
                                .events = events,
                                .context = context,
                                .results = memory_new(count, sizeof *digests->results),
                                .count = count,
                                .file = -1};
    ev_idle_init(&digests->turn, on_turn);
    digests->turn.data = digests;
    ev_idle_start(loop, &digests->turn);
    return digests;
}

const unsigned char *digests_get(const struct digests *digests, uint32_t index)
{
    return digests->results[index].known ? digests->results[index].digest : NULL;
}

void digests_free(struct digests *digests)
{
    if (!digests)
        return;

    ev_idle_stop(digests->loop, &digests->turn);
    if (digests->file >= 0)
        close(digests->file);
    free(digests->results);
    free(digests);
}
