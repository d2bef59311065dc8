/* The ranks' standard streams: what the user asked of them, and the messages that carry them. */
#ifndef RUNTIME_MESSAGES_STDIO_H
#define RUNTIME_MESSAGES_STDIO_H

#include <stdbool.h>
#include <stdint.h>

#include "runtime/overlay/channel.h"

/* From the client to the daemons. */
#define MESSAGE_INPUT                                                                              \
    "stdio.input"                     /* {peeked}; the data is standard input, and none is its end \
                                       */
#define MESSAGE_RESIZE "stdio.resize" /* {rows, columns}: of the terminal of --pty */
#define MESSAGE_WHO_READS                                                  \
    "stdio.who" /* asks for MESSAGE_READING, to tell a prompt from a pause \
                 */

/* From the daemons to the client. */
#define MESSAGE_OUTPUT                                                                            \
    "stdio.output"                    /* {source}; the data is what it wrote, and none is its end \
                                       */
#define MESSAGE_SAID "stdio.said"     /* {source}; the data is whole lines, said in its name */
#define MESSAGE_NOTICE "stdio.notice" /* the data is the text of a report */
#define MESSAGE_TAKEN "stdio.taken"   /* {bytes}: a rank has read that much of the peeked input */
#define MESSAGE_READING "stdio.reading" /* {rank}: it is waiting for input */

/* Gathered on each stream's lane: the ranks have ended, and their output has gone ahead. */
#define MESSAGE_DONE "job.done"

/* The client first sends up to this much input that it has only peeked at. It takes nothing from
 * its standard input, and sends no more, until it hears that a rank has read some. */
#define PEEK_BYTES_MAX 4096

/* A source is one stream of one rank, numbered rank * STREAMS + stream. */
enum stream {
    STREAM_OUTPUT,
    STREAM_ERRORS,
    STREAMS
};

static inline enum lane stream_lane(enum stream stream)
{
    return stream == STREAM_OUTPUT ? LANE_OUTPUT : LANE_ERRORS;
}

#define INPUT_TO_ALL (-1)
#define INPUT_TO_NONE (-2)

/* All zeros is the default. */
struct stdio_settings {
    int input_rank;     /* a rank, INPUT_TO_ALL or INPUT_TO_NONE */
    bool line_buffered; /* each rank's standard output is a raw terminal */
    bool merge_errors;  /* a rank's standard error is its standard output */

    bool pty;         /* the rank that reads input has a controlling terminal */
    bool pty_echoes;  /* a person types on it */
    bool pty_returns; /* it ends lines with CR and LF, for a screen */
    int rows;         /* of the client's terminal, or 0 */
    int columns;

    /* Only the client needs the rest, which is not packed. Patterns are as in client/pattern.h. */
    const char *label;          /* a pattern for the start of each line, or NULL */
    bool timestamps;            /* the time goes before it */
    const char *folder;         /* for rank-N.out and rank-N.err, or NULL */
    const char *file_stem;      /* for STEM.N.out and STEM.N.err, or NULL */
    const char *files[STREAMS]; /* a pattern for the stream's file, or NULL; these win */
    bool print_too;             /* what goes to files is also printed */
    bool fold;                  /* equal standard output is printed once, at the end */
    bool restartable;           /* input is kept, for later attempts to read from its start */
};

/* An object, for a member of a larger head; and back, false if it is malformed. */
json_t *stdio_settings_pack(const struct stdio_settings *settings);
bool stdio_settings_unpack(struct stdio_settings *settings, json_t *packed);

static inline bool stdio_has_input(const struct stdio_settings *settings, uint32_t rank)
{
    return settings->input_rank == INPUT_TO_ALL || settings->input_rank == (int)rank;
}

static inline bool stdio_has_pty(const struct stdio_settings *settings, uint32_t rank)
{
    return settings->pty && settings->input_rank == (int)rank;
}

#endif
