#include <err.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "tests/network/stream/stream.h"
#include "tests/support/random.h"

#define SIZE_BITS 18 /* sizes are spread evenly over the powers of two up to this */

/* Messages are slices of this. */
static uint64_t noise[(2 << SIZE_BITS) / sizeof(uint64_t)];

struct iovec stream_message(uint32_t number)
{
    uint64_t random = number;
    size_t offset = random_between(&random, 0, 1 << SIZE_BITS);
    size_t limit = (size_t)1 << number % (SIZE_BITS + 1);

    return (struct iovec){(char *)noise + offset, random_between(&random, limit / 2, limit)};
}

void stream_check(int status, const oob_error *error)
{
    if (status != OOB_OK)
        errx(EXIT_FAILURE, "%s", error != NULL ? oob_error_text(error) : oob_status_text(status));
}

oob_event *stream_next_event(oob_endpoint *endpoint, int timeout_ms)
{
    int status = oob_wait(endpoint, timeout_ms);

    if (status != OOB_TIMED_OUT && status != OOB_AGAIN)
        stream_check(status, NULL);

    oob_event *event = oob_next_event(endpoint);

    if (event != NULL && oob_event_type(event) == OOB_EVENT_NOTICE)
        warnx("%s", oob_error_text(oob_event_error(event)));
    return event;
}

static oob_endpoint *open_endpoint(void)
{
    static const char key[OOB_KEY_MIN] = "no secret: for test hosts alone";
    oob_config *config = oob_config_new();
    oob_endpoint *endpoint = NULL;
    oob_error *error = NULL;
    int status =
        config != NULL ? oob_config_set_key(config, key, sizeof key, &error) : OOB_NO_MEMORY;

    if (status == OOB_OK)
        status = oob_config_set(config, "zero_copy", "yes", &error);
    if (status == OOB_OK)
        status = oob_open(config, &endpoint, &error);
    stream_check(status, error);
    oob_config_free(config);
    return endpoint;
}

static uint32_t number_argument(int argc, char **argv, int index, uint32_t otherwise)
{
    return index < argc ? (uint32_t)strtoul(argv[index], NULL, 10) : otherwise;
}

int main(int argc, char **argv)
{
    uint64_t random = 0;
    oob_endpoint *endpoint = open_endpoint();

    setvbuf(stdout, NULL, _IOLBF, 0);
    for (size_t i = 0; i < sizeof noise / sizeof *noise; i++)
        noise[i] = random_next(&random);

    if (argc >= 2 && strcmp(argv[1], "receive") == 0)
        stream_receive(endpoint, number_argument(argc, argv, 2, 1),
                       number_argument(argc, argv, 3, 0));
    else if (argc >= 3 && strcmp(argv[1], "send") == 0)
        stream_send(endpoint, argv[2], number_argument(argc, argv, 3, STREAM_END));
    else
        errx(2, "usage: stream receive [SENDERS [PAUSE-MICROSECONDS]] | send ADDRESS [COUNT]");

    oob_close(endpoint);
    return EXIT_SUCCESS;
}
