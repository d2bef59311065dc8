/* Moves messages between two endpoints of one process, for tests/bench/ud-cost to count.
 *
 *     cost echo|stream|lend BYTES COUNT
 *
 * `echo` answers each message before the next is sent. `stream` copies with oob_send() and `lend`
 * borrows with oob_sendv(), both in one direction. Options come from OOB_* variables. */
#include <err.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

#include <oob.h>
#include <valgrind/callgrind.h>

#define BURST_MESSAGES 64
#define BURST_BYTES ((size_t)1 << 20)

struct side {
    oob_endpoint *endpoint;
    oob_peer peer;
    size_t received;
    size_t lent;
};

static struct side sides[2];
static struct iovec message;

static void check(int status)
{
    if (status != OOB_OK)
        errx(EXIT_FAILURE, "%s", oob_status_text(status));
}

static void open_sides(void)
{
    static const char key[OOB_KEY_MIN] = "no secret: for the fake alone";
    oob_config *config = oob_config_new();

    check(config ? oob_config_set_key(config, key, sizeof(key), NULL) : OOB_NO_MEMORY);
    check(oob_config_set(config, "link", "ud", NULL));
    for (int i = 0; i < 2; i++)
        check(oob_open(config, &sides[i].endpoint, NULL));
    for (int i = 0; i < 2; i++)
        check(
            oob_connect(sides[i].endpoint, oob_address(sides[!i].endpoint), &sides[i].peer, NULL));
    oob_config_free(config);
}

static void serve(struct side *side)
{
    oob_event *event;

    check(oob_process(side->endpoint));
    while ((event = oob_next_event(side->endpoint))) {
        check(oob_event_status(event));
        side->received += oob_event_type(event) == OOB_EVENT_MESSAGE;
        side->lent -= oob_event_type(event) == OOB_EVENT_SENT;
        oob_event_free(event);
    }
}

static void carry(struct side *from, struct side *to, size_t count, bool lends)
{
    size_t goal = to->received + count;

    for (; count > 0; count--) {
        check(lends
                  ? oob_sendv(from->endpoint, from->peer, 0, &message, 1, 0, NULL)
                  : oob_send(from->endpoint, from->peer, 0, message.iov_base, message.iov_len, 0));
        from->lent += lends;
    }

    for (serve(to); to->received < goal; serve(to))
        serve(from);
}

static void work(const char *mode, size_t count)
{
    size_t burst = message.iov_len * BURST_MESSAGES > BURST_BYTES ? 1 : BURST_MESSAGES;

    if (strcmp(mode, "echo") == 0) {
        for (size_t i = 0; i < count; i++)
            carry(&sides[i % 2], &sides[!(i % 2)], 1, false);
        return;
    }

    for (size_t done = 0; done < count; done += burst) {
        carry(&sides[0], &sides[1], count - done < burst ? count - done : burst,
              strcmp(mode, "lend") == 0);
        serve(&sides[0]);
    }
}

int main(int argc, char **argv)
{
    if (argc != 4)
        errx(2, "usage: cost echo|stream|lend BYTES COUNT");
    size_t count = strtoul(argv[3], NULL, 10);
    message.iov_len = strtoul(argv[2], NULL, 10);
    message.iov_base = calloc(message.iov_len, 1);
    check(message.iov_base ? OOB_OK : OOB_NO_MEMORY);

    /* The first round opens the windows, grows the pools and binds the symbols. */
    open_sides();
    work(argv[1], count);

    CALLGRIND_ZERO_STATS;
    work(argv[1], count);
    CALLGRIND_DUMP_STATS;

    /* A repeat would count as the cost of a message. */
    uint64_t retransmits;
    check(oob_counter(sides[0].endpoint, "retransmits", &retransmits));
    if (retransmits > 0)
        warnx("%llu packets were sent again", (unsigned long long)retransmits);

    for (int i = 0; i < 2; i++)
        oob_close(sides[i].endpoint);
    free(message.iov_base);
    return EXIT_SUCCESS;
}
