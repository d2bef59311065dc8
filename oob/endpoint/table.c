#include "oob/endpoint/table.h"

#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

struct oob_table {
    char **rows; /* each holds names and values in turn, and ends with an empty name */
    size_t count;
    bool failed;
};

oob_table *table_new(void)
{
    return calloc(1, sizeof(oob_table));
}

static char *pack(const char *const *cells)
{
    size_t size = 1;

    for (const char *const *cell = cells; cell[0]; cell += 2)
        size += cell[1] ? strlen(cell[0]) + strlen(cell[1]) + 2 : 0;

    char *row = malloc(size);
    char *place = row;
    if (!row)
        return NULL;
    for (const char *const *cell = cells; cell[0]; cell += 2)
        if (cell[1])
            place = stpcpy(stpcpy(place, cell[0]) + 1, cell[1]) + 1;
    *place = '\0';
    return row;
}

void table_add(void *table, const char *const *cells)
{
    oob_table *growing = table;

    if (!growing)
        return;

    char *row = pack(cells);
    char **rows = row ? realloc(growing->rows, (growing->count + 1) * sizeof *rows) : NULL;
    if (!rows) {
        growing->failed = true;
        free(row);
        return;
    }
    growing->rows = rows;
    rows[growing->count++] = row;
}

int table_finish(oob_table *table, oob_table **result)
{
    if (!table || table->failed) {
        oob_table_free(table);
        return OOB_NO_MEMORY;
    }
    *result = table;
    return OOB_OK;
}

size_t oob_table_rows(const oob_table *table)
{
    return table->count;
}

const char *oob_table_get(const oob_table *table, size_t row, const char *name)
{
    if (row >= table->count)
        return NULL;
    for (const char *cell = table->rows[row]; *cell;) {
        const char *value = cell + strlen(cell) + 1;

        if (strcmp(cell, name) == 0)
            return value;
        cell = value + strlen(value) + 1;
    }
    return NULL;
}

void oob_table_free(oob_table *table)
{
    if (!table)
        return;
    for (size_t i = 0; i < table->count; i++)
        free(table->rows[i]);
    free(table->rows);
    free(table);
}
