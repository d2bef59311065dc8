#include "runtime/messages/environment.h"

#include <stdlib.h>
#include <string.h>

#include "runtime/util/memory.h"

#define WITHDRAWN '='

static int compare_names(const void *one, const void *other)
{
    const char *left = *(const char *const *)one;
    const char *right = *(const char *const *)other;

    return strncmp(left, right, strcspn(left, "=") + 1);
}

static int compare_whole(const void *one, const void *other)
{
    return strcmp(*(const char *const *)one, *(const char *const *)other);
}

static const char **sorted(const struct strv *strv)
{
    const char **items = memory_new(strv->count + 1, sizeof *items);

    for (size_t i = 0; i < strv->count; i++)
        items[i] = strv->items[i];
    qsort(items, strv->count, sizeof *items, compare_whole);
    return items;
}

struct bytes environment_pack(const struct strv *forwarded, const struct strv *inherited)
{
    char *data;
    size_t size;
    FILE *stream = memory_check(open_memstream(&data, &size));
    const char **present = sorted(forwarded);

    for (size_t i = 0; i < forwarded->count; i++) {
        if (forwarded->items[i][0] != WITHDRAWN)
            fwrite(forwarded->items[i], strlen(forwarded->items[i]) + 1, 1, stream);
    }
    for (size_t i = 0; i < inherited->count; i++) {
        if (!bsearch(&inherited->items[i], present, forwarded->count, sizeof *present,
                     compare_names))
            fprintf(stream, "%c%s%c", WITHDRAWN, inherited->items[i], '\0');
    }
    free(present);
    memory_close(stream);
    return (struct bytes){data, size};
}

void environment_unpack(struct bytes packed, struct strv *forwarded, char *const *own,
                        struct strv *kept)
{
    struct strv withdrawn = {0};

    for (size_t offset = 0; offset < packed.size;) {
        const char *variable = (const char *)packed.data + offset;

        if (variable[0] == WITHDRAWN)
            strv_add(&withdrawn, variable + 1);
        else
            strv_add(forwarded, variable);
        offset += strlen(variable) + 1;
    }

    const char **absent = sorted(&withdrawn);

    for (; own && *own; own++) {
        if (!bsearch(own, absent, withdrawn.count, sizeof *absent, compare_whole))
            strv_add(kept, *own);
    }
    free(absent);
    strv_clear(&withdrawn);
}
