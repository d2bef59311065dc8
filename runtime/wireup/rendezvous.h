/* torchrun's meeting point, MASTER_ADDR and MASTER_PORT: a free port on rank 0's host, and an
 * address of that host which the others reach.
 *
 * Names will not do, since a host's may be only an alias of ssh's. So the hosts send the root their
 * addresses, and it answers with the one of host 0 that is nearest to the others'. */
#ifndef RUNTIME_WIREUP_RENDEZVOUS_H
#define RUNTIME_WIREUP_RENDEZVOUS_H

#include "runtime/overlay/channel.h"
#include "runtime/util/strv.h"

struct rendezvous;

/* On the root's end of a job's channel. It keeps nothing, and so needs no clean-up. */
void rendezvous_serve(struct channel *channel);

/* On each host's end. `ready` is called once, perhaps before this returns, with variables for the
 * ranks that the user's own should win over. There are none if host 0 is lost. */
struct rendezvous *rendezvous_new(struct channel *channel,
                                  void (*ready)(void *context, const struct strv *variables),
                                  void *context);

/* Accepts NULL. */
void rendezvous_free(struct rendezvous *rendezvous);

#endif
