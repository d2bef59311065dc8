#include "runtime/wireup/pmix/info.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "runtime/util/memory.h"
#include "runtime/wireup/pmix/upcall.h"

void info_add(struct info_list *list, const char *key, pmix_value_t value)
{
    list->items = memory_grow(list->items, list->count, sizeof *list->items);
    pmix_info_t *item = &list->items[list->count++];
    *item = (pmix_info_t){.value = value};
    snprintf(item->key, sizeof item->key, "%s", key);
}

void info_add_number(struct info_list *list, const char *key, uint32_t number)
{
    info_add(list, key, (pmix_value_t){.type = PMIX_UINT32, .data.uint32 = number});
}

void info_add_short(struct info_list *list, const char *key, uint32_t number)
{
    info_add(list, key, (pmix_value_t){.type = PMIX_UINT16, .data.uint16 = (uint16_t)number});
}

void info_add_rank(struct info_list *list, const char *key, pmix_rank_t rank)
{
    info_add(list, key, (pmix_value_t){.type = PMIX_PROC_RANK, .data.rank = rank});
}

void info_add_flag(struct info_list *list, const char *key, bool flag)
{
    info_add(list, key, (pmix_value_t){.type = PMIX_BOOL, .data.flag = flag});
}

void info_add_text(struct info_list *list, const char *key, const char *text)
{
    info_take_text(list, key, memory_copy(text));
}

void info_add_process(struct info_list *list, const char *key, pmix_proc_t process)
{
    pmix_proc_t *copy = memory_new(1, sizeof *copy);
    *copy = process;
    info_add(list, key, (pmix_value_t){.type = PMIX_PROC, .data.proc = copy});
}

void info_take_text(struct info_list *list, const char *key, char *text)
{
    pmix_value_t value = {.type = PMIX_STRING};
    value.data.string = text;
    info_add(list, key, value);
}

void info_take_array(struct info_list *list, const char *key, pmix_data_array_t array)
{
    pmix_data_array_t *copy = memory_new(1, sizeof *copy);
    *copy = array;
    info_add(list, key, (pmix_value_t){.type = PMIX_DATA_ARRAY, .data.darray = copy});
}

void info_take_list(struct info_list *list, const char *key, struct info_list inner)
{
    /* An item is over 500 bytes, and a large job has a list for each of its ranks. */
    pmix_info_t *items = upcall_copy(inner.items, inner.count * sizeof *items);
    free(inner.items);
    info_take_array(list, key, (pmix_data_array_t){PMIX_INFO, inner.count, items});
}

void info_clear(struct info_list *list)
{
    for (size_t i = 0; i < list->count; i++)
        libpmix.Value_destruct(&list->items[i].value);
    free(list->items);
    *list = (struct info_list){0};
}

const pmix_value_t *info_find(const pmix_info_t *directives, size_t count, const char *key)
{
    for (size_t i = 0; i < count; i++)
        if (strcmp(directives[i].key, key) == 0)
            return &directives[i].value;
    return NULL;
}

const char *info_text(const pmix_info_t *directives, size_t count, const char *key)
{
    const pmix_value_t *value = info_find(directives, count, key);
    return value && value->type == PMIX_STRING ? value->data.string : NULL;
}

/* PMIx takes a flag that is given with no value, or with a count, as set. */
bool info_flag(const pmix_info_t *directives, size_t count, const char *key)
{
    const pmix_value_t *value = info_find(directives, count, key);
    return value && (value->type != PMIX_BOOL || value->data.flag);
}

uint32_t info_number(const pmix_info_t *directives, size_t count, const char *key)
{
    const pmix_value_t *value = info_find(directives, count, key);
    switch (value ? value->type : PMIX_UNDEF) {
    case PMIX_INT:
    case PMIX_INT32:
        return value->data.int32 > 0 ? (uint32_t)value->data.int32 : 0;
    case PMIX_UINT:
    case PMIX_UINT32:
        return value->data.uint32;
    case PMIX_SIZE:
        return (uint32_t)value->data.size;
    default:
        return 0;
    }
}
