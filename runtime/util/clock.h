/* The time for deadlines and durations, which nobody can set. */
#ifndef RUNTIME_UTIL_CLOCK_H
#define RUNTIME_UTIL_CLOCK_H

#include <time.h>

static inline double clock_now_s(void)
{
    struct timespec now;

    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

#endif
