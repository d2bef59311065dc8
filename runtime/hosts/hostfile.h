/* Host lists of many lines, as editors and scripts save them. */
#ifndef RUNTIME_HOSTS_HOSTFILE_H
#define RUNTIME_HOSTS_HOSTFILE_H

#include <stdbool.h>
#include <stdio.h>

#include "runtime/hosts/hostline.h"

/* Reads the file that reader->source names. */
bool hostfile_read(struct host_reader *reader);

bool hostfile_read_stream(struct host_reader *reader, FILE *stream);

#endif
