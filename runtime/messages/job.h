/* What oobrun and the daemons say to each other about a job. Each kind is shown with its head. */
#ifndef RUNTIME_MESSAGES_JOB_H
#define RUNTIME_MESSAGES_JOB_H

#include <stdbool.h>
#include <stdint.h>

#include "runtime/overlay/channel.h"

/* From oobrun. */
#define MESSAGE_START "job.start"         /* job_settings; the data is the plan */
#define MESSAGE_SIGNAL "job.signal"       /* {number}: pass it on to the ranks */
#define MESSAGE_TERMINATE "job.terminate" /* {number}: likewise, and the job is ending */
#define MESSAGE_ROLL_CALL "job.roll"      /* asks for MESSAGE_STARTED, which most jobs do without */
#define MESSAGE_FLOOR "job.floor"         /* {streams, source}: see capture_yield() */
#define MESSAGE_INPUT "job.input"         /* the data is standard input; none is its end */

/* From oobrun too, on the files lane: each preloaded file and its pieces, and then the end. */
#define MESSAGE_FILE "preload.file" /* {executable}; the data is its base name */
#define MESSAGE_FILE_PIECE "preload.piece"
#define MESSAGE_FILES_END "preload.end"

/* From the daemons. */
#define MESSAGE_STARTED "job.started" /* gathered: no more ranks will be started */
#define MESSAGE_OUTPUT "job.output"   /* {source, ending}; the data is what the source wrote */
#define MESSAGE_FAULT "job.fault"     /* a fault; the data is its report, if it has one */

/* Gathered on each stream's lane: the ranks have ended, and their output has gone ahead. */
#define MESSAGE_DONE "job.done"

enum stream {
    STREAM_OUTPUT,
    STREAM_ERRORS,
    STREAMS
};

static inline enum lane stream_lane(enum stream stream)
{
    return stream == STREAM_OUTPUT ? LANE_OUTPUT : LANE_ERRORS;
}

/* A source is one stream of one rank, numbered rank * STREAMS + stream. */
#define SOURCE_NONE (-1)

/* Lines up to this long are kept whole. */
#define LINE_BYTES_MAX ((size_t)1 << 20)

/* How a piece of output ends. */
enum piece_ending {
    PIECE_FREE, /* with a newline, or within a line too long to keep whole */
    PIECE_OPEN, /* within a line, and has no newline itself: others should wait for the rest */
    PIECE_LAST, /* with the stream, and has no newline */
    PIECE_ENDINGS
};

#define INPUT_TO_ALL (-1)
#define INPUT_TO_NONE (-2)

/* What the daemons need beside the plan. */
struct job_settings {
    int protocols;  /* enum wireup_protocols */
    int input_rank; /* a rank, INPUT_TO_ALL or INPUT_TO_NONE */
    double grace_s; /* from the signal that ends the job to KILL */
    bool virtual_hosts;
    bool to_terminal;        /* the ranks' standard output ends on one */
    bool preloading;         /* files follow */
    bool programs_preloaded; /* and the programs are among them */
};

json_t *job_settings_pack(const struct job_settings *settings);
bool job_settings_unpack(struct job_settings *settings, json_t *head);

/* Sends a message whose head is {number}, and reads one. The latter gives 0 if it is malformed. */
void message_send_signal(struct channel *channel, const char *kind, int number);
int message_signal(const struct message *message);

#endif
