/* A run of consecutive numbers, such as hosts or ranks. */
#ifndef RUNTIME_UTIL_SPAN_H
#define RUNTIME_UTIL_SPAN_H

#include <stdbool.h>

/* The most hosts in a job or an instance. */
#define HOSTS_MAX 262144U

struct span {
    int first;
    int count;
};

bool span_holds(struct span span, int number);

/* The numbers that are in both; the count is 0 if there are none. */
struct span span_overlap(struct span one, struct span other);

#endif
