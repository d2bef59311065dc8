#include "oob/pmi/client.h"

#include <errno.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/socket.h>

/* A long word is stored in parts, each of which starts with one of these. */
#define MORE_FOLLOWS '+'
#define LAST_PART '.'

#define VALUE_BYTES_MIN 64
#define VALUE_BYTES_MAX 16384

static bool fail(struct pmi_client *client, const char *step, const char *cause)
{
    snprintf(client->step, sizeof client->step, "%s", step);
    snprintf(client->cause, sizeof client->cause, "%.*s", (int)sizeof client->cause - 1, cause);
    return false;
}

static bool read_variable(struct pmi_client *client, const char *name, size_t *value)
{
    const char *text = secure_getenv(name);
    char *end = NULL;
    long number = text ? strtol(text, &end, 10) : -1;

    if (number < 0 || number > INT_MAX || end == text || *end)
        return fail(client, name,
                    text ? "the variable does not hold a number" : "the variable is not set");
    *value = (size_t)number;
    return true;
}

__attribute__((format(printf, 2, 3))) static bool ask(struct pmi_client *client, const char *format,
                                                      ...)
{
    char line[PMI_LINE_BYTES];
    va_list arguments;

    va_start(arguments, format);
    size_t size = (size_t)vsnprintf(line, sizeof line, format, arguments);
    va_end(arguments);
    if (size >= sizeof line)
        return fail(client, "sending a request", strerror(EMSGSIZE));

    for (size_t sent = 0; sent < size;) {
        ssize_t step = send(client->descriptor, line + sent, size - sent, MSG_NOSIGNAL);

        if (step < 0 && errno != EINTR)
            return fail(client, "sending a request", strerror(errno));
        sent += (size_t)MAX(step, 0);
    }
    return true;
}

/* Leaves the next line at the start of the buffer, as a string. */
static bool read_line(struct pmi_client *client, const char *step)
{
    char *buffer = client->buffer;
    char *end;

    client->buffered -= client->line_size;
    memmove(buffer, buffer + client->line_size, client->buffered);
    client->line_size = 0;

    while (!(end = memchr(buffer, '\n', client->buffered))) {
        size_t room = sizeof client->buffer - client->buffered;
        if (room == 0)
            return fail(client, step, "the launcher's reply is too long");

        ssize_t size = recv(client->descriptor, buffer + client->buffered, room, 0);
        if (size == 0 || (size < 0 && errno != EINTR))
            return fail(client, step,
                        size == 0 ? "the launcher closed the connection" : strerror(errno));
        client->buffered += (size_t)MAX(size, 0);
    }
    *end = '\0';
    client->line_size = (size_t)(end + 1 - buffer);
    return true;
}

/* A field's value in the last reply, which ends at a space or with the line; or NULL. */
static const char *field(const struct pmi_client *client, const char *name)
{
    size_t length = strlen(name);

    for (const char *word = client->buffer; *word; word += strspn(word, " ")) {
        if (strncmp(word, name, length) == 0 && word[length] == '=')
            return word + length + 1;
        word += strcspn(word, " ");
    }
    return NULL;
}

static bool is_word(const char *value, const char *word)
{
    return strcspn(value, " ") == strlen(word) && strncmp(value, word, strlen(word)) == 0;
}

/* Reads a reply, and returns its field `name`. */
static const char *expect(struct pmi_client *client, const char *reply, const char *name)
{
    if (!read_line(client, reply))
        return NULL;

    const char *command = field(client, "cmd");
    const char *code = field(client, "rc");
    const char *value = field(client, name);

    /* The line of another reply could hold the job's key, which no report may show. */
    if (!command || !is_word(command, reply))
        fail(client, reply, "the launcher sent another reply");
    else if (!value || (code && !is_word(code, "0")))
        fail(client, reply, client->buffer);
    else
        return value;
    return NULL;
}

