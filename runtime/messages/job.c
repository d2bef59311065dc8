#include "runtime/messages/job.h"

#include <signal.h>

#include "runtime/util/memory.h"
#include "runtime/wireup/wireup.h"

json_t *job_settings_pack(const struct job_settings *settings)
{
    return memory_check(json_pack("{si so sf sb sb sb}", "protocols", settings->protocols, "stdio",
                                  stdio_settings_pack(&settings->stdio), "grace", settings->grace_s,
                                  "virtual", settings->virtual_hosts, "preloading",
                                  settings->preloading, "programs", settings->programs_preloaded));
}

bool job_settings_unpack(struct job_settings *settings, json_t *head)
{
    *settings = (struct job_settings){
        .virtual_hosts = json_is_true(json_object_get(head, "virtual")),
        .preloading = json_is_true(json_object_get(head, "preloading")),
        .programs_preloaded = json_is_true(json_object_get(head, "programs"))};

    return json_unpack(head, "{si sF}", "protocols", &settings->protocols, "grace",
                       &settings->grace_s) == 0 &&
           stdio_settings_unpack(&settings->stdio, json_object_get(head, "stdio")) &&
           (settings->protocols & ~WIREUP_ALL) == 0 && settings->grace_s >= 0 &&
           (settings->preloading || !settings->programs_preloaded);
}

void message_send_signal(struct channel *channel, const char *kind, int number)
{
    channel_send(
        channel, CHANNEL_ALL,
        &(struct message){.kind = kind, .head = memory_check(json_pack("{si}", "number", number))});
}

int message_signal(const struct message *message)
{
    json_int_t number = json_integer_value(json_object_get(message->head, "number"));
    return number > 0 && number < NSIG ? (int)number : 0;
}
