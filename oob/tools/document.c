#include "oob/tools/document.h"

#include <stdlib.h>
#include <string.h>

#include "help/help.h"
#include "oob/tools/command.h"

#define SIGNIFICANT_DIGITS 9

struct cell {
    const char *name;
    enum {
        CELL_TEXT,
        CELL_INTEGER,
        CELL_REAL,
        CELL_YES_OR_NO
    } type;
};

json_t *document_string(const char *text)
{
    char *escaped = command_need(help_escape(text, strlen(text)));
    json_t *string = command_need(json_string(escaped));

    free(escaped);
    return string;
}

void document_set(json_t *object, const char *key, json_t *value)
{
    if (json_object_set_new(object, key, value) != 0)
        command_fail("out-of-memory", NULL);
}

void document_append(json_t *array, json_t *value)
{
    if (json_array_append_new(array, value) != 0)
        command_fail("out-of-memory", NULL);
}

const char *document_text(const json_t *object, const char *key)
{
    const char *text = json_string_value(json_object_get(object, key));

    return text ? text : "";
}

long long document_integer(const json_t *object, const char *key)
{
    return json_integer_value(json_object_get(object, key));
}

double document_number(const json_t *object, const char *key)
{
    return json_number_value(json_object_get(object, key));
}

static json_t *convert_cell(const struct cell *cell, const char *text)
{
    switch (cell->type) {
    case CELL_INTEGER:
        return json_integer(strtoll(text, NULL, 0));
    case CELL_REAL:
        return json_real(strtod(text, NULL));
    case CELL_YES_OR_NO:
        return json_boolean(strcmp(text, "yes") == 0);
    default:
        return document_string(text);
    }
}

/* Frees the table. `cells` ends with a NULL name. */
static json_t *convert_table(oob_table *table, const struct cell *cells)
{
    json_t *rows = command_need(json_array());

    for (size_t index = 0; index < oob_table_rows(table); index++) {
        json_t *row = json_object();

        for (const struct cell *cell = cells; cell->name; cell++) {
            const char *text = oob_table_get(table, index, cell->name);

            if (text)
                document_set(row, cell->name, convert_cell(cell, text));
        }
        document_append(rows, row);
    }
    oob_table_free(table);
    return rows;
}

json_t *document_options(void)
{
    static const struct cell cells[] = {
        {"name", CELL_TEXT}, {"default", CELL_TEXT}, {"description", CELL_TEXT}, {0}};
    oob_table *table;

    command_check(oob_list_options(&table), "oob_list_options");
    return convert_table(table, cells);
}

json_t *document_links(const oob_config *config)
{
    static const struct cell cells[] = {{"link", CELL_TEXT},
                                        {"device", CELL_TEXT},
                                        {"port", CELL_INTEGER},
                                        {"state", CELL_TEXT},
                                        {"link_layer", CELL_TEXT},
                                        {"mtu", CELL_INTEGER},
                                        {"address", CELL_TEXT},
                                        {"lid", CELL_INTEGER},
                                        {"gid_index", CELL_INTEGER},
                                        {"gid_type", CELL_TEXT},
                                        {"used", CELL_YES_OR_NO},
                                        {"reason", CELL_TEXT},
                                        {0}};
    oob_table *table;
    oob_error *error;

    if (oob_list_links(config, &table, &error) != OOB_OK)
        command_fail_with(error);
    return convert_table(table, cells);
}

json_t *document_routes(const oob_endpoint *endpoint, oob_peer peer)
{
    static const struct cell cells[] = {{"link", CELL_TEXT},
                                        {"device", CELL_TEXT},
                                        {"port", CELL_INTEGER},
                                        {"local", CELL_TEXT},
                                        {"remote", CELL_TEXT},
                                        {"active", CELL_YES_OR_NO},
                                        {"state", CELL_TEXT},
                                        {"mtu", CELL_INTEGER},
                                        {"mtu_in_use", CELL_INTEGER},
                                        {"carried", CELL_INTEGER},
                                        {"rtt_us", CELL_REAL},
                                        {"reason", CELL_TEXT},
                                        {0}};
    oob_table *table;

    /* A peer that has just gone has no routes. */
    if (oob_list_routes(endpoint, peer, &table) != OOB_OK)
        return command_need(json_array());
    return convert_table(table, cells);
}

json_t *document_counters(const oob_endpoint *endpoint)
{
    json_t *counters = command_need(json_object());
    oob_table *table;

    command_check(oob_list_counters(endpoint, &table), "oob_list_counters");
    for (size_t row = 0; row < oob_table_rows(table); row++)
        document_set(counters, oob_table_get(table, row, "name"),
                     json_integer(strtoll(oob_table_get(table, row, "value"), NULL, 10)));
    oob_table_free(table);
    return counters;
}

void document_print(const json_t *document)
{
    char *text = command_need(json_dumps(document, JSON_REAL_PRECISION(SIGNIFICANT_DIGITS)));

    puts(text);
    free(text);
    command_flush();
}
