#include "runtime/wireup/names.h"

#include <stdlib.h>
#include <string.h>

#include <utlist.h>

#include "runtime/util/memory.h"
#include "runtime/util/table.h"

/* Its argument is the action, and its data are the name, a zero byte and the value. */
#define NAMES_CALL "wireup.names"

/* Its head has the "ticket" of that daemon's call. */
#define NAMES_GIVE_UP "wireup.names-give-up"

struct entry {
    bool once;
    size_t size;
    UT_hash_handle hh;
    char data[]; /* as in the call */
};

struct lookup {
    struct call call;
    char *name;
    struct lookup *prev, *next;
};

struct names {
    struct channel *channel;
    struct entry *entries;
    struct lookup *waiting;
};

/* ---- On a daemon ---- */

json_int_t names_ask(struct calls *calls, enum names_action action, const char *name,
                     const void *value, size_t size, call_answered *answered, void *context)
{
    size_t name_size = strlen(name) + 1;
    char *data = memory_new(name_size + size, 1);
    memcpy(data, name, name_size);
    if (size > 0)
        memcpy(data + name_size, value, size);

    json_int_t ticket = calls_ask(calls, CHANNEL_ROOT, NAMES_CALL, (int)action, data,
                                  name_size + size, answered, context);
    free(data);
    return ticket;
}

/* On the lane of the call, which it therefore cannot overtake. */
void names_give_up(struct channel *channel, json_int_t ticket)
{
    json_t *head = memory_check(json_pack("{sI}", "ticket", ticket));
    channel_send(channel, CHANNEL_ROOT,
                 &(struct message){.kind = NAMES_GIVE_UP, .lane = LANE_WIREUP, .head = head});
}

/* ---- On oobrun ---- */

static struct entry *find(const struct names *names, const char *name)
{
    struct entry *entry;
    HASH_FIND_STR(names->entries, name, entry);
    return entry;
}

static bool unpublish(struct names *names, const char *name)
{
    struct entry *entry = find(names, name);
    if (!entry)
        return false;

    HASH_DEL(names->entries, entry);
    free(entry);
    return true;
}

/* Answers only if the name is there. */
static bool try_lookup(struct names *names, const struct call *call, const char *name)
{
    const struct entry *entry = find(names, name);
    if (!entry)
        return false;

    size_t name_size = strlen(name) + 1;
    call_answer(call, names->channel,
                &(struct call_answer){true, entry->data + name_size, entry->size - name_size});
    if (entry->once)
        unpublish(names, name);
    return true;
}

static void forget_lookup(struct names *names, struct lookup *lookup)
{
    DL_DELETE(names->waiting, lookup);
    free(lookup->name);
    free(lookup);
}

static bool publish(struct names *names, const char *data, size_t size, bool once)
{
    if (find(names, data))
        return false;

    struct entry *entry = memory_new(1, sizeof *entry + size);
    entry->once = once;
    entry->size = size;
    memcpy(entry->data, data, size);
    HASH_ADD_KEYPTR(hh, names->entries, entry->data, strlen(entry->data), entry);

    struct lookup *lookup;
    struct lookup *next;
    DL_FOREACH_SAFE (names->waiting, lookup, next) {
        if (strcmp(lookup->name, data) == 0 && try_lookup(names, &lookup->call, data))
            forget_lookup(names, lookup);
    }
    return true;
}

static void await(struct names *names, const struct call *call, const char *name)
{
    if (try_lookup(names, call, name))
        return;

    struct lookup *lookup = memory_new(1, sizeof *lookup);
    *lookup = (struct lookup){.call = *call, .name = memory_copy(name)};
    DL_APPEND(names->waiting, lookup);
}

static bool on_call(void *context, const struct message *message)
{
    struct names *names = context;
    const char *name = message->data;
    struct call call;
    if (!call_read(&call, message) || message->size == 0 || !memchr(name, '\0', message->size))
        return false;

    bool granted = false;
    switch (call.argument) {
    case NAMES_PUBLISH:
    case NAMES_PUBLISH_ONCE:
        granted = publish(names, message->data, message->size, call.argument == NAMES_PUBLISH_ONCE);
        break;
    case NAMES_UNPUBLISH:
        granted = unpublish(names, name);
        break;
    case NAMES_LOOKUP:
        if (try_lookup(names, &call, name))
            return true;
        break;
    case NAMES_AWAIT:
        await(names, &call, name);
        return true;
    default:
        return false;
    }

    call_answer(&call, names->channel, &(struct call_answer){.granted = granted});
    return true;
}

static bool on_give_up(void *context, const struct message *message)
{
    struct names *names = context;
    json_int_t ticket;
    if (json_unpack(message->head, "{sI}", "ticket", &ticket) != 0)
        return false;

    struct lookup *lookup;
    DL_FOREACH (names->waiting, lookup) {
        if (lookup->call.source == message->source && lookup->call.ticket == ticket) {
            call_answer(&lookup->call, names->channel, &(struct call_answer){.granted = false});
            forget_lookup(names, lookup);
            break;
        }
    }
    return true;
}

struct names *names_new(struct channel *channel)
{
    struct names *names = memory_new(1, sizeof *names);
    names->channel = channel;
    channel_handle(channel, NAMES_CALL, on_call, names);
    channel_handle(channel, NAMES_GIVE_UP, on_give_up, names);
    return names;
}

void names_free(struct names *names)
{
    while (names->waiting)
        forget_lookup(names, names->waiting);
    TABLE_CLEAR(names->entries, free);
    free(names);
}
