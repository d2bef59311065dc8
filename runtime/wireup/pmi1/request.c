#include "runtime/wireup/pmi1/request.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#define DECIMAL 10

/* The "=" after the name that `word` starts with, or NULL if it is not a field. */
static char *end_of_name(char *word)
{
    size_t length = strspn(word, "abcdefghijklmnopqrstuvwxyz0123456789_-");
    return length > 0 && word[length] == '=' ? word + length : NULL;
}

/* Ends the value where the next field starts, and returns that field, or NULL. */
static char *cut_value(char *value)
{
    char *at = value;
    while (*at != '\0') {
        size_t blanks = strspn(at, " \t");
        if (blanks == 0) {
            at += at[0] == '\\' && at[1] != '\0' ? 2 : 1;
            continue;
        }

        char *word = at + blanks;
        if (*word == '\0' || end_of_name(word)) {
            *at = '\0';
            return *word == '\0' ? NULL : word;
        }
        at = word;
    }
    return NULL;
}

bool pmi1_request_parse(struct pmi1_request *request, char *line, size_t length)
{
    if (strlen(line) != length)
        return false;

    request->count = 0;
    for (char *name = line + strspn(line, " \t"); name;) {
        char *equals = end_of_name(name);
        if (!equals || request->count == PMI1_FIELDS_MAX)
            return false;

        *equals = '\0';
        request->fields[request->count].name = name;
        request->fields[request->count++].value = equals + 1;

        bool takes_rest = strcmp(name, "value") == 0 || strcmp(name, "message") == 0;
        name = takes_rest ? NULL : cut_value(equals + 1);
    }
    return true;
}

const char *pmi1_request_text(const struct pmi1_request *request, const char *name)
{
    for (size_t i = 0; i < request->count; i++)
        if (strcmp(request->fields[i].name, name) == 0)
            return request->fields[i].value;
    return NULL;
}

bool pmi1_request_number(const struct pmi1_request *request, const char *name, long *number)
{
    const char *text = pmi1_request_text(request, name);
    return text && pmi1_parse_number(text, number);
}

bool pmi1_parse_number(const char *text, long *number)
{
    char *end;
    errno = 0;
    long value = strtol(text, &end, DECIMAL);
    if (errno != 0 || end == text || *end != '\0')
        return false;

    *number = value;
    return true;
}

bool pmi1_parse_ranks(struct rankset *ranks, const char *list, size_t length, uint32_t limit)
{
    for (const char *at = list;;) {
        char *end;
        unsigned long rank = strtoul(at, &end, DECIMAL);
        if (end == at || rank >= limit)
            return false;

        rankset_add(ranks, (uint32_t)rank, 1);
        if (end == list + length)
            break;
        if (*end != ',')
            return false;
        at = end + 1;
    }

    rankset_sort(ranks);
    return true;
}
