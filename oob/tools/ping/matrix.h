/* Shows a judged survey on standard output. */
#ifndef OOB_TOOLS_PING_MATRIX_H
#define OOB_TOOLS_PING_MATRIX_H

#include "oob/tools/ping/survey.h"

void matrix_print(const struct survey *survey);

/* The totals, the ranks at fault, and the bad pairs that no such rank explains. */
void matrix_print_findings(const struct survey *survey);

void matrix_print_json(const struct survey *survey);

#endif
