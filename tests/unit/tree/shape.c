#include "runtime/overlay/shape.h"
#include "tests/support/unit.h"

#define MOST_HOSTS 70

/* Walks down from the root to `host`, checking each level on the way. */
static void check_path(int hosts, int fanout, int host)
{
    struct span below = {0, hosts};

    while (span_holds(below, host)) {
        int count = shape_child_count(below, fanout);
        int next = below.first;

        REQUIRE(count >= 1 && count <= fanout);
        for (int child = 0; child < count; child++) {
            struct span subtree = shape_child(below, fanout, child);

            REQUIRE(subtree.first == next && subtree.count >= 1);
            REQUIRE(abs(subtree.count - below.count / count) <= 1);
            next += subtree.count;
        }
        REQUIRE(next == below.first + below.count);

        struct span toward = shape_child(below, fanout, shape_child_toward(below, fanout, host));

        REQUIRE(span_holds(toward, host));
        if (toward.first == host)
            REQUIRE(shape_parent((struct span){0, hosts}, fanout, host) == below.first - 1);
        below = shape_below(toward);
    }
    CU_ASSERT_EQUAL(below.first, host + 1);
}

TEST(children_share_their_parents_hosts_evenly_at_every_size_and_fanout)
{
    for (int hosts = 1; hosts <= MOST_HOSTS; hosts++)
        for (int fanout = 1; fanout <= hosts + 1; fanout++)
            for (int host = 0; host < hosts; host++)
                check_path(hosts, fanout, host);
}

TEST(spans_overlap_in_the_hosts_that_both_hold)
{
    struct span both = span_overlap((struct span){2, 5}, (struct span){4, 9});

    CU_ASSERT(both.first == 4 && both.count == 3);
    CU_ASSERT_EQUAL(span_overlap((struct span){2, 2}, (struct span){4, 1}).count, 0);
    CU_ASSERT_EQUAL(span_overlap((struct span){9, 2}, (struct span){4, 1}).count, 0);
}
