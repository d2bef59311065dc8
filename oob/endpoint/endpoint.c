#include "oob/endpoint/endpoint.h"

#include <stdlib.h>
#include <string.h>

#include <sodium.h>

#include "oob/endpoint/cipher_trial.h"
#include "oob/endpoint/delivery.h"
#include "oob/endpoint/ending.h"
#include "oob/endpoint/error.h"
#include "oob/endpoint/input.h"
#include "oob/endpoint/link_host.h"
#include "oob/endpoint/loans.h"
#include "oob/endpoint/progress.h"
#include "oob/endpoint/progress_thread.h"
#include "oob/endpoint/routes.h"
#include "oob/link/worker.h"

struct address_text {
    struct address_text *earlier;
    char text[];
};

static void take_woken(struct connection *connection)
{
    peer_touch(peer_of(connection));
}

static bool prefers_poly1305(struct connection *connection)
{
    const struct settings *settings = &endpoint_of(peer_of(connection))->settings;

    return settings->zero_copy && settings->times_ciphers &&
           cipher_trial_favours_poly1305(connection->protocol->aes);
}

static const struct protocol_hooks hooks = {
    .returned = loan_end,
    .advanced = loan_advance,
    .routing = input_routing,
    .describe_routes = routes_describe_own,
    .woken = take_woken,
    .prefers_poly1305 = prefers_poly1305,
};

const char *oob_version(void)
{
    return PACKAGE_VERSION;
}

/* False without memory. */
static bool start_protocol(oob_endpoint *endpoint, const struct seal_key *key)
{
    const struct settings *settings = &endpoint->settings;
    struct protocol *protocol = &endpoint->protocol;

    *protocol = (struct protocol){
        .job_key = *key,
        .peer_timeout_ms = settings->peer_timeout_ms,
        .hooks = &hooks,
        .reader = {.prefix = sizeof(oob_event),
                   .message_max = settings->max_message,
                   .deliver = delivery_add},
        .budget = {.size = settings->receive_budget},
        .closed = {.capacity = CLOSED_CAPACITY},
        .scratch = malloc(PROTOCOL_BURST_BYTES),
    };
    while (protocol->incarnation == 0)
        randombytes_buf(&protocol->incarnation, sizeof protocol->incarnation);
    return protocol->scratch;
}

/* A reader may hold any text that it was given, so each gets a copy that is never written again.
 * NULL without memory. */
static const char *keep_address_text(oob_endpoint *endpoint)
{
    const char *text = endpoint->links.address_text;
    size_t size = strlen(text) + 1;
    struct address_text *kept = endpoint->address_texts;

    while (kept && strcmp(kept->text, text) != 0)
        kept = kept->earlier;
    if (kept)
        return kept->text;

    kept = malloc(sizeof *kept + size);
    if (!kept)
        return NULL;
    kept->earlier = endpoint->address_texts;
    endpoint->address_texts = kept;
    return memcpy(kept->text, text, size);
}

static int fail_to_open(int failure, oob_error **error)
{
    return error_give(error, error_status(failure),
                      help_report("endpoint-failed", HELP_ARGS("cause", strerror(failure))));
}

static int start(oob_endpoint *endpoint, const oob_config *config, const struct seal_key *key,
                 oob_error **error)
{
    int status = config_resolve(config, &endpoint->settings, error);

    if (status != OOB_OK)
        return status;
    if (!key)
        return error_give(error, OOB_INVALID, help_report("key-missing", NULL));

    int failure = poller_open(&endpoint->wakeup.poller);
    if (failure)
        return fail_to_open(failure, error);

    endpoint->links.worker = worker_new(poller_wake_fd(endpoint->wakeup.poller));
    if (!endpoint->links.worker || !start_protocol(endpoint, key))
        return error_no_memory(error);

    status = link_host_open(endpoint, error);
    if (status != OOB_OK)
        return status;
    if (!keep_address_text(endpoint))
        return error_no_memory(error);

    failure = endpoint->settings.has_thread ? progress_thread_start(endpoint) : 0;
    return failure ? fail_to_open(failure, error) : OOB_OK;
}

int endpoint_open(const oob_config *config, const struct seal_key *key, oob_endpoint **endpoint,
                  oob_error **error)
{
    oob_endpoint *opened = calloc(1, sizeof *opened);

    if (opened)
        opened->lock = lock_new(opened);
    if (!opened || !opened->lock) {
        free(opened);
        return error_no_memory(error);
    }
    opened->peers = (struct peer_table){.protocol = &opened->protocol, .wakeup = &opened->wakeup};
    opened->events = (struct event_queue){.wakeup = &opened->wakeup};

    int status = start(opened, config, key, error);
    if (status == OOB_OK)
        *endpoint = opened;
    else
        oob_close(opened);
    return status;
}

int oob_open(const oob_config *config, oob_endpoint **endpoint, oob_error **error)
{
    return endpoint_open(config, config_key(config), endpoint, error);
}

const char *oob_address(const oob_endpoint *endpoint)
{
    if (!lock_take(endpoint->lock))
        return endpoint->address_texts->text;

    const char *text = keep_address_text(endpoint->lock->endpoint);
    if (!text)
        text = endpoint->address_texts->text;
    lock_release(endpoint->lock);
    return text;
}

void oob_close(oob_endpoint *endpoint)
{
    /* A child shares the parent's sockets, queue pairs and packet numbers, and may have been forked
     * halfway through a turn. Whatever it sent or freed would harm one of the two. */
    if (!endpoint || lock_is_inherited(endpoint->lock))
        return;

    progress_thread_stop(endpoint);
    lock_take(endpoint->lock);
    progress_enter(endpoint);
    ending_close_all(endpoint);
    links_close(&endpoint->links);
    loans_close(endpoint);
    replies_free(&endpoint->replies);
    delivery_close(endpoint);
    if (endpoint->links.worker)
        worker_free(endpoint->links.worker);
    standby_close(endpoint->wakeup.standby);
    if (endpoint->wakeup.poller)
        poller_close(endpoint->wakeup.poller);

    closed_free(&endpoint->protocol.closed);
    free(endpoint->protocol.scratch);
    free(endpoint->protocol.aes);
    peers_free(&endpoint->peers);
    sodium_memzero(&endpoint->protocol, sizeof endpoint->protocol);
    while (endpoint->address_texts) {
        struct address_text *kept = endpoint->address_texts;

        endpoint->address_texts = kept->earlier;
        free(kept);
    }

    endpoint->lock->endpoint = NULL;
    lock_drop(endpoint->lock);
    if (endpoint->job.leave)
        endpoint->job.leave();
    free(endpoint);
}
