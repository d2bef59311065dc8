/* Both halves of oob-ping, on loopback, against an endpoint that has the key but spoils bytes. */
#include <endian.h>
#include <math.h>
#include <pthread.h>
#include <string.h>

#include "oob/tools/payload.h"
#include "oob/tools/ping/probe.h"
#include "tests/support/unit.h"

#define SIZE_BYTES 100
#define ECHOES 6
#define PATIENCE_SECONDS 60

struct scene {
    struct ping_options options;
    struct session session;
    oob_endpoint *spoiler;
    unsigned char *source;
};

static void scene_open(struct scene *scene)
{
    static const char key[OOB_KEY_MIN] = "any";
    oob_config *config = oob_config_new();

    REQUIRE(config && oob_config_set_key(config, key, sizeof key, NULL) == OOB_OK);
    REQUIRE(oob_config_set(config, "link", "udp", NULL) == OOB_OK);
    REQUIRE(oob_config_set(config, "iface", "lo", NULL) == OOB_OK);
    *scene = (struct scene){.options.config = config, .source = payload_source_new(SIZE_BYTES)};
    REQUIRE(scene->source && oob_open(config, &scene->spoiler, NULL) == OOB_OK);
    session_open(&scene->session, &scene->options);
}

static void scene_close(struct scene *scene)
{
    session_close(&scene->session);
    oob_close(scene->spoiler);
    ping_options_free(&scene->options);
    free(scene->source);
}

/* Of each three echoes, one is right, one has a flipped bit and one is short. */
static void *echo_badly(void *endpoint)
{
    for (unsigned count = 0; count < ECHOES;) {
        if (oob_wait(endpoint, PATIENCE_SECONDS * 1000) != OOB_OK)
            break;

        oob_event *event = oob_next_event(endpoint);
        if (oob_event_size(event) == SIZE_BYTES) {
            unsigned char bytes[SIZE_BYTES];

            memcpy(bytes, oob_event_data(event), sizeof bytes);
            bytes[SIZE_BYTES - 1] ^= count % 3 == 1;
            oob_send(endpoint, oob_event_peer(event),
                     TAG_ECHO_REPLY | (oob_event_tag(event) & TAG_SEQUENCE), bytes,
                     sizeof bytes - (count % 3 == 2), 0);
            count++;
        }
        oob_event_free(event);
    }
    oob_shutdown(endpoint, 1000, NULL);
    return NULL;
}

TEST(a_spoiled_echo_is_not_counted_as_received)
{
    const struct workload workload = {.size = SIZE_BYTES, .count = ECHOES, .seconds = INFINITY};
    struct outcome outcome = {0};
    struct scene scene;
    pthread_t thread;

    scene_open(&scene);
    struct probe probe = {.session = &scene.session, .source = scene.source};
    REQUIRE(oob_connect(scene.session.endpoint, oob_address(scene.spoiler), &probe.peer, NULL) ==
            OOB_OK);
    REQUIRE(pthread_create(&thread, NULL, echo_badly, scene.spoiler) == 0);

    probe_echo(&probe, &workload, &outcome);
    CU_ASSERT_EQUAL(outcome.received, 2);
    CU_ASSERT_EQUAL(outcome.damaged, 4);

    oob_disconnect(scene.session.endpoint, probe.peer);
    pthread_join(thread, NULL);
    probe_clear(&probe);
    scene_close(&scene);
}

static struct tally await_tally(struct scene *scene)
{
    double deadline = session_now() + PATIENCE_SECONDS;
    struct tally tally = {0};

    for (bool found = false; !found;) {
        REQUIRE(session_now() < deadline);
        oob_event_free(session_next(&scene->session, 0));
        oob_wait(scene->spoiler, 1);

        oob_event *event = oob_next_event(scene->spoiler);
        found = event && oob_event_tag(event) == TAG_TALLY_REPLY;
        if (found)
            memcpy(&tally, oob_event_data(event), sizeof tally);
        oob_event_free(event);
    }
    return tally;
}

TEST(a_spoiled_or_misplaced_message_of_a_stream_is_tallied_as_damaged)
{
    static const struct {
        uint32_t number, payload;
    } messages[] = {{0, 0}, {1, 7}, {2, 2}, {4, 4}, {4, 4}};
    struct scene scene;
    oob_peer peer;

    scene_open(&scene);
    REQUIRE(oob_connect(scene.spoiler, oob_address(scene.session.endpoint), &peer, NULL) == OOB_OK);
    for (size_t i = 0; i < sizeof messages / sizeof *messages; i++)
        REQUIRE(oob_send(scene.spoiler, peer, TAG_STREAM | messages[i].number,
                         payload_of(scene.source, messages[i].payload), SIZE_BYTES, 0) == OOB_OK);
    REQUIRE(oob_send(scene.spoiler, peer, TAG_TALLY, NULL, 0, 0) == OOB_OK);

    struct tally tally = await_tally(&scene);
    CU_ASSERT_EQUAL(be64toh(tally.streamed), 3);
    CU_ASSERT_EQUAL(be64toh(tally.damaged), 2);
    scene_close(&scene);
}
