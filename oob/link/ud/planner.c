#include "oob/link/ud/planner.h"

/* A datagram in the making. */
struct draft {
    struct ibv_sge *elements;
    int count;
    bool ends_in_staging;
    uint8_t *staging; /* its first free byte */
    uint32_t staging_key;
};

/* Returns where the datagram's next `size` bytes are to be copied. */
static uint8_t *stage(struct draft *draft, size_t size)
{
    uint8_t *target = draft->staging;

    if (draft->ends_in_staging)
        draft->elements[draft->count - 1].length += (uint32_t)size;
    else
        draft->elements[draft->count++] =
            (struct ibv_sge){(uintptr_t)target, (uint32_t)size, draft->staging_key};

    draft->ends_in_staging = true;
    draft->staging += size;
    return target;
}

static void copy(struct ud_planner *planner, struct draft *draft, size_t size)
{
    link_cursor_copy(&planner->cursor, stage(draft, size), size);
    planner->planned += size;
}

static void gather(struct ud_planner *planner, struct draft *draft, size_t size)
{
    draft->elements[draft->count++] = (struct ibv_sge){
        (uintptr_t)link_cursor_address(&planner->cursor), (uint32_t)size, planner->span->key};
    draft->ends_in_staging = false;

    planner->cursor.offset += size;
    planner->planned += size;
    planner->gathered += size;
}

/* Plans at least one byte, and none at or past `end`. */
static void plan_fragment(struct ud_planner *planner, struct draft *draft, int elements_max,
                          size_t end)
{
    size_t at = planner->planned;

    while (planner->span < planner->spans_end && planner->span->end <= at)
        planner->span++;

    size_t registered_from = planner->span < planner->spans_end ? planner->span->start : end;
    if (at < registered_from) {
        copy(planner, draft, MIN(registered_from, end) - at);
        return;
    }

    /* Unless these bytes end the datagram, one element must be left for copying the rest. */
    size_t size = link_cursor_run(planner->cursor, MIN(planner->span->end, end) - at);
    int needed = at + size == end ? 1 : 2;
    if (draft->count + needed <= elements_max)
        gather(planner, draft, size);
    else
        copy(planner, draft, size);
}

size_t ud_plan_datagram(struct ud_planner *planner, const struct ud_limits *limits,
                        uint8_t *staging, struct ibv_send_wr *request)
{
    const struct link_train *train = planner->train;
    size_t size = MIN(train->mtu - train->head_size, train->length - planner->planned);
    size_t end = planner->planned + size;
    bool is_inline = train->head_size + size <= limits->inline_bytes;
    struct draft draft = {
        .elements = request->sg_list,
        .staging = staging,
        .staging_key = limits->staging_key,
    };

    if (train->head_size > 0) {
        memcpy(stage(&draft, train->head_size), planner->head, train->head_size);
        planner->head += train->head_size;
    }

    /* Inline bytes are staged too, since the request is posted later, with the rest of a chain. */
    if (is_inline)
        copy(planner, &draft, size);
    while (planner->planned < end)
        plan_fragment(planner, &draft, limits->elements, end);

    request->num_sge = draft.count;
    request->send_flags = is_inline ? IBV_SEND_INLINE : 0;
    return (size_t)(draft.staging - staging);
}
