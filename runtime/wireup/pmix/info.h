/* PMIx's lists of attributes: making one, and reading the directives of an upcall. */
#ifndef RUNTIME_WIREUP_PMIX_INFO_H
#define RUNTIME_WIREUP_PMIX_INFO_H

#include "runtime/wireup/pmix/library.h"

/* All zeros is the empty list. It owns all that its values point to. */
struct info_list {
    pmix_info_t *items;
    size_t count;
};

void info_add(struct info_list *list, const char *key, pmix_value_t value);
void info_add_number(struct info_list *list, const char *key, uint32_t number);
void info_add_short(struct info_list *list, const char *key, uint32_t number);
void info_add_rank(struct info_list *list, const char *key, pmix_rank_t rank);
void info_add_flag(struct info_list *list, const char *key, bool flag);
void info_add_text(struct info_list *list, const char *key, const char *text);
void info_add_process(struct info_list *list, const char *key, pmix_proc_t process);

/* These take over what is from malloc(). */
void info_take_text(struct info_list *list, const char *key, char *text);
void info_take_array(struct info_list *list, const char *key, pmix_data_array_t array);
void info_take_list(struct info_list *list, const char *key, struct info_list inner);

void info_clear(struct info_list *list);

/* Each gives NULL, false or 0 where there is no such directive. */
const pmix_value_t *info_find(const pmix_info_t *directives, size_t count, const char *key);
const char *info_text(const pmix_info_t *directives, size_t count, const char *key);
bool info_flag(const pmix_info_t *directives, size_t count, const char *key);
uint32_t info_number(const pmix_info_t *directives, size_t count, const char *key);

#endif
