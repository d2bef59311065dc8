/* Each rank sends its number to the next, and prints whose it got, as liboob names the sender.
 *
 *     ring ROUNDS [unclosed]      each round has an endpoint of its own */
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "examples/example.h"

static void expect_refusal(oob_endpoint *endpoint, int rank, const char *topic)
{
    oob_error *error;
    oob_peer peer;

    if (oob_connect_rank(endpoint, rank, &peer, &error) != OOB_INVALID ||
        strcmp(oob_error_topic(error), topic) != 0)
        errx(EXIT_FAILURE, "rank %d was not refused with %s", rank, topic);
    oob_error_free(error);
}

/* A child's exit must not end the parent's session with the launcher. */
static void fork_a_child(void)
{
    oob_endpoint *endpoint;
    int status;

    fflush(stdout);
    if (fork() == 0)
        exit(oob_open_job(NULL, &endpoint, NULL) != OOB_CLOSED);
    if (wait(&status) < 0 || status != 0)
        errx(EXIT_FAILURE, "the child was not refused");
}

static void pass_on(oob_endpoint *endpoint)
{
    int rank = oob_rank(endpoint);
    int size = oob_job_size(endpoint);
    const struct iovec piece = {&rank, sizeof rank};
    oob_error *error;
    oob_peer next;

    expect_refusal(endpoint, rank, "address-own");
    expect_refusal(endpoint, size, "rank-unknown");
    expect_refusal(endpoint, -1, "rank-unknown");
    if (oob_connect_rank(endpoint, (rank + 1) % size, &next, &error) != OOB_OK)
        fail(error);
    check(oob_sendv(endpoint, next, 0, &piece, 1, 0, NULL));

    for (int awaited = 2; awaited > 0;) {
        check(oob_wait(endpoint, -1));
        oob_event *event = next_event(endpoint);
        int type = oob_event_type(event);

        if (type == OOB_EVENT_MESSAGE)
            printf("%d of %d got %d from %d\n", rank, size, *(const int *)oob_event_data(event),
                   oob_peer_rank(endpoint, oob_event_peer(event)));
        awaited -= type == OOB_EVENT_MESSAGE || type == OOB_EVENT_SENT;
        oob_event_free(event);
    }
    oob_shutdown(endpoint, -1, NULL);
}

int main(int argc, char **argv)
{
    static oob_endpoint *endpoint;
    oob_error *error;

    for (long rounds = argc > 1 ? strtol(argv[1], NULL, 10) : 1; rounds > 0; rounds--) {
        if (oob_open_job(NULL, &endpoint, &error) != OOB_OK)
            fail(error);
        fork_a_child();
        pass_on(endpoint);
        if (argc < 3)
            oob_close(endpoint);
    }
    return EXIT_SUCCESS;
}
