/* oob-info's findings as text. */
#ifndef OOB_TOOLS_INFO_PRINT_H
#define OOB_TOOLS_INFO_PRINT_H

#include <jansson.h>

void print_host(const json_t *document);
void print_options(const json_t *options);
void print_self_test(const json_t *results);

#endif
