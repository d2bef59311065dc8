/* Reads the input as all that comes through an agent's pipes: a tunnel's records, notes, and a
 * daemon's bootstrap info. */
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "runtime/bootstrap/bootstrap_info.h"
#include "runtime/bootstrap/tunnel.h"
#include "runtime/util/memory.h"
#include "tests/fuzz/fuzz.h"

struct heard {
    size_t bytes;
    bool ended;
    bool input_ended;
};

static void on_frame(void *context, uint32_t tag, const void *data, size_t size)
{
    struct heard *heard = context;

    (void)tag;
    check(!heard->ended && data);
    heard->bytes += size;
}

static void ignore(void *context)
{
    (void)context;
}

static void on_ended(void *context, enum loss_reason reason, const char *cause)
{
    struct heard *heard = context;

    check(!heard->ended && reason < LOSS_REASONS && cause);
    heard->ended = true;
}

static void on_input_ended(void *context)
{
    ((struct heard *)context)->input_ended = true;
}

static void read_as_tunnel(int input, size_t size)
{
    static const struct tunnel_events events = {on_frame, ignore, ignore, on_ended, on_input_ended};
    struct ev_loop *loop = memory_check(ev_loop_new(EVBACKEND_POLL));
    struct heard heard = {0};
    int output = open("/dev/null", O_WRONLY | O_CLOEXEC);
    struct tunnel *tunnel = tunnel_new(loop, input, output, &events, &heard);

    ev_run(loop, 0);
    check(heard.ended && heard.input_ended && heard.bytes <= size);
    tunnel_free(tunnel);
    ev_loop_destroy(loop);
    close(output);
}

static void read_as_notes(const uint8_t *data, size_t size)
{
    char *line = memory_check(strndup((const char *)data, size));
    struct claim claim;
    int status = 0;

    if (note_parse_exit(line, &status))
        check(status >= 0 && status <= UINT8_MAX);
    if (note_parse_claim(line, &claim))
        check(!strchr(claim.host, ' '));
    free(line);
}

/* Its reports would flood standard error. */
static void read_as_info(int input)
{
    struct bootstrap_info info;
    int errors = dup(STDERR_FILENO);
    int nowhere = open("/dev/null", O_WRONLY | O_CLOEXEC);

    dup2(nowhere, STDERR_FILENO);

    bool valid = bootstrap_info_read(input, &info);

    dup2(errors, STDERR_FILENO);
    check(!valid || (info.address && info.host && info.options));
    bootstrap_info_clear(&info);
    close(errors);
    close(nowhere);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    int input = memfd_create("input", MFD_CLOEXEC);

    check(pwrite(input, data, size, 0) == (ssize_t)size);
    read_as_tunnel(input, size);
    check(lseek(input, 0, SEEK_SET) == 0);
    read_as_info(input);
    close(input);
    read_as_notes(data, size);
    return 0;
}
