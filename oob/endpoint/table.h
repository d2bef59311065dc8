/* Builds the tables that the oob_list_*() calls return. */
#ifndef OOB_ENDPOINT_TABLE_H
#define OOB_ENDPOINT_TABLE_H

#include "oob/oob.h"

/* NULL without memory, which the other two accept. */
oob_table *table_new(void);

/* Adds a row of names and values, as from HELP_ARGS. A cell whose value is NULL is left out. */
void table_add(void *table, const char *const *cells);

/* Hands the table over, or frees it and fails if memory ran out on the way. */
int table_finish(oob_table *table, oob_table **result);

#endif
