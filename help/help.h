/* Error reports: what failed, where, why, and what to try.
 *
 * The words live in the topic files help-*.txt, which are compiled in. A topic reads:
 *
 *     [daemon-start-failed]
 *     cannot start the daemon on {host}
 *     {cause}
 *     Check that `ssh {host} true` works from {parent}, which tried to start it.
 *
 *     After the first blank line comes the background that only `oob-info --explain` shows.
 *
 * Lines that start with # are comments. Values are shown as text: control characters in them are
 * escaped, and a value of several lines is indented. A line that comes out empty is left out.
 * {host} is this host's name unless the caller gives another; a NULL value counts as empty.
 * Name topics and arguments with string literals, so that the tests can check each use. */
#ifndef HELP_HELP_H
#define HELP_HELP_H

#include <stdbool.h>
#include <stddef.h>
#include <stdio.h>

/* Names and values in turn, ended by NULL: HELP_ARGS("host", host, "port", HELP_NUMBER(port)). */
#define HELP_ARGS(...) ((const char *const[]){__VA_ARGS__, NULL})

/* An integer as text that lives until the end of the enclosing block. */
#define HELP_NUMBER(number) help_format_number((char[HELP_NUMBER_SIZE]){0}, (long long)(number))
#define HELP_NUMBER_SIZE 24
const char *help_format_number(char text[HELP_NUMBER_SIZE], long long number);

struct help_report {
    const char *topic;
    const char *text; /* the headline, then indented lines, then "More: ..."; no last newline */
};

/* Never NULL: without memory it gives a fixed report on the topic "out-of-memory".
 * `arguments` may be NULL when the topic has none. */
struct help_report *help_report(const char *topic, const char *const *arguments);
void help_report_free(struct help_report *report);

/* Write "PROGRAM: TEXT\n" to standard error in one piece. liboob never calls these. */
void help_print(const char *text);
void help_show(const char *topic, const char *const *arguments);

/* A copy of the bytes, for free(), with all that could steer a terminal escaped as \xNN: control
 * characters (newlines too) and invalid UTF-8. NULL without memory. */
char *help_escape(const char *bytes, size_t size);

/* Write every topic's name, one a line; or one topic whole, false if there is none such. */
void help_list(FILE *stream);
bool help_explain(FILE *stream, const char *topic);

#endif
