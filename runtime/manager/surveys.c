#include "runtime/manager/surveys.h"

#include <stdlib.h>

#include <utlist.h>

#include "runtime/messages/survey.h"
#include "runtime/util/memory.h"

static bool on_shapes(void *context, const struct message *message)
{
    struct manager *manager = context;
    struct help_report *report =
        survey_read(message->data, message->size, &manager->resources.list);
    struct client *client;

    if (report)
        help_report_free(report);
    DL_SEARCH_SCALAR(manager->clients, client, survey, message_number(message, "request"));
    if (client && client->survey) {
        client->survey = 0;
        channel_send(client->channel, CHANNEL_PEER,
                     &(struct message){
                         .kind = MESSAGE_FINDINGS, .data = message->data, .size = message->size});
    }
    return true;
}

static bool on_survey(void *context, const struct message *message)
{
    struct client *client = context;
    struct manager *manager = client->manager;

    client->survey = ++manager->last_serial;
    message_send(manager->settings.daemons, CHANNEL_ALL, MESSAGE_SURVEY,
                 memory_check(json_pack("{sI sO*}", "request", client->survey, "gpus",
                                        json_object_get(message->head, "gpus"))),
                 NULL);
    surveys_review(manager);
    manager_wake(manager);
    return true;
}

void surveys_serve(struct client *client)
{
    channel_handle(client->channel, MESSAGE_SURVEY, on_survey, client);
    channel_handle(client->manager->settings.daemons, MESSAGE_SHAPES, on_shapes, client->manager);
}

bool surveys_are_open(const struct manager *manager)
{
    const struct client *client = manager->clients;

    while (client && !client->survey)
        client = client->next;
    return client != NULL;
}

void surveys_review(struct manager *manager)
{
    struct client *client;

    DL_FOREACH (manager->clients, client) {
        if (client->survey && manager->lost_count == manager->resources.list.count) {
            client->survey = 0;
            message_send(client->channel, CHANNEL_PEER, MESSAGE_FINDINGS, NULL, NULL);
        }
    }
}
