#include "runtime/overlay/notices.h"

#include <stdlib.h>
#include <string.h>

#include "runtime/util/memory.h"

static bool on_notice(void *context, const struct message *message)
{
    struct notices *notices = context;
    const char *topic = json_string_value(json_object_get(message->head, "topic"));

    if (!topic)
        return false;
    for (size_t index = 0; index < notices->shown.count; index++)
        if (strcmp(notices->shown.items[index], topic) == 0)
            return true;

    char *text = memory_format("%.*s", (int)message->size, (const char *)message->data);

    strv_add(&notices->shown, topic);
    notices->show(notices->context, text);
    free(text);
    return true;
}

void notices_add(struct notices *notices, const char *topic, const char *text)
{
    if (!notices->tree) {
        strv_add(&notices->waiting, topic);
        strv_add(&notices->waiting, text);
        return;
    }

    channel_send(tree_channel(notices->tree), CHANNEL_ROOT,
                 &(struct message){
                     .kind = "tree.notice",
                     .head = memory_check(json_pack("{ss}", "topic", topic)),
                     .data = text,
                     .size = strlen(text),
                 });
}

void notices_serve(struct notices *notices, struct tree *tree)
{
    notices->tree = tree;
    if (tree_self(tree) == CHANNEL_ROOT)
        channel_handle(tree_channel(tree), "tree.notice", on_notice, notices);

    for (size_t index = 0; index < notices->waiting.count; index += 2)
        notices_add(notices, notices->waiting.items[index], notices->waiting.items[index + 1]);
    strv_clear(&notices->waiting);
}

void notices_clear(struct notices *notices)
{
    strv_clear(&notices->waiting);
    strv_clear(&notices->shown);
}
