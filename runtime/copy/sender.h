/* Sends files to every host of a job, for `oob copy` and --preload. store.h takes them there, and
 * wire.h says what passes between the two. */
#ifndef RUNTIME_COPY_SENDER_H
#define RUNTIME_COPY_SENDER_H

#include <ev.h>

#include "help/help.h"
#include "runtime/copy/source.h"
#include "runtime/overlay/channel.h"

struct copy_sender;

/* A source has changed or can no longer be read. Nothing more is sent, and the caller must end the
 * job, whose hosts would wait. The report lives until this returns. */
typedef void copy_sender_failed(void *context, const struct help_report *failure);

/* Call after sending the job. The files follow from the loop, as the channel has room. `source` is
 * borrowed, and may serve one sender after another. */
struct copy_sender *copy_sender_new(struct ev_loop *loop, struct channel *channel,
                                    const struct copy_source *source, copy_sender_failed *failed,
                                    void *context);

/* The host, or only its shell, is gone, and its answers are no longer waited for. */
void copy_sender_lose_host(struct copy_sender *sender, int host);

/* Before the channel is closed. Accepts NULL. */
void copy_sender_free(struct copy_sender *sender);

#endif
