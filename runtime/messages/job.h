/* What oobrun and the daemons say to each other about a job. Each kind is shown with its head. */
#ifndef RUNTIME_MESSAGES_JOB_H
#define RUNTIME_MESSAGES_JOB_H

#include <stdbool.h>
#include <stdint.h>

#include "runtime/messages/stdio.h"
#include "runtime/overlay/channel.h"

/* From oobrun. */
#define MESSAGE_START "job.start"         /* job_settings; the data is the plan */
#define MESSAGE_SIGNAL "job.signal"       /* {number}: pass it on to the ranks */
#define MESSAGE_TERMINATE "job.terminate" /* {number}: likewise, and the job is ending */
#define MESSAGE_ROLL_CALL "job.roll"      /* asks for MESSAGE_STARTED, which most jobs do without */

/* From oobrun too, on the files lane: each preloaded file and its pieces, and then the end. */
#define MESSAGE_FILE "preload.file" /* {executable}; the data is its base name */
#define MESSAGE_FILE_PIECE "preload.piece"
#define MESSAGE_FILES_END "preload.end"

/* From the daemons. */
#define MESSAGE_STARTED "job.started" /* gathered: no more ranks will be started */
#define MESSAGE_FAULT "job.fault"     /* a fault; the data is its report, if it has one */

/* What the daemons need beside the plan. */
struct job_settings {
    int protocols;  /* enum wireup_protocols */
    double grace_s; /* from the signal that ends the job to KILL */
    bool virtual_hosts;
    struct stdio_settings stdio;
    bool preloading;         /* files follow */
    bool programs_preloaded; /* and the programs are among them */
};

json_t *job_settings_pack(const struct job_settings *settings);
bool job_settings_unpack(struct job_settings *settings, json_t *head);

/* Sends a message whose head is {number}, and reads one. The latter gives 0 if it is malformed. */
void message_send_signal(struct channel *channel, const char *kind, int number);
int message_signal(const struct message *message);

#endif
