/* Pinned memory: registering it, counting it, and sharing RLIMIT_MEMLOCK out. */
#ifndef OOB_LINK_UD_MEMORY_H
#define OOB_LINK_UD_MEMORY_H

#include <infiniband/verbs.h>

#include "oob/link/ud/common.h"

/* How many bytes this process may pin; SIZE_MAX for any number. */
size_t ud_memlock_limit(void);

/* The limit is shared out: a quarter for the ports to start with, a quarter and what is left of the
 * first for their pools to grow, and three eighths for lazy registrations. */
#define UD_START_SHARE(limit) ((limit) / 4)
#define UD_POOLS_SHARE(limit) ((limit) / 2)
#define UD_LOANS_SHARE(limit) ((limit) / 8 * 3)

/* How much more the limit itself allows. */
size_t ud_memlock_left(const struct ud_common *common);

/* How many more bytes a pool may take that has grown by `grown_bytes` so far. */
size_t ud_growth_allowance(const struct ud_common *common, size_t grown_bytes);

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
