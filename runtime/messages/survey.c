#include "runtime/messages/survey.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "runtime/util/memory.h"

static json_t *pack_text(const char *text)
{
    char *escaped = memory_check(help_escape(text, strlen(text)));
    json_t *packed = json_string(escaped);

    free(escaped);
    return memory_check(packed);
}

json_t *survey_question(const struct strv *gpu_variables)
{
    json_t *variables = gpu_variables ? memory_check(json_array()) : NULL;

    for (size_t i = 0; gpu_variables && i < gpu_variables->count; i++) {
        if (json_array_append_new(variables, pack_text(gpu_variables->items[i])))
            memory_exhausted();
    }
    return memory_check(json_pack("{so*}", "gpus", variables));
}

static json_t *measure(const char *name, json_t *gpu_variables)
{
    struct strv environment = {0};
    struct host_shape shape;
    size_t index;
    json_t *variable;

    json_array_foreach (gpu_variables, index, variable) {
        if (json_is_string(variable))
            strv_add(&environment, json_string_value(variable));
    }
    for (char **own = environ; *own; own++)
        strv_add(&environment, *own);

    const char *problem = host_shape_measure(&shape, gpu_variables != NULL, environment.items);
    json_t *objects = memory_check(json_array());

    for (enum level level = LEVEL_NONE; level < LEVELS; level++) {
        if (json_array_append_new(objects, json_integer(shape.objects[level])))
            memory_exhausted();
    }
    strv_clear(&environment);
    return memory_check(json_pack("{ss so si so*}", "host", name, "objects", objects, "gpus",
                                  gpu_variables ? shape.gpus : -1, "problem",
                                  problem ? pack_text(problem) : NULL));
}

bool survey_answer(void *channel, const struct message *message)
{
    json_int_t request = json_integer_value(json_object_get(message->head, "request"));
    json_t *answer = measure(channel_name(channel), json_object_get(message->head, "gpus"));
    char *line = memory_check(json_dumps(answer, JSON_COMPACT));
    size_t length = strlen(line);

    line[length] = '\n';
    channel_gather(channel, HELP_NUMBER(request), NULL, 0,
                   &(struct message){.kind = MESSAGE_SHAPES,
                                     .head = memory_check(json_pack("{sI}", "request", request)),
                                     .data = line,
                                     .size = length + 1});
    free(line);
    json_decref(answer);
    return true;
}

static struct help_report *read_answer(json_t *answer, struct hostlist *hosts)
{
    const char *name;
    const char *problem = NULL;
    json_t *objects;
    int gpus;

    if (json_unpack(answer, "{ss so si s?s}", "host", &name, "objects", &objects, "gpus", &gpus,
                    "problem", &problem) < 0 ||
        hostlist_find(hosts, name) == HOST_NONE)
        return NULL;
    if (problem)
        return help_report("topology-unknown", HELP_ARGS("host", name, "cause", problem));

    struct host_shape *shape = &hosts->hosts[hostlist_find(hosts, name)].shape;

    for (enum level level = LEVEL_NONE; level < LEVELS; level++)
        shape->objects[level] = (uint16_t)json_integer_value(json_array_get(objects, level));
    if (gpus >= 0)
        shape->gpus = (uint16_t)gpus;
    return NULL;
}

struct help_report *survey_read(const char *lines, size_t size, struct hostlist *hosts)
{
    struct help_report *first = NULL;

    for (const char *end; size > 0 && (end = memchr(lines, '\n', size)); lines = end + 1) {
        json_t *answer = json_loadb(lines, (size_t)(end - lines), 0, NULL);
        struct help_report *report = read_answer(answer, hosts);

        if (first && report)
            help_report_free(report);
        first = first ? first : report;
        json_decref(answer);
        size -= (size_t)(end - lines) + 1;
    }
    return first;
}
