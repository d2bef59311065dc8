#include "runtime/client/merge.h"

#include <string.h>

#include <utlist.h>

#define SHOW_TICKS 2   /* an unfinished line waits this long for its end */
#define OWNER_TICKS 20 /* on a terminal, others wait until it is this old */
#define ASK_TICKS_MAX 32

#define SAMPLE_BYTES 8000 /* a stream with a NUL this near its start is binary */
#define LIBC_BLOCK_BYTES 4096

/* A line that grows past this is passed on as it comes. Binary output has no lines to speak of. */
#define HELD_TEXT_BYTES_MAX ((uint64_t)64 << 20)
#define HELD_BINARY_BYTES_MAX ((uint64_t)1 << 20)

/* Rather than fill the disk behind a line that never ends, we end it. */
#define WAITING_BYTES_MAX ((uint64_t)1 << 30)

/* ---- Writing ---- */

static void put_text(struct spool *spool, const char *text)
{
    if (text)
        spool_append(spool, text, strlen(text));
}

static const char *newline_of(const struct merge *merge)
{
    return merge->raw_terminal ? "\r\n" : "\n";
}

/* Whether a newline too many does less harm than a line that is late. */
static bool is_tidy(const struct merge *merge)
{
    return merge->terminal || merge->labelled;
}

void merge_end_line(struct merge *merge)
{
    bool breaking = merge->within_line && (!merge->after_binary || is_tidy(merge));
    if (breaking)
        put_text(&merge->ready, newline_of(merge));
    if (merge->last) {
        merge->last->begun = false;
        merge->last->broken = breaking;
    }
    merge->last = NULL;
    merge->within_line = false;
}

static void unwatch(struct merge *merge, struct merge_source *source)
{
    if (source->is_watched)
        DL_DELETE(merge->watched, source);
    source->is_watched = false;
}

static void put_held(struct merge *merge, struct merge_source *source, struct spool *spool)
{
    if (!source->begun)
        put_text(spool, source->label);
    spool_move(spool, &source->held);
    unwatch(merge, source);
}

static bool must_wait(const struct merge *merge, const struct merge_source *source)
{
    return merge->owner && merge->owner != source;
}

/* Ends the source's current line with the first of these. */
static void put_lines(struct merge *merge, struct merge_source *source, const char *lines,
                      size_t size)
{
    struct spool *spool = must_wait(merge, source) ? &merge->waiting : &merge->ready;
    if (spool == &merge->ready) {
        if (!source->begun)
            merge_end_line(merge);
        merge->last = NULL;
        merge->within_line = false;
    }
    put_held(merge, source, spool);
    source->begun = source->redraws = false;
    source->line_size = 0;

    if (!source->label && !merge->raw_terminal) {
        spool_append(spool, lines, size);
        return;
    }
    for (const char *line = lines, *end; line < lines + size; line = end + 1) {
        end = memchr(line, '\n', (size_t)(lines + size - line));
        if (line != lines)
            put_text(spool, source->label);
        spool_append(spool, line, (size_t)(end - line));
        put_text(spool, newline_of(merge));
    }
}

/* ---- Unfinished lines ---- */

static void disown(struct merge *merge)
{
    merge->owner = NULL;
    if (merge->waiting.size > 0) {
        merge_end_line(merge);
        spool_move(&merge->ready, &merge->waiting);
    }
}

/* Makes the source's unfinished line the end of the stream. */
static void show(struct merge *merge, struct merge_source *source)
{
    if (!source->begun)
        merge_end_line(merge);
    put_held(merge, source, &merge->ready);
    source->begun = merge->within_line = true;
    merge->last = source;
    merge->after_binary = source->binary;
}

/* A progress bar is drawn again anyway, so other lines may come between. */
static void show_and_own(struct merge *merge, struct merge_source *source)
{
    show(merge, source);
    if (source->redraws || (source->binary && source->line_size > HELD_BINARY_BYTES_MAX)) {
        disown(merge);
    } else if (!merge->owner) {
        merge->owner = source;
        merge->owned_ticks = 0;
    }
}

static bool is_overlong(const struct merge_source *source)
{
    return source->line_size > (source->binary ? HELD_BINARY_BYTES_MAX : HELD_TEXT_BYTES_MAX);
}

static void continue_line(struct merge *merge, struct merge_source *source, const char *bytes,
                          size_t size)
{
    if (source->held.size == 0)
        source->held_ticks = 0;
    source->quiet_ticks = 0;
    source->line_size += size;
    source->redraws |= !source->binary && memchr(bytes, '\r', size);

    bool passing =
        !must_wait(merge, source) && (merge->owner == source || merge->sole || is_overlong(source));
    source->held.brief = passing && merge->ready.brief;
    spool_append(&source->held, bytes, size);

    if (passing) {
        show_and_own(merge, source);
    } else if (!source->is_watched && (merge->terminal || source->redraws || source->may_prompt)) {
        source->is_watched = true;
        DL_APPEND(merge->watched, source);
    }
}

static bool could_be_prompt(const struct merge_source *source)
{
    return source->may_prompt && !source->mid_block && source->quiet_ticks >= SHOW_TICKS;
}

