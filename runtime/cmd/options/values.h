/* Values that options of any group take. What returns text returns what is wrong, or NULL. */
#ifndef RUNTIME_CMD_OPTIONS_VALUES_H
#define RUNTIME_CMD_OPTIONS_VALUES_H

#include "runtime/cmd/options/table.h"

/* These store in the field that the row names. */
option_taker take_flag, take_flag_off;       /* bool */
option_taker take_text;                      /* const char *, not empty */
option_taker take_word, take_word_list;      /* struct strv: one, or several between commas */
option_taker take_count, take_count_or_zero; /* uint32_t */
option_taker take_time, take_positive_time;  /* double, in seconds: 30, 0.5, 10m, 1:30:00 */

/* The position of a word, which may be NULL, among others; or -1. Case is ignored. */
#define CHOOSE(word, ...) value_choose(word, (const char *const[]){__VA_ARGS__, NULL})
int value_choose(const char *word, const char *const *choices);

const char *value_count(const char *text, uint32_t *count);
const char *value_text(const char *text, const char **field);
const char *value_truth(const char *text, bool *truth);
const char *value_add(struct strv *words, const char *word);
const char *value_add_list(struct strv *words, const char *list);

#endif
