/* The two links of a simulated host. They check that the endpoint keeps its side of link.h. */
#ifndef TESTS_SIM_TRANSPORT_FAKE_LINK_H
#define TESTS_SIM_TRANSPORT_FAKE_LINK_H

#include "tests/sim/transport/network.h"

struct fake_link;

/* False if there is no room for the packet, which is then still the caller's. */
bool fake_link_take(struct fake_link *link, struct packet *packet);

/* When its descriptor is next readable, or NEVER. */
uint64_t fake_link_readable_at(const struct fake_link *link);

/* Announces that the host's port on a net has changed. */
void fake_link_announce(const struct host *host, enum net net);

#endif
