/* What a process inherits beside its environment: soft limits, the file mask and the nice value.
 *
 * An instance's daemons have theirs from `oob start` or from a login. So a job brings along those
 * that its client has changed since. */
#ifndef RUNTIME_MESSAGES_LIMITS_H
#define RUNTIME_MESSAGES_LIMITS_H

#include <stdbool.h>
#include <stdint.h>
#include <sys/resource.h>

#include <jansson.h>

/* After the resources of getrlimit(). */
enum {
    LIMIT_FILE_MASK = RLIMIT_RTTIME + 1,
    LIMIT_NICE,
    LIMITS
};

struct limits {
    uint32_t present; /* a bit for each value */
    json_int_t values[LIMITS];
};

struct limits limits_own(void);

/* This process's, where they differ from `earlier`. */
struct limits limits_changed(const struct limits *earlier);

/* NULL stands for none. */
json_t *limits_pack(const struct limits *limits);
bool limits_unpack(struct limits *limits, json_t *packed);

/* Takes them on, as far as this host allows. It makes only system calls, for use after vfork(). */
void limits_apply(const struct limits *limits);

#endif
