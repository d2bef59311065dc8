#include "runtime/client/mpir.h"

#include <stdlib.h>

#include "runtime/messages/debugger.h"
#include "runtime/util/fields.h"
#include "runtime/util/memory.h"

/* A job that ends sooner sends no message for a table that nobody could have read. */
#define TABLE_DELAY_S 1.0

/* ---- The interface, whose names and types are prescribed ---- */

#define FOR_DEBUGGERS __attribute__((used, visibility("default")))
#define MPIR_NULL 0
#define MPIR_DEBUG_SPAWNED 1

typedef struct {
    const char *host_name;
    const char *executable_name;
    int pid;
} MPIR_PROCDESC;

FOR_DEBUGGERS MPIR_PROCDESC *MPIR_proctable;
FOR_DEBUGGERS int MPIR_proctable_size;
FOR_DEBUGGERS volatile int MPIR_being_debugged;
FOR_DEBUGGERS volatile int MPIR_debug_state = MPIR_NULL;

/* That these exist says that this process is no rank, and that a debugger may leave ranks alone. */
FOR_DEBUGGERS int MPIR_i_am_starter;
FOR_DEBUGGERS int MPIR_partial_attach_ok;

void MPIR_Breakpoint(void);

/* The statement keeps the compiler from dropping the call, or moving the table's writes past it. */
FOR_DEBUGGERS __attribute__((noinline)) void MPIR_Breakpoint(void)
{
    __asm__ volatile("" ::: "memory");
}

/* ---- Filling it in ---- */

struct mpir {
    struct ev_loop *loop;
    struct channel *channel;
    uint32_t size;
    bool held;
    ev_timer delay;
    struct fields answer; /* which the table points into */
};

bool mpir_is_debugged(void)
{
    return MPIR_being_debugged != 0;
}

static bool on_table(void *context, const struct message *message)
{
    struct mpir *mpir = context;
    if (MPIR_proctable)
        return false;

    /* The ranks of a lost host keep an empty entry. */
    MPIR_proctable = memory_new(mpir->size, sizeof *MPIR_proctable);
    for (uint32_t rank = 0; rank < mpir->size; rank++)
        MPIR_proctable[rank] = (MPIR_PROCDESC){"", "", 0};

    fields_append(&mpir->answer, message->data, message->size);
    struct field_reader reader = {.next = mpir->answer.data, .left = mpir->answer.size};
    while (reader.left > 0) {
        uint32_t rank = fields_get_number(&reader);
        if (rank >= mpir->size)
            return false;
        MPIR_proctable[rank].pid = (int)fields_get_number(&reader);
        MPIR_proctable[rank].host_name = fields_get_text(&reader);
        MPIR_proctable[rank].executable_name = fields_get_text(&reader);
    }
    MPIR_proctable_size = (int)mpir->size;

    MPIR_debug_state = MPIR_DEBUG_SPAWNED;
    if (mpir_is_debugged())
        MPIR_Breakpoint();
    if (mpir->held)
        channel_send(mpir->channel, CHANNEL_ALL, &(struct message){.kind = MESSAGE_RELEASE_RANKS});
    return !reader.malformed;
}

static void on_delay_over(struct ev_loop *loop, ev_timer *timer, int events)
{
    (void)loop, (void)events;
    const struct mpir *mpir = timer->data;
    channel_send(mpir->channel, CHANNEL_ALL, &(struct message){.kind = MESSAGE_ASK_PROCESS_TABLE});
}

struct mpir *mpir_new(struct ev_loop *loop, struct channel *channel, uint32_t size, bool held)
{
    struct mpir *mpir = memory_new(1, sizeof *mpir);
    *mpir = (struct mpir){.loop = loop, .channel = channel, .size = size, .held = held};
    channel_handle(channel, MESSAGE_PROCESS_TABLE, on_table, mpir);
    ev_timer_init(&mpir->delay, on_delay_over, held ? 0 : TABLE_DELAY_S, 0);
    mpir->delay.data = mpir;
    ev_timer_start(loop, &mpir->delay);
    return mpir;
}

const struct channel *mpir_channel(const struct mpir *mpir)
{
    return mpir->channel;
}

void mpir_free(struct mpir *mpir)
{
    if (!mpir)
        return;

    ev_timer_stop(mpir->loop, &mpir->delay);
    channel_handle(mpir->channel, MESSAGE_PROCESS_TABLE, NULL, NULL);
    MPIR_debug_state = MPIR_NULL;
    MPIR_proctable_size = 0;
    free(MPIR_proctable);
    MPIR_proctable = NULL;
    free(mpir->answer.data);
    free(mpir);
}
