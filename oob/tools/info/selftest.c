#include "oob/tools/info/selftest.h"

#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "help/help.h"
#include "oob/tools/command.h"
#include "oob/tools/document.h"
#include "oob/tools/payload.h"

#define TIMEOUT_SECONDS 10
#define POLL_MS 100
#define LARGEST_BYTES ((size_t)1 << 20)

/* An empty message, one packet, several copied packets, and one large enough to be registered. */
static const size_t sizes[] = {0, 64, 10000, LARGEST_BYTES};
#define MESSAGES (sizeof sizes / sizeof *sizes)

struct trial {
    oob_endpoint *sender;
    oob_endpoint *receiver;
    const unsigned char *source;
    size_t intact;
    size_t acknowledged;
};

static bool succeeded(int status, oob_error **error)
{
    if (status != OOB_OK)
        command_show(*error);
    return status == OOB_OK;
}

static void take_events(struct trial *trial, oob_endpoint *endpoint)
{
    oob_event *event;

    command_check(oob_process(endpoint), "oob_process");
    while ((event = oob_next_event(endpoint))) {
        uint32_t tag = oob_event_tag(event);

        if (oob_event_type(event) == OOB_EVENT_MESSAGE && tag < MESSAGES)
            trial->intact += tag == trial->intact && oob_event_size(event) == sizes[tag] &&
                             payload_is_intact(oob_event_data(event), sizes[tag], tag);
        else if (oob_event_type(event) == OOB_EVENT_SENT)
            trial->acknowledged += oob_event_status(event) == OOB_OK;
        else if (oob_event_error(event))
            help_print(oob_error_text(oob_event_error(event)));
        oob_event_free(event);
    }
}

static bool exchange(struct trial *trial, oob_peer peer, const char *name)
{
    struct pollfd descriptors[] = {{.fd = oob_fd(trial->sender), .events = POLLIN},
                                   {.fd = oob_fd(trial->receiver), .events = POLLIN}};
    time_t deadline = time(NULL) + TIMEOUT_SECONDS;

    for (uint32_t sent = 0; time(NULL) < deadline;) {
        if (sent == trial->acknowledged && sent < MESSAGES) {
            const struct iovec piece = {(void *)payload_of(trial->source, sent), sizes[sent]};

            sent += oob_sendv(trial->sender, peer, sent, &piece, 1, 0, NULL) == OOB_OK;
        }

        poll(descriptors, 2, POLL_MS);
        take_events(trial, trial->sender);
        take_events(trial, trial->receiver);
        if (trial->intact == MESSAGES && trial->acknowledged == MESSAGES)
            return true;
    }

    help_show("info-self-test-failed", HELP_ARGS("link", name, "intact", HELP_NUMBER(trial->intact),
                                                 "count", HELP_NUMBER(MESSAGES)));
    return false;
}

static bool passes(const oob_config *config, const unsigned char *source, const char *name)
{
    struct trial trial = {.source = source};
    oob_error *error;
    oob_peer peer;
    bool passed =
        succeeded(oob_open(config, &trial.sender, &error), &error) &&
        succeeded(oob_open(config, &trial.receiver, &error), &error) &&
        succeeded(oob_connect(trial.sender, oob_address(trial.receiver), &peer, &error), &error) &&
        exchange(&trial, peer, name);

    oob_close(trial.sender);
    oob_close(trial.receiver);
    return passed;
}

/* The link's device as the options `device` and `iface` name it. */
static json_t *name_of(const json_t *link)
{
    const char *device = document_text(link, "device");

    return command_need(json_object_get(link, "port")
                            ? json_sprintf("%s:%lld", device, document_integer(link, "port"))
                            : json_string(device));
}

static bool has_result(const json_t *results, const json_t *name)
{
    const json_t *result;
    size_t index;

    json_array_foreach (results, index, result)
        if (json_equal(json_object_get(result, "device"), name))
            return true;
    return false;
}

static void set_random_key(oob_config *config)
{
    unsigned char key[OOB_KEY_MIN];

    if (getentropy(key, sizeof key) != 0)
        command_fail("tool-call-failed", HELP_ARGS("call", "getentropy", "cause", strerror(errno)));
    command_check(oob_config_set_key(config, key, sizeof key, NULL), "oob_config_set_key");
}

bool selftest_show_refusal(oob_config *config)
{
    oob_endpoint *endpoint;
    oob_error *error;
    oob_event *event;
    bool shown = false;

    set_random_key(config);
    if (!succeeded(oob_open(config, &endpoint, &error), &error))
        return true;

    while ((event = oob_next_event(endpoint))) {
        if (oob_event_type(event) == OOB_EVENT_NOTICE) {
            help_print(oob_error_text(oob_event_error(event)));
            shown = true;
        }
        oob_event_free(event);
    }
    oob_close(endpoint);
    return shown;
}

json_t *selftest_run(oob_config *config, const json_t *links)
{
    unsigned char *source = command_need(payload_source_new(LARGEST_BYTES));
    json_t *results = command_need(json_array());
    const json_t *link;
    size_t index;

    set_random_key(config);
    json_array_foreach (links, index, link) {
        const char *kind = document_text(link, "link");
        json_t *name = name_of(link);

        if (json_is_true(json_object_get(link, "used")) && !has_result(results, name)) {
            command_set(config, "link", kind);
            command_set(config, strcmp(kind, "ud") == 0 ? "device" : "iface",
                        json_string_value(name));
            document_append(results,
                            json_pack("{s:s, s:O, s:b}", "link", kind, "device", name, "passed",
                                      passes(config, source, json_string_value(name))));
        }
        json_decref(name);
    }
    free(source);
    return results;
}
