/* Short forms of long lists, for reports. The results are for free(). */
#ifndef RUNTIME_HOSTS_FOLD_H
#define RUNTIME_HOSTS_FOLD_H

#include <stddef.h>
#include <stdint.h>

/* Sorted, without repeats, and as -H reads them: "login,n[01-03,07]". */
char *fold_names(const char *const *names, size_t count);

/* Sorted and without repeats: "0-3,7". */
char *fold_numbers(const uint32_t *numbers, size_t count);

#endif
