/* Sends one message gathered from a constant, a file's name and a read-only mapping of the file.
 * On an RDMA link the device reads the file's pages directly.
 *
 *     cc gather-file.c -o gather-file $(pkg-config --cflags --libs oob)
 *     ./gather-file KEY-FILE ADDRESS FILE          writes the echo that echo-libev sends back */
#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "example.h"

static struct iovec map_file(const char *name)
{
    struct stat status;
    int file = open(name, O_RDONLY);

    if (file < 0 || fstat(file, &status) != 0)
        err(EXIT_FAILURE, "%s", name);

    /* An empty file cannot be mapped, but an empty piece is fine. */
    struct iovec piece = {.iov_len = (size_t)status.st_size};
    if (piece.iov_len > 0)
        piece.iov_base = mmap(NULL, piece.iov_len, PROT_READ, MAP_PRIVATE, file, 0);
    if (piece.iov_base == MAP_FAILED)
        err(EXIT_FAILURE, "%s", name);
    close(file);
    return piece;
}

int main(int argc, char **argv)
{
    if (argc != 4)
        errx(2, "usage: gather-file KEY-FILE ADDRESS FILE");

    /* What is sent in place cannot be encrypted, so a program has to ask for it. */
    oob_config *config = oob_config_new();
    check(config ? oob_config_set(config, "zero_copy", "yes", NULL) : OOB_NO_MEMORY);

    oob_endpoint *endpoint = open_endpoint(config, argv[1]);
    oob_peer server = connect_to(endpoint, argv[2]);
    struct iovec file = map_file(argv[3]);
    const struct iovec pieces[] = {{"file ", 5}, {argv[3], strlen(argv[3])}, {"\n", 1}, file};

    /* The server could die between its acknowledgement and its echo. */
    check(oob_watch(endpoint, server, SILENCE_MS));
    check(oob_sendv(endpoint, server, 0, pieces, sizeof pieces / sizeof *pieces, 0, NULL));

    /* The loan's end and the echo can come in either order. */
    for (int awaited = 2; awaited > 0;) {
        check(oob_wait(endpoint, -1));

        oob_event *event = next_event(endpoint);
        switch (oob_event_type(event)) {
        case OOB_EVENT_SENT: /* only now is the mapping ours again */
            if (file.iov_len > 0)
                munmap(file.iov_base, file.iov_len);
            awaited--;
            break;
        case OOB_EVENT_MESSAGE:
            if (fwrite(oob_event_data(event), oob_event_size(event), 1, stdout) != 1 ||
                fflush(stdout) != 0)
                err(EXIT_FAILURE, "standard output");
            awaited--;
            break;
        case OOB_EVENT_DISCONNECTED:
            fail(oob_event_error(event));
        }
        oob_event_free(event);
    }

    uint64_t zero_copy;
    check(oob_counter(endpoint, "zero_copy_bytes", &zero_copy));
    fprintf(stderr, "%" PRIu64 " bytes left without a copy\n", zero_copy);

    oob_close(endpoint);
    return EXIT_SUCCESS;
}
