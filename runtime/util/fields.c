#include "runtime/util/fields.h"

#include <arpa/inet.h>
#include <stdlib.h>
#include <string.h>

#include "runtime/util/memory.h"

void fields_append(struct fields *fields, const void *bytes, size_t size)
{
    if (size == 0)
        return;

    if (fields->size + size > fields->capacity) {
        fields->capacity = 2 * (fields->size + size);
        fields->data = memory_check(realloc(fields->data, fields->capacity));
    }
    memcpy(fields->data + fields->size, bytes, size);
    fields->size += size;
}

void fields_put_number(struct fields *fields, uint32_t number)
{
    uint32_t wire = htonl(number);
    fields_append(fields, &wire, sizeof wire);
}

void fields_put_bytes(struct fields *fields, const void *bytes, size_t size)
{
    fields_put_number(fields, (uint32_t)size);
    fields_append(fields, bytes, size);
}

void fields_put_text(struct fields *fields, const char *text)
{
    fields_put_bytes(fields, text, text ? strlen(text) + 1 : 0);
}

void fields_put_strv(struct fields *fields, const struct strv *strv)
{
    fields_put_number(fields, (uint32_t)strv->count);
    for (size_t i = 0; i < strv->count; i++)
        fields_put_text(fields, strv->items[i]);
}

static void give_up(struct field_reader *reader)
{
    *reader = (struct field_reader){.malformed = true};
}

static const char *take(struct field_reader *reader, size_t size)
{
    if (size > reader->left)
        give_up(reader);
    if (size == 0 || reader->malformed)
        return NULL;

    const char *bytes = reader->next;
    reader->next += size;
    reader->left -= size;
    return bytes;
}

uint32_t fields_get_number(struct field_reader *reader)
{
    uint32_t wire = 0;
    const char *bytes = take(reader, sizeof wire);
    if (bytes)
        memcpy(&wire, bytes, sizeof wire);
    return ntohl(wire);
}

const void *fields_get_bytes(struct field_reader *reader, size_t *size)
{
    size_t stated = fields_get_number(reader);
    const char *bytes = take(reader, stated);
    *size = bytes ? stated : 0;
    return bytes;
}

const char *fields_get_text(struct field_reader *reader)
{
    size_t size;
    const char *text = fields_get_bytes(reader, &size);
    if (text && strnlen(text, size) != size - 1)
        give_up(reader);
    return text && !reader->malformed ? text : "";
}

void fields_get_strv(struct field_reader *reader, struct strv *strv)
{
    for (uint32_t count = fields_get_number(reader); count > 0 && !reader->malformed; count--)
        strv_add(strv, fields_get_text(reader));
}
