#include "runtime/wireup/fence_messages.h"

#include <string.h>

#include "runtime/util/memory.h"

json_t *fence_head_write(const char *id, json_int_t round, const struct rankset *ranks,
                         json_int_t number)
{
    return memory_check(json_pack("{sssIsosI}", "fence", id, "round", round, "ranks",
                                  rankset_to_json(ranks), "number", number));
}

bool fence_head_read(json_t *json, uint32_t job_size, struct fence_head *head,
                     struct rankset *ranks)
{
    json_t *spans;
    return json_unpack(json, "{sssIsosI}", "fence", &head->id, "round", &head->round, "ranks",
                       &spans, "number", &head->number) == 0 &&
           strlen(head->id) == FENCE_ID_LENGTH && rankset_from_json(ranks, spans, job_size);
}
