#include "runtime/wireup/calls.h"

#include <stdlib.h>

#include "runtime/util/memory.h"
#include "runtime/util/table.h"

#define ANSWER "wireup.answer"

struct question {
    json_int_t ticket;
    call_answered *answered;
    void *context;
    UT_hash_handle hh;
};

struct calls {
    struct channel *channel;
    struct question *open;
    json_int_t last_ticket;
};

static bool on_answer(void *context, const struct message *message)
{
    struct calls *calls = context;
    json_int_t ticket;
    int granted;
    if (json_unpack(message->head, "{sIsb}", "ticket", &ticket, "granted", &granted) != 0)
        return false;

    struct question *question;
    HASH_FIND(hh, calls->open, &ticket, sizeof ticket, question);
    if (!question)
        return false;

    HASH_DEL(calls->open, question);
    question->answered(question->context,
                       &(struct call_answer){granted != 0, message->data, message->size});
    free(question);
    return true;
}

struct calls *calls_new(struct channel *channel)
{
    struct calls *calls = memory_new(1, sizeof *calls);
    calls->channel = channel;
    channel_handle(channel, ANSWER, on_answer, calls);
    return calls;
}

static void abandon(struct question *question)
{
    question->answered(question->context, NULL);
    free(question);
}

void calls_free(struct calls *calls)
{
    TABLE_CLEAR(calls->open, abandon);
    free(calls);
}

json_int_t calls_ask(struct calls *calls, int target, const char *kind, int argument,
                     const void *data, size_t size, call_answered *answered, void *context)
{
    json_int_t ticket = ++calls->last_ticket;
    struct question *question = memory_new(1, sizeof *question);
    *question = (struct question){.ticket = ticket, .answered = answered, .context = context};
    HASH_ADD(hh, calls->open, ticket, sizeof question->ticket, question);

    json_t *head = memory_check(json_pack("{sIsi}", "ticket", ticket, "argument", argument));
    channel_send(calls->channel, target,
                 &(struct message){
                     .kind = kind, .lane = LANE_WIREUP, .head = head, .data = data, .size = size});
    return ticket;
}

bool call_read(struct call *call, const struct message *message)
{
    call->source = message->source;
    return json_unpack(message->head, "{sIsi}", "ticket", &call->ticket, "argument",
                       &call->argument) == 0;
}

void call_answer(const struct call *call, struct channel *channel, const struct call_answer *answer)
{
    json_t *head =
        memory_check(json_pack("{sIsb}", "ticket", call->ticket, "granted", answer->granted));
    channel_send(channel, call->source,
                 &(struct message){.kind = ANSWER,
                                   .lane = LANE_WIREUP,
                                   .head = head,
                                   .data = answer->data,
                                   .size = answer->size});
}
