#include "tests/unit/library/couple.h"

#include <poll.h>

#include "tests/support/unit.h"

int open_endpoint(oob_endpoint **endpoint, oob_error **error)
{
    oob_config *config = oob_config_new();
    int status = config ? oob_config_set(config, "iface", "127.0.0.1", NULL) : OOB_NO_MEMORY;

    if (status == OOB_OK)
        status = oob_config_set(config, "link", "udp", NULL);
    if (status == OOB_OK)
        status = oob_config_set(config, "progress", "manual", NULL);
    if (status == OOB_OK)
        status = oob_config_set_key(config, "a key that is only for these tests", 32, NULL);
    if (status == OOB_OK)
        status = oob_open(config, endpoint, error);
    oob_config_free(config);
    return status;
}

struct couple couple_open(void)
{
    struct couple couple;

    REQUIRE(open_endpoint(&couple.sides[0], NULL) == OOB_OK);
    REQUIRE(open_endpoint(&couple.sides[1], NULL) == OOB_OK);
    REQUIRE(oob_connect(couple.sides[0], oob_address(couple.sides[1]), &couple.peer, NULL) == 0);
    return couple;
}

void couple_close(const struct couple *couple)
{
    oob_close(couple->sides[0]);
    oob_close(couple->sides[1]);
}

oob_event *await(const struct couple *couple, int side, int type)
{
    struct pollfd polled[] = {{oob_fd(couple->sides[0]), POLLIN, 0},
                              {oob_fd(couple->sides[1]), POLLIN, 0}};

    for (;;) {
        oob_event *event;

        while ((event = oob_next_event(couple->sides[side]))) {
            if (oob_event_type(event) == type)
                return event;
            oob_event_free(event);
        }
        REQUIRE(poll(polled, 2, PATIENCE_MS) > 0);
        for (int i = 0; i < 2; i++)
            REQUIRE(!polled[i].revents || oob_process(couple->sides[i]) == OOB_OK);
    }
}
