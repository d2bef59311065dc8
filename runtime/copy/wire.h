/* What a copy's sender and its stores say to each other, in the order below.
 *
 * The files lane is the one that liboob does not encrypt, so that a relay can lend a piece to the
 * device as it came. The sender seals all that it puts there, once, under a key that it makes for
 * this copy. A seal also binds a piece to its file and offset, which verifies each file from the
 * sender's read to the store's write. */
#ifndef RUNTIME_COPY_WIRE_H
#define RUNTIME_COPY_WIRE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "runtime/copy/digests.h"

#define COPY_KEY "copy.key" /* on the control lane */
#define COPY_MANIFEST "copy.manifest"

/* Only where the manifest has a destination, since a host may then have some of the files. A host's
 * two answers hold a bit for each entry. */
#define COPY_SIMILAR "copy.similar" /* from each host: it has a file of that size and mode */
#define COPY_DIGESTS "copy.digests" /* struct wire_digest for each that is similar anywhere */
#define COPY_SAME "copy.same"       /* from each host: and of that content */
#define COPY_QUIT "copy.quit"       /* from a host that has failed, in place of its answers */

#define COPY_PIECE "copy.piece" /* of each file that some host lacks; an empty file has one too */
#define COPY_END "copy.end"

#define COPY_KEY_SIZE 32
#define COPY_PIECE_BYTES ((size_t)256 << 10)

/* Sealed data is its place, the bytes, and a tag. */
#define SEAL_PLACE_BYTES 12
#define SEAL_OVERHEAD_BYTES (SEAL_PLACE_BYTES + 16)

/* No two things are sealed with one key and one place. */
struct seal_place {
    uint32_t entry;
    uint64_t offset;
};

#define PLACE_OF_MANIFEST ((struct seal_place){UINT32_MAX, 0})
#define PLACE_OF_DIGESTS ((struct seal_place){UINT32_MAX, 1})

struct wire_digest {
    uint32_t entry; /* big-endian */
    unsigned char digest[DIGEST_SIZE];
};

/* Fills `size + SEAL_OVERHEAD_BYTES` bytes of `sealed`. */
void copy_seal(void *sealed, const void *bytes, size_t size, struct seal_place place,
               const unsigned char key[COPY_KEY_SIZE]);

/* Where sealed data claims to belong. It must have SEAL_OVERHEAD_BYTES at least. */
struct seal_place copy_sealed_place(const void *sealed);

/* Fills `size - SEAL_OVERHEAD_BYTES` bytes. False unless they were sealed with this key. */
bool copy_unseal(void *bytes, const void *sealed, size_t size,
                 const unsigned char key[COPY_KEY_SIZE]);

static inline size_t bitmap_size(uint32_t bits)
{
    return bits / 8 + 1;
}

#endif
