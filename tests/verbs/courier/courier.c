#include "tests/verbs/courier/courier.h"

#include <stdio.h>
#include <string.h>

#include <sodium.h>

#define STEP_MS 5

static const unsigned char key[crypto_onetimeauth_KEYBYTES] = "no secret: for test hosts alone";

/* Poly1305 is the quickest of libsodium's, which counts on an emulated machine. */
static void digest_of(const struct iovec *pieces, size_t count, unsigned char digest[DIGEST_SIZE])
{
    crypto_onetimeauth_state state;

    crypto_onetimeauth_init(&state, key);
    for (size_t i = 0; i < count; i++)
        if (pieces[i].iov_len > 0)
            crypto_onetimeauth_update(&state, pieces[i].iov_base, pieces[i].iov_len);
    crypto_onetimeauth_final(&state, digest);
}

static void check(int status, const oob_error *error)
{
    if (status != OOB_OK)
        errx(EXIT_FAILURE, "%s", error ? oob_error_text(error) : oob_status_text(status));
}

static oob_event *next_event(oob_endpoint *endpoint, int timeout_ms)
{
    oob_wait(endpoint, timeout_ms);
    oob_event *event = oob_next_event(endpoint);

    if (event && oob_event_type(event) == OOB_EVENT_NOTICE)
        warnx("%s", oob_error_text(oob_event_error(event)));
    return event;
}

uint64_t courier_counter(const struct courier *courier, const char *name)
{
    uint64_t value;

    check(oob_counter(courier->endpoint, name, &value), NULL);
    return value;
}

void courier_send(struct courier *courier, const struct iovec *pieces, size_t count)
{
    digest_of(pieces, count, courier->digest);
    check(oob_sendv(courier->endpoint, courier->peer, 0, pieces, count, 0, NULL), NULL);
    courier->is_lent = courier->awaits_digest = true;
}

bool courier_step(struct courier *courier)
{
    oob_event *event = next_event(courier->endpoint, STEP_MS);

    switch (event ? oob_event_type(event) : 0) {
    case OOB_EVENT_SENT:
        /* A failed send is followed by the disconnection, which has the better report. */
        ENSURE(courier->is_lent);
        courier->is_lent = oob_event_status(event) != OOB_OK;
        break;
    case OOB_EVENT_MESSAGE:
        ENSURE(courier->awaits_digest && oob_event_size(event) == DIGEST_SIZE);
        ENSURE(memcmp(oob_event_data(event), courier->digest, DIGEST_SIZE) == 0);
        courier->awaits_digest = false;
        break;
    case OOB_EVENT_DISCONNECTED:
        check(oob_event_status(event), oob_event_error(event));
        break;
    default:
        break;
    }

    oob_event_free(event);
    return !courier->is_lent && !courier->awaits_digest;
}

static void answer(oob_endpoint *endpoint, const oob_event *event)
{
    struct iovec message = {(void *)oob_event_data(event), oob_event_size(event)};
    unsigned char digest[DIGEST_SIZE];

    digest_of(&message, 1, digest);
    check(oob_send(endpoint, oob_event_peer(event), 0, digest, sizeof(digest), 0), NULL);
}

static void serve(oob_endpoint *endpoint)
{
    puts(oob_address(endpoint));
    fflush(stdout);

    for (int type = 0; type != OOB_EVENT_DISCONNECTED;) {
        oob_event *event = next_event(endpoint, -1);

        type = event ? oob_event_type(event) : 0;
        if (type == OOB_EVENT_MESSAGE)
            answer(endpoint, event);
        oob_event_free(event);
    }
}

static void print_counters(const oob_endpoint *endpoint)
{
    oob_table *counters;

    check(oob_list_counters(endpoint, &counters), NULL);
    for (size_t row = 0; row < oob_table_rows(counters); row++)
        printf("%s\"%s\": %s", row == 0 ? "{" : ", ", oob_table_get(counters, row, "name"),
               oob_table_get(counters, row, "value"));
    puts("}");
    oob_table_free(counters);
}

static void run_errand(struct courier *courier, char **arguments)
{
    oob_error *error = NULL;
    int status = oob_connect(courier->endpoint, arguments[1], &courier->peer, &error);

    check(status, error);
    ENSURE(courier_run_errand(courier, arguments[0], arguments[2]));

    status = oob_shutdown(courier->endpoint, -1, &error);
    check(status, error);
}

int main(int argc, char **argv)
{
    struct courier courier = {0};
    oob_config *config = oob_config_new();
    oob_error *error = NULL;

    ENSURE(config && sodium_init() >= 0);
    check(oob_config_set_key(config, key, sizeof(key), NULL), NULL);
    if (!getenv("OOB_ZERO_COPY"))
        check(oob_config_set(config, "zero_copy", "yes", NULL), NULL);
    int status = oob_open(config, &courier.endpoint, &error);
    check(status, error);
    oob_config_free(config);

    if (argc == 2 && strcmp(argv[1], "serve") == 0)
        serve(courier.endpoint);
    else if (argc >= 3)
        run_errand(&courier, argv + 1);
    else
        errx(2, "usage: courier serve | ERRAND ADDRESS [ARGUMENT]");

    print_counters(courier.endpoint);
    oob_close(courier.endpoint);
    return EXIT_SUCCESS;
}
