/* An endpoint that a child inherits is harmless there. */
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tests/unit/embedding/sides.h"

static bool is_refused_everywhere(oob_endpoint *endpoint, oob_peer peer, const char *address)
{
    oob_error *error = NULL;
    oob_region *region;
    oob_table *table;
    uint64_t value;
    const int statuses[] = {
        oob_send(endpoint, peer, 0, "child", 5, 0),
        oob_sendv(endpoint, peer, 0, NULL, 0, 0, NULL),
        oob_process(endpoint),
        oob_wait(endpoint, -1),
        oob_watch(endpoint, peer, 1),
        oob_ping(endpoint, peer, 1),
        oob_register(endpoint, "text", 4, &region, NULL),
        oob_counter(endpoint, "peers", &value),
        oob_list_counters(endpoint, &table),
        oob_list_routes(endpoint, peer, &table),
        oob_connect(endpoint, address, &peer, NULL),
        oob_disconnect(endpoint, peer),
        oob_shutdown(endpoint, -1, &error),
    };

    for (size_t i = 0; i < sizeof statuses / sizeof *statuses; i++)
        if (statuses[i] != OOB_CLOSED)
            return false;
    return strcmp(oob_error_topic(error), "endpoint-inherited") == 0 && oob_fd(endpoint) == -1 &&
           !oob_next_event(endpoint);
}

TEST(a_child_that_uses_and_closes_an_inherited_endpoint_harms_nobody)
{
    struct sides sides = sides_open(NULL);
    static char registered[8192];
    oob_region *region;
    int status;

    REQUIRE(oob_register(sides.near, registered, sizeof registered, &region, NULL) == OOB_OK);
    deliver(sides.near, sides.peer, "before", 6);
    oob_event *kept = await(sides.far, OOB_EVENT_MESSAGE);

    pid_t child = fork();
    if (child == 0) {
        bool is_refused = is_refused_everywhere(sides.near, sides.peer, oob_address(sides.far));

        oob_event_free(kept);
        oob_deregister(region);
        sides_close(&sides);
        _exit(!is_refused);
    }
    REQUIRE(waitpid(child, &status, 0) == child);
    CU_ASSERT_EQUAL(status, 0);

    /* A packet of the child's would have ended the connection, or used up this one's number. */
    deliver(sides.near, sides.peer, registered, sizeof registered);
    oob_event *next = await(sides.far, OOB_EVENT_MESSAGE);
    CU_ASSERT(oob_event_size(next) == sizeof registered);
    CU_ASSERT(oob_event_peer(next) == oob_event_peer(kept));
    CU_ASSERT_EQUAL(counter(sides.far, "duplicate_packets"), 0);
    oob_event_free(next);
    oob_event_free(kept);
    sides_close(&sides);
}
