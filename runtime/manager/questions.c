#include "runtime/manager/questions.h"

#include <stdlib.h>
#include <string.h>

#include <utlist.h>

#include "runtime/manager/attempt.h"
#include "runtime/util/memory.h"

/* For the gather, and then for each round of asking the hosts one by one. */
#define ROUND_S 2.5

static void forget_parts(struct question *question)
{
    free(question->heard);
    free(question->lines);
    question->lines = NULL;
    question->size = 0;
    question->host_is_working = false;
}

static void answer(struct world *world, struct question *question, const void *data, size_t size)
{
    LL_DELETE(world->questions, question);
    if (question->client)
        channel_send(question->client->channel, CHANNEL_PEER,
                     &(struct message){.kind = MESSAGE_FINDINGS, .data = data, .size = size});
    forget_parts(question);
    free(question);
}

static json_t *describe_silent(const struct question *question, json_int_t rank, const char *host)
{
    if (strcmp(question->what, MESSAGE_STACKS) == 0)
        return json_pack("{s[I] ss sn ss s[]}", "ranks", rank, "host", host, "where", "note",
                         "no answer from the host", "frames");
    return json_pack("{sI ss sn ss sf si}", "rank", rank, "host", host, "pid", "state", "silent",
                     "cpu_s", 0.0, "memory_bytes", 0);
}

static void answer_in_part(struct world *world, struct question *question)
{
    const struct plan *plan = world->plan;
    char name[HOST_NAME_SIZE];
    char *lines;
    size_t size;
    FILE *stream = memory_check(open_memstream(&lines, &size));

    if (question->lines)
        (void)fwrite(question->lines, 1, question->size, stream);
    for (uint32_t rank = 0; question->heard && rank < plan->map.size; rank++) {
        uint32_t host = rankmap_host(&plan->map, rank);

        if (!question->heard[host]) {
            json_t *row = memory_check(describe_silent(question, world->first_rank + rank,
                                                       hostnames_get(&plan->names, host, name)));

            json_dumpf(row, stream, JSON_COMPACT);
            (void)fputc('\n', stream);
            json_decref(row);
        }
    }
    memory_close(stream);
    answer(world, question, lines, size);
    free(lines);
}

static struct question *find(const struct world *world, json_int_t request)
{
    struct question *question;

    LL_SEARCH_SCALAR(world->questions, question, request, request);
    return question;
}

static bool on_whole(void *context, const struct message *message)
{
    struct question *question = find(context, message_number(message, "request"));

    if (question)
        answer(context, question, message->data, message->size);
    return true;
}

static bool on_part(void *context, const struct message *message)
{
    const char *id = json_string_value(json_object_get(message->head, "id"));
    struct question *question = id ? find(context, strtoll(id, NULL, 10)) : NULL;

    if (!question || !question->heard || message->source < 0 || question->heard[message->source])
        return true;

    question->heard[message->source] = true;
    question->host_is_working |= !message_flag(message, "given");
    if (message->size > 0) {
        question->lines = memory_check(realloc(question->lines, question->size + message->size));
        memcpy(question->lines + question->size, message->data, message->size);
        question->size += message->size;
    }
    return true;
}

void questions_serve(struct world *world)
{
    channel_handle(world->channel, MESSAGE_PROCESSES, on_whole, world);
    channel_handle(world->channel, MESSAGE_STACKS, on_whole, world);
    channel_handle(world->channel, CHANNEL_RECALLED, on_part, world);
}

void questions_ask(struct world *world, struct client *client, const char *what)
{
    struct manager *manager = world->job->manager;
    struct question *question = memory_new(1, sizeof *question);

    *question = (struct question){.request = ++manager->last_serial,
                                  .client = client,
                                  .what = strcmp(what, MESSAGE_STACKS) == 0 ? MESSAGE_STACKS
                                                                            : MESSAGE_PROCESSES,
                                  .round_ends_s = manager_now(manager) + ROUND_S};
    LL_PREPEND(world->questions, question);
    message_send(world->channel, CHANNEL_ALL, MESSAGE_INSPECT,
                 memory_check(json_pack("{sI sI ss}", "request", question->request, "first_rank",
                                        (json_int_t)world->first_rank, "what", what)),
                 NULL);
    attempt_touch(world->job);
}

static void recall(struct world *world, struct question *question, double now_s)
{
    forget_parts(question);
    question->heard = memory_new(world->allocation.count, sizeof(bool));
    question->round_ends_s = now_s + ROUND_S;
    message_send(world->channel, CHANNEL_ALL, CHANNEL_RECALL,
                 memory_check(json_pack("{ss ss}", "kind", question->what, "id",
                                        HELP_NUMBER(question->request))),
                 NULL);
}

double questions_step(struct world *world, double now_s)
{
    struct question *question;
    struct question *next;
    double deadline_s = 0;

    LL_FOREACH_SAFE (world->questions, question, next) {
        bool due = now_s >= question->round_ends_s;

        if (due && (!question->client || (question->heard && !question->host_is_working))) {
            answer_in_part(world, question);
            continue;
        }
        if (due)
            recall(world, question, now_s);
        deadline_s = manager_sooner(deadline_s, question->round_ends_s);
    }
    return deadline_s;
}

void questions_end(struct world *world)
{
    while (world->questions)
        answer_in_part(world, world->questions);
}
