/* What the examples share: opening an endpoint, showing notices, and stopping at the first failure.
 *
 * Make a key for them with:  (umask 077; head -c 32 /dev/urandom >key) */
#ifndef EXAMPLE_H
#define EXAMPLE_H

#include <err.h>
#include <stdio.h>
#include <stdlib.h>

#include <oob.h>

/* How long a peer that we wait for may stay silent. */
#define SILENCE_MS 30000

/* For calls that return only a status. */
static inline void check(int status)
{
    if (status != OOB_OK)
        errx(EXIT_FAILURE, "%s", oob_status_text(status));
}

static inline _Noreturn void fail(const oob_error *error)
{
    errx(EXIT_FAILURE, "%s", oob_error_text(error));
}

/* As oob_next_event(), but shows a notice, such as one of a low locked-memory limit, on the way. */
static inline oob_event *next_event(oob_endpoint *endpoint)
{
    oob_event *event = oob_next_event(endpoint);

    if (event && oob_event_type(event) == OOB_EVENT_NOTICE)
        warnx("%s", oob_error_text(oob_event_error(event)));
    return event;
}

/* Takes the configuration over. What that does not set comes from the OOB_* variables. */
static inline oob_endpoint *open_endpoint(oob_config *config, const char *key_file)
{
    char key[OOB_KEY_MIN];
    FILE *file = fopen(key_file, "rb");

    if (!file)
        err(EXIT_FAILURE, "%s", key_file);
    if (fread(key, 1, sizeof key, file) != sizeof key || fgetc(file) != EOF)
        errx(EXIT_FAILURE, "%s must hold exactly %zu bytes", key_file, sizeof key);
    fclose(file);

    oob_endpoint *endpoint;
    oob_error *error;

    check(config ? OOB_OK : OOB_NO_MEMORY);
    if (oob_config_set_key(config, key, sizeof key, &error) != OOB_OK ||
        oob_open(config, &endpoint, &error) != OOB_OK)
        fail(error);
    oob_config_free(config);
    return endpoint;
}

static inline oob_peer connect_to(oob_endpoint *endpoint, const char *address)
{
    oob_peer peer;
    oob_error *error;

    if (oob_connect(endpoint, address, &peer, &error) != OOB_OK)
        fail(error);
    return peer;
}

#endif
