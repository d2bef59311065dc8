#include "runtime/messages/limits.h"

#include <sys/param.h>
#include <sys/stat.h>

#include "runtime/util/descriptors.h"
#include "runtime/util/memory.h"

static bool has(const struct limits *limits, int which)
{
    return limits->present & 1U << which;
}

static void set(struct limits *limits, int which, json_int_t value)
{
    limits->present |= 1U << which;
    limits->values[which] = value;
}

struct limits limits_own(void)
{
    struct limits limits = {0};
    struct rlimit limit;

    for (int resource = 0; resource < LIMIT_FILE_MASK; resource++) {
        if (getrlimit(resource, &limit) == 0)
            set(&limits, resource, (json_int_t)limit.rlim_cur);
    }
    set(&limits, RLIMIT_NOFILE, (json_int_t)descriptors_given_limit()->rlim_cur);
    set(&limits, LIMIT_NICE, getpriority(PRIO_PROCESS, 0));

    mode_t mask = umask(ACCESSPERMS);

    umask(mask);
    set(&limits, LIMIT_FILE_MASK, mask);
    return limits;
}

struct limits limits_changed(const struct limits *earlier)
{
    struct limits own = limits_own();
    struct limits changed = {0};

    for (int i = 0; i < LIMITS; i++) {
        if (has(&own, i) && has(earlier, i) && own.values[i] != earlier->values[i])
            set(&changed, i, own.values[i]);
    }
    return changed;
}

/* An array of them all, with null for those that are absent. */
json_t *limits_pack(const struct limits *limits)
{
    if (!limits->present)
        return NULL;

    json_t *packed = memory_check(json_array());

    for (int i = 0; i < LIMITS; i++) {
        json_t *value = has(limits, i) ? json_integer(limits->values[i]) : json_null();

        if (json_array_append_new(packed, value))
            memory_exhausted();
    }
    return packed;
}

bool limits_unpack(struct limits *limits, json_t *packed)
{
    *limits = (struct limits){0};
    for (int i = 0; i < LIMITS; i++) {
        json_t *value = json_array_get(packed, (size_t)i);

        if (json_is_integer(value))
            set(limits, i, json_integer_value(value));
    }
    return !packed || json_array_size(packed) == LIMITS;
}

void limits_apply(const struct limits *limits)
{
    struct rlimit limit;

    for (int resource = 0; resource < LIMIT_FILE_MASK; resource++) {
        if (has(limits, resource) && getrlimit(resource, &limit) == 0) {
            limit.rlim_cur = MIN((rlim_t)limits->values[resource], limit.rlim_max);
            (void)setrlimit(resource, &limit);
        }
    }
    if (has(limits, LIMIT_FILE_MASK))
        umask((mode_t)limits->values[LIMIT_FILE_MASK]);
    if (has(limits, LIMIT_NICE))
        (void)setpriority(PRIO_PROCESS, 0, (int)limits->values[LIMIT_NICE]);
}