bool pmi_client_open(struct pmi_client *client)
{
    size_t descriptor;

    client->line_size = client->buffered = 0;
    if (!read_variable(client, "PMI_FD", &descriptor) ||
        !read_variable(client, "PMI_RANK", &client->rank) ||
        !read_variable(client, "PMI_SIZE", &client->size))
        return false;
    if (client->rank >= client->size)
        return fail(client, "PMI_RANK", "it is not less than PMI_SIZE");
    client->descriptor = (int)descriptor;

    if (!ask(client, "cmd=init pmi_version=1 pmi_subversion=1\n") ||
        !expect(client, "response_to_init", "cmd") || !ask(client, "cmd=get_my_kvsname\n"))
        return false;

    const char *store = expect(client, "my_kvsname", "kvsname");
    if (!store)
        return false;
    snprintf(client->store, sizeof client->store, "%.*s", (int)strcspn(store, " "), store);

    const char *longest =
        ask(client, "cmd=get_maxes\n") ? expect(client, "maxes", "vallen_max") : NULL;
    if (!longest)
        return false;

    /* Less the mark of a part, and the end of the launcher's string. */
    size_t value_bytes = strtoul(longest, NULL, 10);
    client->part_bytes = MIN(MAX(value_bytes, VALUE_BYTES_MIN), VALUE_BYTES_MAX) - 2;
    return true;
}

bool pmi_client_finish(struct pmi_client *client)
{
    return ask(client, "cmd=finalize\n") && expect(client, "finalize_ack", "cmd");
}

char *pmi_client_get(struct pmi_client *client, const char *key)
{
    if (!ask(client, "cmd=get kvsname=%s key=%s\n", client->store, key))
        return NULL;

    const char *value = expect(client, "get_result", "value");
    char *copy = value ? strndup(value, strcspn(value, " ")) : NULL;
    if (value && !copy)
        fail(client, key, strerror(ENOMEM));
    snprintf(client->step, sizeof client->step, "%s", key);
    return copy;
}

bool pmi_client_publish(struct pmi_client *client, const char *name, const char *word)
{
    size_t left = strlen(word);

    for (size_t part = 0; part == 0 || left > 0; part++) {
        size_t size = MIN(left, client->part_bytes);

        if (!ask(client, "cmd=put kvsname=%s key=%s-%zu value=%c%.*s\n", client->store, name, part,
                 size < left ? MORE_FOLLOWS : LAST_PART, (int)size, word) ||
            !expect(client, "put_result", "cmd"))
            return false;
        word += size;
        left -= size;
    }
    return true;
}

/* Adds a part to `*word`, and returns its mark, or 0 after a failure. */
static int fetch_part(struct pmi_client *client, const char *name, size_t part, char **word)
{
    char key[PMI_NAME_BYTES];

    snprintf(key, sizeof key, "%s-%zu", name, part);
    char *value = pmi_client_get(client, key);
    if (!value)
        return 0;

    int mark = *value == MORE_FOLLOWS ? MORE_FOLLOWS : LAST_PART;
    char *longer;
    if (asprintf(&longer, "%s%s", *word ? *word : "", *value ? value + 1 : "") < 0) {
        longer = NULL;
        mark = fail(client, key, strerror(ENOMEM));
    }
    free(value);
    free(*word);
    *word = longer;
    return mark;
}

char *pmi_client_fetch(struct pmi_client *client, const char *name)
{
    char *word = NULL;
    int mark = MORE_FOLLOWS;

    for (size_t part = 0; mark == MORE_FOLLOWS; part++)
        mark = fetch_part(client, name, part, &word);
    if (mark == LAST_PART)
        return word;
    free(word);
    return NULL;
}

bool pmi_client_enter_barrier(struct pmi_client *client)
{
    return ask(client, "cmd=barrier_in\n");
}

bool pmi_client_leave_barrier(struct pmi_client *client)
{
    return expect(client, "barrier_out", "cmd");
}
