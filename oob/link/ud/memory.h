/* Pinned memory: registering it, counting it, and sharing RLIMIT_MEMLOCK out. */
#ifndef OOB_LINK_UD_MEMORY_H
#define OOB_LINK_UD_MEMORY_H

#include <infiniband/verbs.h>

#include "oob/link/ud/common.h"

/* How many bytes this process may pin; SIZE_MAX for any number. */
size_t ud_memlock_limit(void);

/* The most that grown pools may take of the limit, and likewise the lazy registrations. */
size_t ud_memlock_share(const struct ud_common *common);

/* What a registration is charged: the whole pages that it touches. */
size_t ud_pinned_size(const void *data, size_t size);

/* Whether a registration that failed with `error` ran into the limit. */
bool ud_memlock_is_cause(const struct ud_common *common, int error);

/* Gives the limit, the need and the remedy, when `more` bytes could not be pinned. */
struct help_report *ud_memlock_report(const struct ud_common *common, size_t more,
                                      const char *consequence);

/* Registers a user's bytes for the device to read. NULL, with errno, if it is refused. */
struct ibv_mr *ud_pin(struct ud_common *common, struct ibv_pd *pd, const void *data, size_t size);
void ud_unpin(struct ud_common *common, struct ibv_mr *mr);

/* Tells the user that bytes are being copied because ud_pin() failed with `error`. */
void ud_notify_copying(struct ud_common *common, struct ibv_pd *pd, size_t size, int error);

/* Says why ud_pin() failed with `error`. */
struct help_report *ud_pin_report(const struct ud_common *common, struct ibv_pd *pd, size_t size,
                                  int error, const char *consequence);

/* Maps and registers zeroed memory for a pool; it is at the result's `addr`. NULL with errno. */
struct ibv_mr *ud_block_new(struct ud_common *common, struct ibv_pd *pd, size_t size, int access);
void ud_block_free(struct ud_common *common, struct ibv_mr *block);

#endif
