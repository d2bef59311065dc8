#include "tests/unit/embedding/sides.h"

oob_endpoint *side_open(const char *const *options)
{
    static const char key[OOB_KEY_MIN] = "no secret: for these tests alone";
    oob_config *config = oob_config_new();
    oob_endpoint *endpoint;

    REQUIRE(config && oob_config_set_key(config, key, sizeof key, NULL) == OOB_OK);
    if (!getenv("OOB_LINK")) {
        REQUIRE(oob_config_set(config, "link", "udp", NULL) == OOB_OK);
        REQUIRE(oob_config_set(config, "iface", "127.0.0.1", NULL) == OOB_OK);
    }
    for (; options && options[0]; options += 2)
        REQUIRE(oob_config_set(config, options[0], options[1], NULL) == OOB_OK);
    REQUIRE(oob_open(config, &endpoint, NULL) == OOB_OK);
    oob_config_free(config);
    return endpoint;
}

oob_peer side_connect(oob_endpoint *endpoint, const oob_endpoint *other)
{
    oob_peer peer;

    REQUIRE(oob_connect(endpoint, oob_address(other), &peer, NULL) == OOB_OK);
    return peer;
}

struct sides sides_open(const char *const *options)
{
    struct sides sides = {.near = side_open(options), .far = side_open(options)};

    sides.peer = side_connect(sides.near, sides.far);
    return sides;
}

void sides_close(const struct sides *sides)
{
    oob_close(sides->near);
    oob_close(sides->far);
}

oob_event *await(oob_endpoint *endpoint, int type)
{
    for (;;) {
        REQUIRE(oob_wait(endpoint, WAIT_LIMIT_MS) == OOB_OK);

        oob_event *event = oob_next_event(endpoint);
        if (event && oob_event_type(event) == type)
            return event;
        oob_event_free(event);
    }
}

void deliver(oob_endpoint *endpoint, oob_peer peer, const void *data, size_t size)
{
    const struct iovec piece = {(void *)data, size};

    REQUIRE(oob_sendv(endpoint, peer, 0, &piece, 1, 0, NULL) == OOB_OK);
    oob_event *sent = await(endpoint, OOB_EVENT_SENT);
    REQUIRE(oob_event_status(sent) == OOB_OK);
    oob_event_free(sent);
}

uint64_t counter(const oob_endpoint *endpoint, const char *name)
{
    uint64_t value;

    REQUIRE(oob_counter(endpoint, name, &value) == OOB_OK);
    return value;
}
