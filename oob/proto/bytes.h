/* Little-endian integers in byte buffers. */
#ifndef OOB_PROTO_BYTES_H
#define OOB_PROTO_BYTES_H

#include <endian.h>
#include <stdint.h>
#include <string.h>

/* Writes the low `size` bytes of a value, and returns the place after them. */
static inline uint8_t *bytes_put(uint8_t *place, uint64_t value, size_t size)
{
    value = htole64(value);
    memcpy(place, &value, size);
    return place + size;
}

/* Reads `size` bytes, which the caller knows to be there, and moves past them. */
static inline uint64_t bytes_take(const uint8_t **place, size_t size)
{
    uint64_t value = 0;

    memcpy(&value, *place, size);
    *place += size;
    return le64toh(value);
}

#endif
