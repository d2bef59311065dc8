/* oob-ping --serve. The responder does the answering; this tells the person what is going on. */
#include <math.h>
#include <stdio.h>

#include "help/help.h"
#include "oob/tools/command.h"
#include "oob/tools/document.h"
#include "oob/tools/ping/key.h"
#include "oob/tools/ping/modes.h"
#include "oob/tools/ping/session.h"

#define KEY_CHECK_SECONDS 0.5
#define KEY_REPORT_SECONDS 10.0

/* A killed client says no goodbye; this is when its state goes. */
#define CLIENT_TIMEOUT_MS 60000

struct key_watch {
    uint64_t reported;
    double quiet_until;
};

static void report_wrong_keys(const struct session *session, const struct key_origin *key,
                              struct key_watch *watch)
{
    uint64_t seen = session_counter(session, "wrong_key_packets");
    double now = session_now();

    if (seen == watch->reported || now < watch->quiet_until)
        return;

    help_show("ping-wrong-key",
              HELP_ARGS("count", HELP_NUMBER(seen - watch->reported), "file", key->path));
    watch->reported = seen;
    watch->quiet_until = now + KEY_REPORT_SECONDS;
}

static void announce(const struct session *session)
{
    const char *address = oob_address(session->endpoint);

    if (session->options->json) {
        json_t *document = command_need(json_pack("{s:s}", "address", address));

        document_print(document);
        json_decref(document);
    } else {
        puts(address);
        command_flush();
    }
}

int server_main(const struct ping_options *options)
{
    struct key_origin key;
    struct key_watch watch = {0};
    struct session session;

    key_load(options, &key);
    session_open(&session, options);
    announce(&session);

    double end = session_now() + options->deadline_seconds;
    while (!session.interrupts && session_now() < end) {
        oob_event *event = session_next(&session, fmin(end, session_now() + KEY_CHECK_SECONDS));

        if (event && oob_event_type(event) == OOB_EVENT_CONNECTED)
            oob_watch(session.endpoint, oob_event_peer(event), CLIENT_TIMEOUT_MS);
        oob_event_free(event);
        report_wrong_keys(&session, &key, &watch);
    }

    session_close(&session);
    return COMMAND_SUCCEEDED;
}