/* Soon after the line has stopped, and then less and less often. */
static bool is_time_to_ask(unsigned ticks)
{
    return ticks % ASK_TICKS_MAX == 0 || (ticks < ASK_TICKS_MAX && (ticks & (ticks - 1)) == 0);
}

bool merge_needs_ticks(const struct merge *merge)
{
    return merge->watched || (merge->terminal && merge->owner &&
                              (merge->owned_ticks < OWNER_TICKS || merge->waiting.size > 0));
}

bool merge_tick(struct merge *merge)
{
    if (merge->terminal && merge->owner && ++merge->owned_ticks >= OWNER_TICKS)
        disown(merge);

    bool ask = false;
    struct merge_source *source;
    struct merge_source *next;
    DL_FOREACH_SAFE (merge->watched, source, next) {
        source->held_ticks++;
        source->quiet_ticks++;
        if (!merge->terminal && !source->redraws)
            ask |= could_be_prompt(source) && is_time_to_ask(source->quiet_ticks);
        else if (!merge->owner && source->held_ticks >= SHOW_TICKS)
            show_and_own(merge, source);
    }
    return ask && !merge->owner;
}

void merge_prompt(struct merge *merge, struct merge_source *source)
{
    if (!merge->owner && source->is_watched && could_be_prompt(source))
        show_and_own(merge, source);
}

void merge_answer(struct merge *merge)
{
    if (merge->owner && merge->owner->may_prompt)
        disown(merge);
}

/* ---- Sources ---- */

static void sample(struct merge_source *source, const char *bytes, size_t size)
{
    size_t count = size < SAMPLE_BYTES - source->sampled ? size : SAMPLE_BYTES - source->sampled;
    source->binary |= memchr(bytes, '\0', count) != NULL;
    source->sampled += count;
    source->mid_block = size % LIBC_BLOCK_BYTES == 0;
}

static void add_direct(struct merge *merge, struct merge_source *source, const char *bytes,
                       size_t size)
{
    disown(merge);
    show(merge, source);
    spool_append(&merge->ready, bytes, size);
    merge->within_line = bytes[size - 1] != '\n';
}

void merge_add(struct merge *merge, struct merge_source *source, const char *bytes, size_t size)
{
    if (size == 0)
        return;
    if (source->direct) {
        add_direct(merge, source, bytes, size);
        return;
    }

    sample(source, bytes, size);
    if (source->broken && source->held.size == 0 && bytes[0] == '\n') {
        source->redraws = false;
        source->line_size = 0;
        bytes++;
        size--;
    }
    source->broken = false;

    const char *newline = memrchr(bytes, '\n', size);
    size_t whole = newline ? (size_t)(newline + 1 - bytes) : 0;
    if (whole) {
        put_lines(merge, source, bytes, whole);
        if (merge->owner == source)
            disown(merge);
    }
    if (whole < size)
        continue_line(merge, source, bytes + whole, size - whole);

    if (merge->owner && merge->waiting.size + source->held.size > WAITING_BYTES_MAX)
        disown(merge);
}

void merge_add_lines(struct merge *merge, const char *label, const char *lines, size_t size)
{
    struct merge_source nobody = {.label = label};
    const char *newline = size ? memrchr(lines, '\n', size) : NULL;
    size_t whole = newline ? (size_t)(newline + 1 - lines) : 0;
    if (whole) {
        merge->after_binary &= merge->owner != NULL;
        put_lines(merge, &nobody, lines, whole);
    }
    if (whole < size) {
        spool_append(&nobody.held, lines + whole, size - whole);
        put_lines(merge, &nobody, "\n", 1);
    }
}

void merge_add_spool(struct merge *merge, struct spool *bytes)
{
    spool_move(&merge->waiting, bytes);
    if (!merge->owner)
        disown(merge);
}

void merge_add_merged(struct merge *merge, struct merge *other)
{
    if (other->ready.size == 0)
        return;

    merge_end_line(merge);
    spool_move(&merge->ready, &other->ready);
    merge->within_line = other->within_line;
    merge->after_binary = other->after_binary;
}

static void keep_tail(struct merge *merge, struct merge_source *source)
{
    if (merge->tails.size > 0 && !merge->tails_binary)
        put_text(&merge->tails, "\n");
    put_held(merge, source, &merge->tails);
    merge->tails_binary = source->binary;
}

void merge_end(struct merge *merge, struct merge_source *source)
{
    if (source->held.size > 0) {
        if (!source->begun && !is_tidy(merge))
            keep_tail(merge, source);
        else if (must_wait(merge, source))
            put_lines(merge, source, "\n", 1);
        else
            show(merge, source);
    }

    if (merge->owner == source)
        disown(merge);
    if (merge->last == source)
        merge->last = NULL;
    *source = (struct merge_source){
        .label = source->label, .may_prompt = source->may_prompt, .direct = source->direct};
}

void merge_flush(struct merge *merge)
{
    if (merge->tails.size == 0)
        return;

    merge_end_line(merge);
    spool_move(&merge->ready, &merge->tails);
    merge->within_line = true;
    merge->after_binary = merge->tails_binary;
}
