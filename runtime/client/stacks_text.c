#include "runtime/client/stacks_text.h"

#include <stdlib.h>

#include "runtime/hosts/fold.h"
#include "runtime/util/memory.h"

#define BRIEF_STACKS 8
#define BRIEF_FRAMES 12

static const char *text_of(json_t *stack, const char *key)
{
    return json_string_value(json_object_get(stack, key));
}

/* Such as "rank 2 on h2: read_mesh (stopped)". */
static void print_heading(FILE *stream, json_t *stack, bool is_commonest)
{
    json_t *ranks = json_object_get(stack, "ranks");
    size_t count = json_array_size(ranks);
    uint32_t *numbers = memory_new(count, sizeof *numbers);
    const char *where = text_of(stack, "where");
    const char *note = text_of(stack, "note");

    for (size_t index = 0; index < count; index++)
        numbers[index] = (uint32_t)json_integer_value(json_array_get(ranks, index));

    char *folded = fold_numbers(numbers, count);

    (void)fprintf(stream, "%s %s", count == 1 ? "rank" : "ranks", folded);
    if (text_of(stack, "host") && (count == 1 || !is_commonest))
        (void)fprintf(stream, " on %s", text_of(stack, "host"));
    if (where && note)
        (void)fprintf(stream, ": %s (%s)\n", where, note);
    else if (where || note)
        (void)fprintf(stream, ": %s\n", where ? where : note);
    else
        (void)fputs(": no stack could be read\n", stream);
    free(folded);
    free(numbers);
}

static void print_frames(FILE *stream, json_t *frames, bool brief)
{
    size_t count = json_array_size(frames);
    size_t shown = brief && count > BRIEF_FRAMES ? BRIEF_FRAMES - 1 : count;

    for (size_t index = 0; index < shown; index++)
        (void)fprintf(stream, "    %s\n", json_string_value(json_array_get(frames, index)));
    if (shown < count)
        (void)fprintf(stream, "    (%zu more)\n", count - shown);
}

char *stacks_text(json_t *stacks, bool brief)
{
    size_t count = json_array_size(stacks);
    size_t skipped = brief && count > BRIEF_STACKS ? count - BRIEF_STACKS + 1 : 0;
    char *text;
    size_t size;
    FILE *stream = memory_check(open_memstream(&text, &size));

    for (size_t index = 0; index < count; index++) {
        print_heading(stream, json_array_get(stacks, index), index == 0);
        print_frames(stream, json_object_get(json_array_get(stacks, index), "frames"), brief);
        if (index == 0 && skipped > 0) {
            (void)fprintf(stream, "(%zu other stacks)\n", skipped);
            index += skipped;
        }
    }
    memory_close(stream);
    return text;
}
