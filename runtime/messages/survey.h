/* Asking an instance's hosts for their shapes, before a job is placed. A client sends the question
 * to the manager, which passes it to the daemons, and returns their gather as MESSAGE_FINDINGS. */
#ifndef RUNTIME_MESSAGES_SURVEY_H
#define RUNTIME_MESSAGES_SURVEY_H

#include "help/help.h"
#include "runtime/hosts/hostlist.h"
#include "runtime/overlay/channel.h"
#include "runtime/util/strv.h"

#define MESSAGE_SURVEY                                                                            \
    "instance.survey"                    /* {request}, and {gpus}: variables, if GPUs are counted \
                                          */
#define MESSAGE_SHAPES "instance.shapes" /* {request}; the data is a line of JSON a host */

/* A new head for the question. `gpu_variables` is as a host_surveyor gets it. */
json_t *survey_question(const struct strv *gpu_variables);

/* The daemon's handler, whose context is the instance's channel. */
bool survey_answer(void *channel, const struct message *message);

/* Gives the listed hosts the shapes in a gather. Returns NULL, or a report on the first of them
 * that could not measure itself. */
struct help_report *survey_read(const char *lines, size_t size, struct hostlist *hosts);

#endif
