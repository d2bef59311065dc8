/* A client's forwarded variables as they travel: apart from the plan, so that an ensemble sends
 * them once.
 *
 * Each NAME=VALUE ends with a NUL. One with a "=" before it is withdrawn: daemons may have
 * inherited it from `oob start`, but the client no longer has it. */
#ifndef RUNTIME_MESSAGES_ENVIRONMENT_H
#define RUNTIME_MESSAGES_ENVIRONMENT_H

#include "runtime/messages/job.h"
#include "runtime/util/strv.h"

/* `inherited` are the variables that the instance was started with. The data are for free(). */
struct bytes environment_pack(const struct strv *forwarded, const struct strv *inherited);

/* Appends the forwarded variables to `forwarded`, and those of `own` that are not withdrawn to
 * `kept`. The bytes must end with a NUL, if there are any. */
void environment_unpack(struct bytes packed, struct strv *forwarded, char *const *own,
                        struct strv *kept);

#endif
