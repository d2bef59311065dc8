#include "runtime/bootstrap/note.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include <sodium.h>

#include "runtime/util/number.h"

#define FAILED_MARK "oobd-failed "
#define CLAIM_MARK "oobd-claim "
#define EXIT_MARK "oobd-exit "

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
    "echo \"" FAILED_MARK "$word $SLURMD_NODENAME $0 ended with status $status\" >&2";

static void replace(char *text, char old, char new)
{
    for (char *found = strchr(text, old); found; found = strchr(found + 1, old))
        *found = new;
}

/* A login script may have left the line unfinished, so the mark need not be at its start. */
static char *after_mark(const char *line, const char *mark)
{
    char *found = strstr(line, mark);

    return found ? found + strlen(mark) : NULL;
}

void note_write(const struct note *note)
{
    char line[NOTE_BYTES_MAX];

    (void)snprintf(line, sizeof line, FAILED_MARK "%s %s %s", note_words[note->reason],
                   note->host ? note->host : "-", note->cause);
    replace(line, '\n', '\t');
    (void)dprintf(STDERR_FILENO, "%s\n", line);
}

bool note_parse(char *line, struct note *note)
{
    char *rest = after_mark(line, FAILED_MARK);
    const char *word = strsep(&rest, " ");

    note->host = strsep(&rest, " ");
    if (!word || !rest)
        return false;
    replace(rest, '\t', '\n');
    note->cause = rest;

    for (note->reason = 0; note->reason < LOSS_REASONS; note->reason++)
        if (note_words[note->reason] && strcmp(word, note_words[note->reason]) == 0)
            return true;
    return false;
}

void note_write_claim(const struct claim *claim)
{
    char key[2 * PUBLIC_KEY_SIZE + 1];

    sodium_bin2hex(key, sizeof key, claim->public_key, sizeof claim->public_key);
    (void)dprintf(STDERR_FILENO, CLAIM_MARK "%s %s\n", claim->host, key);
}

bool note_parse_claim(char *line, struct claim *claim)
{
    char *key = after_mark(line, CLAIM_MARK);

    claim->host = strsep(&key, " ");
    return key && strlen(key) == 2 * sizeof claim->public_key &&
           sodium_hex2bin(claim->public_key, sizeof claim->public_key, key, strlen(key), NULL, NULL,
                          NULL) == 0;
}

void note_write_exit(int status)
{
    (void)dprintf(STDERR_FILENO, EXIT_MARK "%d\n", status);
}

bool note_parse_exit(const char *line, int *status)
{
    const char *text = after_mark(line, EXIT_MARK);
    uint32_t number;

    if (!text || !number_parse(text, &number) || number > UINT8_MAX)
        return false;
    *status = (int)number;
    return true;
}
