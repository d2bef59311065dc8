#include "runtime/util/span.h"

#include <sys/param.h>

bool span_holds(struct span span, int number)
{
    return number >= span.first && number < span.first + span.count;
}

struct span span_overlap(struct span one, struct span other)
{
    int first = MAX(one.first, other.first);
    int end = MIN(one.first + one.count, other.first + other.count);

    return (struct span){first, end > first ? end - first : 0};
}
