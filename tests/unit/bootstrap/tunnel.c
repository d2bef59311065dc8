#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <unistd.h>

#include "runtime/bootstrap/tunnel.h"
#include "tests/support/unit.h"

#define FRAMES 300
#define FRAME_BYTES_MAX 20000

/* Frame N has the tag N, and the bytes of `pattern` from N on. */
struct exchange {
    unsigned char pattern[FRAMES + FRAME_BYTES_MAX];
    size_t sizes[FRAMES];
    uint32_t received;
    bool writable;
    bool ended;
};

static void on_frame(void *context, uint32_t tag, const void *data, size_t size)
{
    struct exchange *exchange = context;

    REQUIRE(tag == exchange->received++ && size == exchange->sizes[tag]);
    CU_ASSERT(memcmp(data, exchange->pattern + tag, size) == 0);
}

static void on_writable(void *context)
{
    ((struct exchange *)context)->writable = true;
}

static void ignore(void *context)
{
    (void)context;
}

static void on_ended(void *context, enum loss_reason reason, const char *cause)
{
    (void)cause;
    CU_ASSERT_EQUAL(reason, LOSS_DIED);
    ((struct exchange *)context)->ended = true;
}

static size_t below(unsigned *seed, size_t limit)
{
    return (size_t)rand_r(seed) % limit;
}

/* Passes bytes on in pieces of any size, as ssh may. */
static void relay(int from, int to, unsigned *seed)
{
    char bytes[3 * PIPE_BUF];
    ssize_t size = read(from, bytes, 1 + below(seed, below(seed, 2) ? 20 : sizeof bytes));

    REQUIRE(size < 0 || write(to, bytes, (size_t)size) == size);
}

TEST(frames_arrive_whole_however_the_stream_is_cut_and_whoever_else_writes)
{
    static const struct tunnel_events events = {on_frame, on_writable, ignore, on_ended, ignore};
    static struct exchange exchange = {.writable = true};
    unsigned seed = (unsigned)unit_seed();
    struct ev_loop *loop = ev_loop_new(0);
    int near[2], far[2], back[2];
    int refusals = 0;

    REQUIRE(pipe2(near, O_NONBLOCK) == 0 && pipe(far) == 0 && pipe(back) == 0);
    for (size_t at = 0; at < sizeof exchange.pattern; at++)
        exchange.pattern[at] = (unsigned char)below(&seed, 256);

    struct tunnel *sender = tunnel_new(loop, back[0], near[1], &events, &exchange);
    struct tunnel *receiver = tunnel_new(loop, far[0], back[1], &events, &exchange);

    for (uint32_t sent = 0; !exchange.ended;) {
        if (sent < FRAMES && exchange.writable) {
            size_t size = exchange.sizes[sent] = sent % 9 ? below(&seed, FRAME_BYTES_MAX) : 0;
            size_t cut = below(&seed, size + 1);
            struct iovec parts[] = {{exchange.pattern + sent, cut},
                                    {exchange.pattern + sent + cut, size - cut}};

            exchange.writable = tunnel_send(sender, sent, parts, 2);
            sent += exchange.writable;
            refusals += !exchange.writable;
        }
        if (below(&seed, 4) == 0)
            (void)!write(near[1], "chatter\xff\xfeoo", 1 + below(&seed, 11));
        if (exchange.received == FRAMES)
            tunnel_hang_up(sender);
        relay(near[0], far[1], &seed);
        ev_run(loop, EVRUN_NOWAIT);
    }
    CU_ASSERT(exchange.received == FRAMES && refusals > 0);

    tunnel_free(sender);
    tunnel_free(receiver);
    ev_loop_destroy(loop);
    for (int end = 0; end < 2; end++)
        CU_ASSERT(close(near[end]) == 0 && close(far[end]) == 0 && close(back[end]) == 0);
}
