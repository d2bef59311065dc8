#include "runtime/plan/words.h"

#include <stdlib.h>

#include "runtime/plan/memory.h"

void words_add(struct words *words, const char *word)
{
    words_take(words, memory_copy(word));
}

void words_take(struct words *words, char *word)
{
    if (!words->items)
        words->items = memory_grow(NULL, 0, sizeof *words->items);
    words->items = memory_grow(words->items, words->count + 1, sizeof *words->items);

    words->items[words->count++] = word;
    words->items[words->count] = NULL;
}

void words_clear(struct words *words)
{
    for (size_t i = 0; i < words->count; i++)
        free(words->items[i]);
    free(words->items);
    *words = (struct words){0};
}
