#include "runtime/util/strv.h"

#include <stdlib.h>
#include <string.h>

#include "runtime/util/memory.h"

void strv_add(struct strv *strv, const char *text)
{
    strv_take(strv, memory_copy(text));
}

void strv_take(struct strv *strv, char *text)
{
    if (!strv->items)
        strv->items = memory_grow(NULL, 0, sizeof *strv->items);
    strv->items = memory_grow(strv->items, strv->count + 1, sizeof *strv->items);

    strv->items[strv->count++] = text;
    strv->items[strv->count] = NULL;
}

void strv_clear(struct strv *strv)
{
    for (size_t i = 0; i < strv->count; i++)
        free(strv->items[i]);
    free(strv->items);
    *strv = (struct strv){0};
}

const char *environment_get(char *const *environment, const char *name)
{
    size_t length = strlen(name);

    for (; environment && *environment; environment++) {
        if (strncmp(*environment, name, length) == 0 && (*environment)[length] == '=')
            return *environment + length + 1;
    }
    return NULL;
}
