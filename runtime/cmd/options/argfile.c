#include "runtime/cmd/options/argfile.h"

#include <stdlib.h>
#include <string.h>

#include "runtime/util/memory.h"
#include "runtime/util/textfile.h"

#define BLANKS " \t\f\v"

struct splitter {
    const char *path;
    argfile_visitor *visit;
    void *context;
    struct help_report **error;
    struct strv words; /* of a line that may go on */
    uint64_t first_line;
};

static bool is_continuation(const char *text)
{
    return text[0] == '\\' && !text[1 + strspn(text + 1, BLANKS)];
}

char *argfile_cut_word(char **text)
{
    char *word = *text;
    char *next = word;
    size_t length = 0;
    char quote = '\0';

    for (; *next && (quote || (!strchr(BLANKS, *next) && !is_continuation(next))); next++) {
        if (*next == quote)
            quote = '\0';
        else if (!quote && (*next == '"' || *next == '\''))
            quote = *next;
        else if (*next == '\\' && next[1] && (!quote || (quote == '"' && strchr("\"\\", next[1]))))
            word[length++] = *++next;
        else
            word[length++] = *next;
    }

    *text = next;
    return quote ? NULL : memory_check(strndup(word, length));
}

static bool hand_over(struct splitter *splitter)
{
    bool valid = splitter->words.count == 0 ||
                 splitter->visit(splitter->context, &splitter->words, splitter->first_line);

    strv_clear(&splitter->words);
    return valid;
}

static bool split_line(void *context, char *line, uint64_t number)
{
    struct splitter *splitter = context;

    if (splitter->words.count == 0)
        splitter->first_line = number;

    while (*(line += strspn(line, BLANKS)) && *line != '#') {
        if (is_continuation(line))
            return true;

        char *word = argfile_cut_word(&line);

        if (!word) {
            *splitter->error = help_report(
                "file-line-invalid", HELP_ARGS("file", splitter->path, "line", HELP_NUMBER(number),
                                               "problem", "A quote is not closed."));
            return false;
        }
        strv_take(&splitter->words, word);
    }
    return hand_over(splitter);
}

bool argfile_read(const char *path, argfile_visitor *visit, void *context,
                  struct help_report **error)
{
    struct splitter splitter = {.path = path, .visit = visit, .context = context, .error = error};
    const char *cause;
    bool valid = textfile_read(path, split_line, &splitter, &cause) && hand_over(&splitter);

    if (cause)
        *error = help_report("file-unreadable",
                             HELP_ARGS("kind", "file of options", "file", path, "cause", cause));
    strv_clear(&splitter.words);
    return valid;
}
