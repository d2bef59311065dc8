#include "oob/tools/ping/pmi.h"

#include <errno.h>
#include <limits.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "help/help.h"
#include "oob/tools/command.h"

/* A long word is stored in parts, each of which starts with one of these. */
#define MORE_FOLLOWS '+'
#define LAST_PART '.'

#define KEY_BYTES 64
#define LEAST_VALUE_BYTES 64

static _Noreturn void fail(const char *step, const char *cause)
{
    command_fail("ping-pmi-failed", HELP_ARGS("step", step, "cause", cause));
}

static size_t number_from_environment(const char *name)
{
    const char *text = getenv(name);
    char *end = NULL;
    long number = text ? strtol(text, &end, 10) : -1;

    if (number < 0 || number > INT_MAX || end == text || *end)
        fail(name, "the variable does not hold a number");
    return (size_t)number;
}

__attribute__((format(printf, 2, 3))) static void ask(const struct pmi *pmi, const char *format,
                                                      ...)
{
    va_list arguments;

    va_start(arguments, format);
    int written = vdprintf(pmi->descriptor, format, arguments);
    va_end(arguments);
    if (written < 0)
        fail("sending a request", strerror(errno));
}

/* A field of the last reply, for free(), or NULL. */
static char *field(const struct pmi *pmi, const char *name)
{
    size_t length = strlen(name);

    for (const char *word = pmi->line; *word; word += strspn(word, " \n")) {
        size_t size = strcspn(word, " \n");

        if (strncmp(word, name, length) == 0 && word[length] == '=')
            return command_need(strndup(word + length + 1, size - length - 1));
        word += size;
    }
    return NULL;
}

/* False if the reply carries an error code. */
static bool read_reply(struct pmi *pmi, const char *expected)
{
    if (getline(&pmi->line, &pmi->line_capacity, pmi->replies) < 0)
        fail(expected, "the launcher closed the connection");

    char *command = field(pmi, "cmd");
    char *code = field(pmi, "rc");
    bool matches = command && strcmp(command, expected) == 0;
    bool succeeded = !code || strcmp(code, "0") == 0;

    free(command);
    free(code);
    if (!matches)
        fail(expected, "the launcher sent another reply");
    return succeeded;
}

static void expect(struct pmi *pmi, const char *reply)
{
    if (!read_reply(pmi, reply))
        fail(reply, pmi->line);
}

static char *expect_field(struct pmi *pmi, const char *reply, const char *name)
{
    expect(pmi, reply);

    char *value = field(pmi, name);
    if (!value)
        fail(reply, pmi->line);
    return value;
}

void pmi_open(struct pmi *pmi)
{
    *pmi = (struct pmi){0};
    pmi->descriptor = (int)number_from_environment("PMI_FD");
    pmi->rank = number_from_environment("PMI_RANK");
    pmi->size = number_from_environment("PMI_SIZE");
    if (pmi->rank >= pmi->size)
        fail("PMI_RANK", "it is not less than PMI_SIZE");
    pmi->replies = fdopen(pmi->descriptor, "r");
    if (!pmi->replies)
        fail("PMI_FD", strerror(errno));

    ask(pmi, "cmd=init pmi_version=1 pmi_subversion=1\n");
    expect(pmi, "response_to_init");
    ask(pmi, "cmd=get_my_kvsname\n");
    pmi->store = expect_field(pmi, "my_kvsname", "kvsname");

    ask(pmi, "cmd=get_maxes\n");
    char *longest = expect_field(pmi, "maxes", "vallen_max");
    /* Less the mark of a part and the launcher's terminating NUL. */
    pmi->part_bytes = MAX(strtoul(longest, NULL, 10), LEAST_VALUE_BYTES) - 2;
    free(longest);
}

void pmi_close(struct pmi *pmi)
{
    ask(pmi, "cmd=finalize\n");
    expect(pmi, "finalize_ack");
    fclose(pmi->replies);
    free(pmi->line);
    free(pmi->store);
}

char *pmi_get(struct pmi *pmi, const char *key)
{
    ask(pmi, "cmd=get kvsname=%s key=%s\n", pmi->store, key);
    return read_reply(pmi, "get_result") ? field(pmi, "value") : NULL;
}

static void make_key(char key[KEY_BYTES], const char *name, size_t rank, size_t part)
{
    snprintf(key, KEY_BYTES, "oob-ping-%s-%zu-%zu", name, rank, part);
}

void pmi_publish(struct pmi *pmi, const char *name, const char *word)
{
    size_t left = strlen(word);

    for (size_t part = 0; part == 0 || left > 0; part++) {
        size_t size = MIN(left, pmi->part_bytes);
        char key[KEY_BYTES];

        make_key(key, name, pmi->rank, part);
        ask(pmi, "cmd=put kvsname=%s key=%s value=%c%.*s\n", pmi->store, key,
            size < left ? MORE_FOLLOWS : LAST_PART, (int)size, word);
        expect(pmi, "put_result");
        word += size;
        left -= size;
    }
}

char *pmi_fetch(struct pmi *pmi, const char *name, size_t rank)
{
    char *word = NULL;
    size_t size;
    FILE *stream = command_need(open_memstream(&word, &size));
    bool more = true;

    for (size_t part = 0; more; part++) {
        char key[KEY_BYTES];

        make_key(key, name, rank, part);
        char *value = pmi_get(pmi, key);
        if (!value || !*value)
            fail(key, "no rank has published it; every rank must run oob-ping");
        more = value[0] == MORE_FOLLOWS;
        fputs(value + 1, stream);
        free(value);
    }
    return command_need(fclose(stream) == 0 ? word : NULL);
}

void pmi_barrier_enter(struct pmi *pmi)
{
    ask(pmi, "cmd=barrier_in\n");
}

void pmi_barrier_leave(struct pmi *pmi)
{
    expect(pmi, "barrier_out");
}
