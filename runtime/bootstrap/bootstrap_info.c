#include "runtime/bootstrap/bootstrap_info.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <sodium.h>

#include "runtime/util/memory.h"

#define LINE_BYTES_MAX 65536
#define NOTE_MARK "oobd-failed "

/* srun passes longer lines on in pieces, between which those of other hosts may come. */
#define NOTE_BYTES_MAX 1000

static const char *const note_words[LOSS_REASONS] = {
    [LOSS_NO_PROGRAM] = "missing", [LOSS_OTHER_VERSION] = "version",
    [LOSS_NO_LINK] = "link",       [LOSS_UNREACHABLE] = "unreachable",
    [LOSS_DIED] = "died",
};

const char note_slurm_script[] =
    "\"$0\" && exit; status=$?; "
    "case $status in 126|127) word=missing;; *) word=died;; esac; "
    "echo \"" NOTE_MARK "$word $SLURMD_NODENAME $0 ended with status $status\" >&2";

char *bootstrap_info_format(const struct bootstrap_info *info)
{
    char key[2 * BOOTSTRAP_KEY_SIZE + 1];

    sodium_bin2hex(key, sizeof key, info->key, sizeof info->key);

    json_t *object = memory_check(json_pack("{ss ss ss ss* si si sO}", "version", PACKAGE_VERSION,
                                            "key", key, "address", info->address, "host",
                                            info->host, "attempt", info->attempt, "timeout_ms",
                                            info->timeout_ms, "options", info->options));
    char *text = memory_check(json_dumps(object, JSON_COMPACT));
    char *line = memory_format("%s\n", text);

    free(text);
    json_decref(object);
    return line;
}

/* Nothing follows the line, so reading ahead takes nothing from anybody. */
static json_t *read_line(int descriptor)
{
    char line[LINE_BYTES_MAX];
    size_t size = 0;

    while (size < sizeof line && (size == 0 || line[size - 1] != '\n')) {
        ssize_t got = read(descriptor, line + size, sizeof line - size);

        if (got > 0)
            size += (size_t)got;
        else if (got == 0 || errno != EINTR)
            break;
    }
    return json_loadb(line, size, 0, NULL);
}

static bool unpack(json_t *object, struct bootstrap_info *info)
{
    const char *key;

    return json_unpack(object, "{ss ss s?s si si so}", "key", &key, "address", &info->address,
                       "host", &info->host, "attempt", &info->attempt, "timeout_ms",
                       &info->timeout_ms, "options", &info->options) == 0 &&
           info->host && strlen(key) == 2 * sizeof info->key &&
           sodium_hex2bin(info->key, sizeof info->key, key, strlen(key), NULL, NULL, NULL) == 0;
}

bool bootstrap_info_read(int descriptor, struct bootstrap_info *info)
{
    json_t *object = isatty(descriptor) ? NULL : read_line(descriptor);
    const char *version = json_string_value(json_object_get(object, "version"));

    *info = (struct bootstrap_info){.host = getenv("SLURMD_NODENAME"), .source = object};
    if (version && strcmp(version, PACKAGE_VERSION) != 0) {
        note_write(&(struct note){info->host, PACKAGE_VERSION, LOSS_OTHER_VERSION});
    } else if (version && unpack(object, info)) {
        return true;
    } else {
        help_show("daemon-no-ticket", NULL);
    }
    json_decref(object);
    info->source = NULL;
    return false;
}

void bootstrap_info_clear(struct bootstrap_info *info)
{
    json_decref(info->source);
    sodium_memzero(info, sizeof *info);
}

static void replace(char *text, char old, char new)
{
    for (char *found = strchr(text, old); found; found = strchr(found + 1, old))
        *found = new;
}

void note_write(const struct note *note)
{
    char line[NOTE_BYTES_MAX];

    (void)snprintf(line, sizeof line, NOTE_MARK "%s %s %s", note_words[note->reason],
                   note->host ? note->host : "-", note->cause);
    replace(line, '\n', '\t');
    (void)dprintf(STDERR_FILENO, "%s\n", line);
}

/* A login script may have left the line unfinished, so the mark need not be at its start. */
bool note_parse(char *line, struct note *note)
{
    char *rest = strstr(line, NOTE_MARK);

    if (!rest)
        return false;
    rest += strlen(NOTE_MARK);

    const char *word = strsep(&rest, " ");

    note->host = strsep(&rest, " ");
    if (!rest)
        return false;
    replace(rest, '\t', '\n');
    note->cause = rest;

    for (note->reason = 0; note->reason < LOSS_REASONS; note->reason++)
        if (note_words[note->reason] && strcmp(word, note_words[note->reason]) == 0)
            return true;
    return false;
}
