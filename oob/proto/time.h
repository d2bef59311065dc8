/* The protocol has no clock. It is handed the time, in nanoseconds from any fixed moment. */
#ifndef OOB_PROTO_TIME_H
#define OOB_PROTO_TIME_H

#include <stdint.h>
#include <sys/param.h>

#define MICROSECOND ((uint64_t)1000)
#define MILLISECOND (1000 * MICROSECOND)
#define SECOND (1000 * MILLISECOND)
#define NEVER UINT64_MAX

/* Unlike MIN(), this works out each argument once. */
static inline uint64_t earlier(uint64_t one, uint64_t other)
{
    return one < other ? one : other;
}

#endif
