/* Reads the input as a copy's manifest, and as sealed data. */
#include <string.h>

#include "runtime/copy/manifest.h"
#include "runtime/copy/wire.h"
#include "runtime/util/memory.h"
#include "tests/fuzz/fuzz.h"

/* No entry's path leaves the folder that it is put under, or passes through a link. */
static void check_paths(const struct manifest *manifest)
{
    for (uint32_t index = 0; index < manifest->count; index++) {
        const struct entry *entry = &manifest->entries[index];
        char *path = manifest_path(manifest, index, "top");
        uint32_t names = 0;

        for (char *rest = path; rest; names++) {
            const char *name = strsep(&rest, "/");

            check(name[0] && strcmp(name, ".") != 0 && strcmp(name, "..") != 0);
        }
        check(names == entry->depth + 1);
        check(entry->parent == ENTRY_NONE || manifest->entries[entry->parent].type == ENTRY_FOLDER);
        free(path);
    }
}

static void check_seal(const uint8_t *data, size_t size)
{
    static const unsigned char key[COPY_KEY_SIZE] = {1};
    unsigned char *sealed = memory_new(size + SEAL_OVERHEAD_BYTES, 1);
    unsigned char *opened = memory_new(size + 1, 1);

    check(!copy_unseal(opened, data, size, key));
    copy_seal(sealed, data, size, (struct seal_place){7, size}, key);
    check(copy_unseal(opened, sealed, size + SEAL_OVERHEAD_BYTES, key));
    check(memcmp(opened, data, size) == 0 && copy_sealed_place(sealed).offset == size);

    sealed[size ? data[0] % (size + SEAL_OVERHEAD_BYTES) : 0] ^= 1;
    check(!copy_unseal(opened, sealed, size + SEAL_OVERHEAD_BYTES, key));
    free(opened);
    free(sealed);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct manifest manifest = {0};

    if (manifest_decode(&manifest, data, size)) {
        size_t again_size;
        void *again = manifest_encode(&manifest, &again_size);

        check(again_size == size && memcmp(again, data, size) == 0);
        check_paths(&manifest);
        free(again);
    }
    manifest_clear(&manifest);
    check_seal(data, size);
    return 0;
}
