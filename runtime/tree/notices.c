#include "runtime/tree/notices.h"

#include <stdlib.h>
#include <string.h>

#include "runtime/plan/memory.h"

static bool on_notice(void *context, const struct tree_message *message)
{
    struct notices *notices = context;
    const char *topic = json_string_value(json_object_get(message->head, "topic"));

    if (!topic)
        return false;
    for (size_t index = 0; index < notices->shown.count; index++)
        if (strcmp(notices->shown.items[index], topic) == 0)
            return true;

    char *text = memory_format("%.*s", (int)message->size, (const char *)message->data);

    words_add(&notices->shown, topic);
    notices->show(notices->context, text);
    free(text);
    return true;
}

void notices_add(struct notices *notices, const char *topic, const char *text)
{
    if (!notices->tree) {
        words_add(&notices->waiting, topic);
        words_add(&notices->waiting, text);
        return;
    }

    tree_send(notices->tree, TREE_ROOT,
              &(struct tree_message){
                  .kind = "tree.notice",
                  .head = memory_check(json_pack("{ss}", "topic", topic)),
                  .data = text,
                  .size = strlen(text),
              });
}

void notices_serve(struct notices *notices, struct tree *tree)
{
    notices->tree = tree;
    if (tree_self(tree) == TREE_ROOT)
        tree_handle(tree, "tree.notice", on_notice, notices);

    for (size_t index = 0; index < notices->waiting.count; index += 2)
        notices_add(notices, notices->waiting.items[index], notices->waiting.items[index + 1]);
    words_clear(&notices->waiting);
}

void notices_clear(struct notices *notices)
{
    words_clear(&notices->waiting);
    words_clear(&notices->shown);
}
