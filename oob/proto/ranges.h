/* The stream bytes that wait to be sent again, as sorted, separate ranges.
 *
 * The set never allocates. When it is full, a new range is joined to a neighbour, gap and all:
 * sending some bytes twice is harmless. */
#ifndef OOB_PROTO_RANGES_H
#define OOB_PROTO_RANGES_H

#include <stddef.h>
#include <stdint.h>

#define RANGES_MAX 32

struct range {
    uint64_t start, end;
};

struct ranges {
    size_t count;
    struct range items[RANGES_MAX];
};

void ranges_add(struct ranges *ranges, uint64_t start, uint64_t end);
void ranges_remove_below(struct ranges *ranges, uint64_t offset);

#endif
