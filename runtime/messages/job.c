#include "runtime/messages/job.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>

#include "help/help.h"
#include "runtime/util/memory.h"

#define PROTOCOLS_MAX 3

/* ---- Settings ---- */

static json_t *pack_settings(const struct job_settings *settings)
{
    return json_pack("[i o f i b b b b b b b b]", settings->protocols,
                     stdio_settings_pack(&settings->stdio), settings->grace_s,
                     settings->max_restarts, settings->keep_going, settings->fault_tolerant,
                     settings->preloading, settings->programs_preloaded, settings->timed,
                     settings->exit_codes, settings->copying, settings->held);
}

static bool unpack_settings(struct job_settings *settings, json_t *packed)
{
    json_t *stdio;
    int flags[8];

    if (json_unpack(packed, "[i o F i b b b b b b b b]", &settings->protocols, &stdio,
                    &settings->grace_s, &settings->max_restarts, &flags[0], &flags[1], &flags[2],
                    &flags[3], &flags[4], &flags[5], &flags[6], &flags[7]) < 0)
        return false;

    settings->keep_going = flags[0];
    settings->fault_tolerant = flags[1];
    settings->preloading = flags[2];
    settings->programs_preloaded = flags[3];
    settings->timed = flags[4];
    settings->exit_codes = flags[5];
    settings->copying = flags[6];
    settings->held = flags[7];
    return stdio_settings_unpack(&settings->stdio, stdio) && settings->protocols >= 0 &&
           settings->protocols <= PROTOCOLS_MAX && settings->max_restarts >= 0 &&
           (settings->preloading || !settings->programs_preloaded);
}

double job_grace_after(const struct job_settings *settings, int number)
{
    if (number == SIGKILL)
        return 0;
    if (settings->grace_s >= 0)
        return settings->grace_s;
    return number == SIGTERM ? OUTSIDE_TERM_GRACE_S : GRACE_S;
}

/* ---- The start ---- */

void job_start_send(struct channel *channel, int target, const char *kind,
                    const struct job_start *start, json_t *more)
{
    json_t *sizes = memory_check(json_array());
    size_t size = 0;

    for (enum job_part part = 0; part < JOB_PARTS; part++) {
        size += start->parts[part].size;
        if (json_array_append_new(sizes, json_integer((json_int_t)start->parts[part].size)))
            memory_exhausted();
    }

    char *data = memory_check(malloc(size + 1));
    char *end = data;

    for (enum job_part part = 0; part < JOB_PARTS; part++) {
        if (start->parts[part].size > 0)
            end = mempcpy(end, start->parts[part].data, start->parts[part].size);
    }

    json_t *head = memory_check(
        json_pack("{s[o o I I I i b] sO* sO* so*}", "start", pack_settings(&start->settings), sizes,
                  start->id, start->family, start->environment, start->restarts,
                  start->virtual_hosts, "shares", start->shares, "gpus", start->gpus, "limits",
                  limits_pack(&start->settings.limits)));

    if (more && json_object_update_new(head, more))
        memory_exhausted();
    channel_send(channel, target,
                 &(struct message){.kind = kind, .head = head, .data = data, .size = size});
    explicit_bzero(end - start->parts[JOB_KEY].size, start->parts[JOB_KEY].size);
    free(data);
}

static bool cut_parts(struct bytes parts[JOB_PARTS], json_t *sizes, const struct message *message)
{
    size_t offset = 0;

    for (enum job_part part = 0; part < JOB_PARTS; part++) {
        size_t size = (size_t)json_integer_value(json_array_get(sizes, part));

        if (size > message->size - offset)
            return false;
        parts[part] = (struct bytes){size ? (const char *)message->data + offset : NULL, size};
        offset += size;
    }
    return true;
}

static bool ends_as_text(struct bytes bytes)
{
    return bytes.size == 0 || ((const char *)bytes.data)[bytes.size - 1] == '\0';
}

bool job_start_read(struct job_start *start, const struct message *message)
{
    json_t *settings;
    json_t *sizes;
    json_t *limits = NULL;
    int virtual_hosts;

    *start = (struct job_start){0};
    if (json_unpack(message->head, "{s[o o I I I i b] s?o s?o s?o}", "start", &settings, &sizes,
                    &start->id, &start->family, &start->environment, &start->restarts,
                    &virtual_hosts, "shares", &start->shares, "gpus", &start->gpus, "limits",
                    &limits) < 0)
        return false;

    start->virtual_hosts = virtual_hosts;
    return unpack_settings(&start->settings, settings) &&
           limits_unpack(&start->settings.limits, limits) &&
           cut_parts(start->parts, sizes, message) &&
           ends_as_text(start->parts[JOB_PMIX_LIBRARY]) &&
           ends_as_text(start->parts[JOB_ENVIRONMENT]);
}

uint32_t *job_start_share(const struct job_start *start, int host, uint32_t *count, uint32_t *total)
{
    json_int_t left = host;
    size_t index;
    json_t *run;

    json_array_foreach (start->shares, index, run) {
        left -= json_integer_value(json_array_get(run, 0));
        if (left >= 0)
            continue;
        if (json_array_size(run) <= 2)
            return NULL;

        *total = (uint32_t)json_integer_value(json_array_get(run, 1));
        *count = (uint32_t)json_array_size(run) - 2;

        uint32_t *slots = memory_new(*count, sizeof *slots);

        for (uint32_t i = 0; i < *count; i++)
            slots[i] = (uint32_t)json_integer_value(json_array_get(run, i + 2));
        return slots;
    }
    return NULL;
}

/* ---- Small messages ---- */

void message_send(struct channel *channel, int target, const char *kind, json_t *head,
                  const char *text)
{
    channel_send(
        channel, target,
        &(struct message){
            .kind = kind, .head = head, .data = text, .size = text ? strlen(text) + 1 : 0});
}

const char *message_text(const struct message *message)
{
    const char *text = message->data;

    return message->size > 0 && text[message->size - 1] == '\0' ? text : NULL;
}

json_int_t message_number(const struct message *message, const char *name)
{
    return json_integer_value(json_object_get(message->head, name));
}

bool message_flag(const struct message *message, const char *name)
{
    return json_is_true(json_object_get(message->head, name));
}

bool message_signal(const struct message *message, int *number, double *grace_s)
{
    *grace_s = 0;
    return json_unpack(message->head, "{si s?F}", "number", number, "grace", grace_s) == 0 &&
           *number >= 0 && *number < NSIG && *grace_s >= 0;
}

bool message_answer_inspection(struct channel *channel, json_t *question, const void *data,
                               size_t size)
{
    json_int_t request;
    const char *what;

    if (json_unpack(question, "{sI ss}", "request", &request, "what", &what) < 0 ||
        (strcmp(what, MESSAGE_PROCESSES) != 0 && strcmp(what, MESSAGE_STACKS) != 0))
        return false;

    channel_gather(channel, HELP_NUMBER(request), NULL, 0,
                   &(struct message){.kind = what,
                                     .head = memory_check(json_pack("{sI}", "request", request)),
                                     .data = data,
                                     .size = size});
    return true;
}
